"""Keep-alive connections to one origin, which the other side may close at any moment.

aiohttp opens them, but requests don't go through its session: on a stream, that alone costs what
the whole proxy does without it (docs/performance.md).
"""

from yarl import URL

from proxy.upstream.answer import Relayed
from proxy.upstream.dialer import Dialer
from proxy.upstream.wire import Wire

_RACE_SECONDS = 2  # a connection that fails later than this was alive when the request went out


class Connections:
    def __init__(self, origin: URL, timeout: float) -> None:
        self._dialer = Dialer(origin, timeout)
        self._timeout = timeout
        self._idle: list[Wire] = []

    async def request(self, method: str, target: str, headers: bytes, body: bytes) -> Relayed:
        """Sends once, and once more only if an idle connection turns out to have been closed.

        Returns once the reply has a status or a fault. Raises `Unreachable`.
        """
        if self._idle and not (wire := self._idle.pop()).transport.is_closing():
            started = wire.loop.time()
            answer = await self._ask(wire, method, target, headers, body)
            stale = not answer.heard and answer.fault != "silent"
            if not stale or wire.loop.time() - started > _RACE_SECONDS:
                return answer
        # Its neighbours in the pool may be as stale, so take a new one.
        transport, early = await self._dialer.dial()
        wire = Wire(transport, self._idle, self._timeout)
        return await self._ask(wire, method, target, headers, body, early)

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().hang_up()
        await self._dialer.close()

    async def _ask(
        self, wire: Wire, method: str, target: str, headers: bytes, body: bytes, early: bytes = b""
    ) -> Relayed:
        if body or method not in ("GET", "HEAD", "OPTIONS"):
            headers += b"content-length: %d\r\n" % len(body)
        answer = Relayed(wire, method)
        wire.send(b"%b%b\r\n" % (self._dialer.opening(method, target), headers), body, answer)
        if early:
            answer.received(early)
        try:
            if not answer.status:
                await answer.wait()
        except BaseException:
            await answer.close()
            raise
        return answer
