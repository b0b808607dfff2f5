"""The client's end of the connection."""

import asyncio
import time
from collections.abc import Awaitable

from starlette.types import Receive, Send

from proxy.http1 import Line
from proxy.upstream.protocol import Headers


class ClientLeft(Exception):
    pass


class Client:
    def __init__(self, line: Line, receive: Receive, send: Send) -> None:
        self.write_now = line.send_chunk
        self._line = line
        self._receive = receive
        self._send = send
        self.status: int | None = None
        self.answered_at: float | None = None
        self.finished = False
        self.satisfied = False  # it has the whole reply, even if the connection isn't done

    async def read(self) -> tuple[bytes, bool]:
        """The next bytes of the request's body, and whether more follow."""
        event = await self._receive()
        if event["type"] == "http.disconnect":
            raise ClientLeft
        return event.get("body", b""), event.get("more_body", False)

    async def while_present(self, work: Awaitable[None]) -> None:
        """Cancels `work` if the client leaves. The body must have been read."""
        task = asyncio.current_task()
        assert task is not None
        left = False

        def cancel(_: object) -> None:
            nonlocal left
            if not self.finished:
                left = True
                task.cancel()

        lost = self._line.lost()
        lost.add_done_callback(cancel)
        try:
            await work
        except asyncio.CancelledError:
            if left and not task.uncancel():
                raise ClientLeft from None
            raise
        finally:
            lost.remove_done_callback(cancel)

    async def start(self, status: int, headers: Headers) -> None:
        self.status, self.answered_at = status, time.perf_counter()
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes = b"") -> None:
        """A reply that was started and is never finished reaches the client as broken."""
        self.finished = True
        await self._send({"type": "http.response.body", "body": data})

    async def reply(self, status: int, headers: Headers, body: bytes) -> None:
        """Only the body, if the reply has been started."""
        if self.status is None:
            if all(name != b"content-length" for name, _ in headers):
                headers = [*headers, (b"content-length", b"%d" % len(body))]
            await self.start(status, headers)
        await self.finish(body)
