"""Keep-alive connections to one origin, which the other side may close at any moment."""

import asyncio
import io
from contextvars import ContextVar
from functools import partial
from ssl import SSLContext
from typing import Any

from aiohttp import (
    ClientConnectionError,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    TCPConnector,
)
from aiohttp.client_proto import ResponseHandler
from multidict import CIMultiDict
from yarl import URL

from proxy.upstream.network import forward_proxy, trusted_authorities

_CONNECT_SECONDS = 30
_IDLE_SECONDS = 50  # just under the minute after which most load balancers hang up
_RACE_SECONDS = 2  # a connection that fails later than this was alive when the request went out
_READ_BUFFER = 32 * 1024  # reading pauses at twice this while the client is behind
_LARGE_BODY = 1024 * 1024  # sent in pieces, so that other streams get their turn
_LONGEST_HEADER = 64 * 1024


class _Wire(ResponseHandler):
    """One connection. It knows what aiohttp doesn't tell: whether any of a reply has come."""

    requests = 0
    heard = False

    def set_response_params(self, **params: Any) -> None:
        self.requests += 1
        self.heard = False
        _wires.get().append(self)
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        if data:
            self.heard = True
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        # aiohttp takes a reset for the end of a body that has no length, and leaves the reader
        # of a body that it could not parse waiting.
        cause = exc or self.exception()
        if cause and self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(cause)
        super().connection_lost(exc)


_wires: ContextVar[list[_Wire]] = ContextVar("wires")  # those that the current request went out on


class Connections:
    def __init__(self, origin: URL) -> None:
        self._origin = origin
        self._trust: SSLContext | None = None
        self._sessions: dict[bool, ClientSession] = {}

    async def request(
        self, method: str, url: URL, headers: CIMultiDict[str], body: bytes
    ) -> ClientResponse:
        """Sends once, and once more only if an idle connection turns out to have been closed."""
        if self._trust is None and self._origin.scheme == "https":
            self._trust = await asyncio.to_thread(trusted_authorities)
        wires: list[_Wire] = []
        _wires.set(wires)
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            return await self._session(reuse=True).request(
                method, url, headers=headers, data=_payload(body), allow_redirects=False
            )
        except ClientConnectionError:
            stale = wires and wires[-1].requests > 1 and not wires[-1].heard
            if not stale or clock() - started > _RACE_SECONDS:
                raise
        # Its neighbours in the pool may be as stale, so take a new one.
        return await self._session(reuse=False).request(
            method, url, headers=headers, data=_payload(body), allow_redirects=False
        )

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def _session(self, *, reuse: bool) -> ClientSession:
        if reuse not in self._sessions:
            self._sessions[reuse] = self._open(reuse)
        return self._sessions[reuse]

    def _open(self, reuse: bool) -> ClientSession:
        proxy = forward_proxy(self._origin)
        connector = TCPConnector(
            limit=0,
            ssl=self._trust or True,
            force_close=not reuse,
            keepalive_timeout=_IDLE_SECONDS if reuse else None,
        )
        wire: type[ResponseHandler] = _Wire
        connector._factory = partial(wire, loop=asyncio.get_running_loop())
        session = ClientSession(
            connector=connector,
            proxy=proxy,
            cookie_jar=DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=ClientTimeout(total=None, connect=_CONNECT_SECONDS),
            read_bufsize=_READ_BUFFER,
            max_field_size=_LONGEST_HEADER,
        )
        session._retry_connection = (
            False  # it would repeat a GET or a DELETE that was half answered
        )
        return session


def _payload(body: bytes) -> bytes | io.BytesIO | None:
    return io.BytesIO(body) if len(body) > _LARGE_BODY else body or None
