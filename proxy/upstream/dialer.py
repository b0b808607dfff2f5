"""Opens connections to one origin. aiohttp does the work: DNS, TLS and the forward proxy."""

import asyncio
import os
from base64 import b64encode

from aiohttp import (
    ClientConnectorCertificateError,
    ClientConnectorDNSError,
    ClientConnectorError,
    ClientError,
    ClientHttpProxyError,
    ClientProxyConnectionError,
    ClientRequest,
    ClientSSLError,
    ClientTimeout,
    TCPConnector,
)
from yarl import URL

from proxy.errors import SetupError
from proxy.upstream.network import forward_proxy, trusted_authorities

_CONNECT_SECONDS = 30


class Unreachable(Exception):
    """Says why in our own words: aiohttp's repeat the URL, with any password in it."""


class Dialer:
    def __init__(self, origin: URL, timeout: float) -> None:
        self._origin = origin
        self._timeout = ClientTimeout(connect=min(timeout, _CONNECT_SECONDS))
        self._connector: TCPConnector | None = None
        self._proxy: URL | None = None
        self._host = f"host: {origin.host_port_subcomponent}\r\n"

    async def dial(self) -> tuple[asyncio.Transport, bytes]:
        """A new connection, and what it has received: a full server may answer before it is asked.

        The caller must give it a protocol before it awaits anything.
        """
        try:
            connector = self._connector or await self._prepare()
            loop = asyncio.get_running_loop()
            request = ClientRequest("GET", self._origin, proxy=self._proxy, loop=loop)
            connection = await connector.connect(request, [], self._timeout)
        except (ClientError, OSError, SetupError) as error:
            raise Unreachable(_why(error)) from None
        assert connection.protocol is not None
        transport, connection.protocol.transport = connection.protocol.transport, None
        early = getattr(connection.protocol, "_tail", b"")
        connection.close()  # aiohttp forgets it, and has no transport left to close
        if transport is None or transport.is_closing():
            raise Unreachable("it hung up at once")
        return transport, early

    def opening(self, method: str, target: str) -> bytes:
        """The lines that begin a request on a connection from `dial`."""
        login = ""
        if self._proxy and self._origin.scheme == "http":  # then there is no tunnel
            target = f"{self._origin}{target}"
            if credentials := basic_login(self._proxy):
                login = f"proxy-authorization: {credentials}\r\n"
        return f"{method} {target} HTTP/1.1\r\n{self._host}{login}".encode()

    async def close(self) -> None:
        if self._connector:
            await self._connector.close()

    async def _prepare(self) -> TCPConnector:
        self._proxy = forward_proxy(self._origin)
        secure = "https" in (self._origin.scheme, self._proxy and self._proxy.scheme)
        trust = await asyncio.to_thread(trusted_authorities) if secure else True
        self._connector = self._connector or TCPConnector(limit=0, ssl=trust)
        return self._connector


def basic_login(url: URL) -> str | None:
    if not (url.user or url.password):
        return None
    return "Basic " + b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()


def _why(error: Exception) -> str:
    match error:
        case ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "not valid")
            return f"its certificate is not trusted ({reason}); SSL_CERT_FILE names your own CA"
        case ClientSSLError():
            return "the TLS handshake failed"
        case ClientHttpProxyError():
            return f"the forward proxy answered {error.status}"
        case ClientProxyConnectionError():
            return "the forward proxy takes no connection"
        case ClientConnectorDNSError():
            return f"the name {error.host} was not found"
        case ClientConnectorError(errno=int(number)):
            return os.strerror(number).lower()
        case TimeoutError():
            return "connecting timed out"
        case SetupError():
            return str(error)
    return "no connection could be made"
