"""The byte relay: what the client sent goes out, and what the upstream sent comes back."""

import asyncio
import os
from base64 import b64encode
from functools import lru_cache

from aiohttp import (
    ClientConnectorCertificateError,
    ClientConnectorDNSError,
    ClientConnectorError,
    ClientError,
    ClientHttpProxyError,
    ClientProxyConnectionError,
    ClientResponse,
    ClientResponseError,
    ClientSSLError,
    ConnectionTimeoutError,
)
from multidict import CIMultiDict
from yarl import URL

from proxy.dialects.protocol import Family
from proxy.errors import Refusal, SetupError
from proxy.upstream.address import Address
from proxy.upstream.connections import Connections
from proxy.upstream.credentials import Signer, without_team_keys
from proxy.upstream.headers import end_to_end
from proxy.upstream.prices import seller_at
from proxy.upstream.protocol import Answer, Broken, Headers, Outgoing

# Some servers and gateways take these for the real host or path.
_STEERING_HEADERS = frozenset(
    {b"host", b"x-forwarded-host", b"x-host", b"x-original-url", b"x-rewrite-url"}
)
_UNREACHABLE = (ClientConnectorError, ConnectionTimeoutError, ClientHttpProxyError, SetupError)


class Relay:
    def __init__(
        self,
        url: URL,
        family: Family,
        timeout: float,
        *,
        sign: Signer | None = None,
        holds_key: bool = False,
        priced_as: str | None = None,
    ) -> None:
        address = Address(url, family)
        self.holds_key = holds_key
        self._origin = address.origin
        self._locate = lru_cache(maxsize=64)(address.locate)
        self._connections = Connections(address.origin)
        self._timeout = timeout
        self._sign = sign
        self._login = _basic_login(url)
        self._priced_as = priced_as
        self._seller = seller_at(url.host or "")

    async def send(self, request: Outgoing) -> Answer:
        request = without_team_keys(request)
        if self._sign:
            request = self._sign(request)
        url = self._locate(request.path, request.query)
        headers = _as_text(request.headers)
        if self._login:
            headers["authorization"] = self._login
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._connections.request(
                    request.method, url, headers, request.body
                )
        except _UNREACHABLE as error:
            why = f"could not be reached: {_why_unreachable(error)}"
            raise self._refusal(502, "upstream_unreachable", why) from None
        except ClientResponseError:
            raise self._refusal(502, "upstream_broke", "sent a reply that is not HTTP") from None
        except ClientError:
            why = "closed the connection before it answered"
            raise self._refusal(502, "upstream_broke", why) from None
        except TimeoutError:
            why = f"sent no reply in {self._timeout:g} s"
            raise self._refusal(504, "upstream_silent", why) from None
        except ValueError:
            raise Refusal(400, "invalid_header", "A header holds a control character.") from None
        if not 200 <= response.status <= 599:
            response.close()
            raise self._refusal(502, "upstream_broke", f"answered with status {response.status}")
        return _Relayed(response, self._timeout)

    def priced_as(self, model: str) -> str:
        return self._priced_as or self._seller + model

    async def close(self) -> None:
        await self._connections.close()

    def _refusal(self, status: int, code: str, why: str) -> Refusal:
        return Refusal(status, code, f"The upstream at {self._origin} {why}.")


class _Relayed:
    """A reply on its way. One timer guards it: aiohttp's own is set anew for every chunk."""

    def __init__(self, response: ClientResponse, timeout: float) -> None:
        self.status = response.status
        self.headers = end_to_end(response.raw_headers)
        self._response = response
        self._content = response.content
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._waiting_since: float | None = None  # a slow client is not a silent upstream
        self._broken: str | None = None
        self._timer = (
            None if self._content.is_eof() else self._loop.call_later(timeout, self._check_silence)
        )

    async def read(self) -> bytes:
        if self._broken is None:
            self._waiting_since = self._loop.time()
            try:
                return await self._content.readany()
            except TimeoutError:
                self._broken = f"The upstream sent nothing more for {self._timeout:g} s."
            except Exception:
                self._broken = "The upstream's reply broke off before its end."
            finally:
                self._waiting_since = None
            # The error overtakes bytes that arrived before it, and they may say what went wrong.
            if last := b"".join(self._content._buffer):
                return last
        raise Broken(self._broken)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if not self._content.is_eof():  # else the connection is back in the pool already
            self._response.close()

    def _check_silence(self) -> None:
        since = self._waiting_since
        left = self._timeout - (0 if since is None else self._loop.time() - since)
        if left > 0.001:
            self._timer = self._loop.call_later(left, self._check_silence)
        else:
            self._content.set_exception(TimeoutError())


def _as_text(headers: Headers) -> CIMultiDict[str]:
    """aiohttp writes headers as UTF-8, so those that are UTF-8 go out as they came."""
    text: CIMultiDict[str] = CIMultiDict()
    for name, value in headers:
        if name not in _STEERING_HEADERS:
            try:
                text.add(name.decode(), value.decode())
            except UnicodeDecodeError:
                text.add(name.decode("latin-1"), value.decode("latin-1"))
    return text


def _basic_login(url: URL) -> str | None:
    if not (url.user or url.password):
        return None
    return "Basic " + b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()


def _why_unreachable(error: Exception) -> str:
    """In our own words: aiohttp's repeat the URL, with any password in it."""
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
        case ConnectionTimeoutError():
            return "connecting timed out"
        case SetupError():
            return str(error)
    return "no connection could be made"
