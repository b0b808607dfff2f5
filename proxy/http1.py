"""uvicorn's HTTP/1.1 protocol, with the little that the relay needs beyond ASGI."""

import asyncio
import re

from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n)", re.IGNORECASE)


class Line:
    """A client's connection. Through ASGI, each of these would take a task's waking."""

    def __init__(self, transport: asyncio.Transport, flow: FlowControl) -> None:
        self._transport = transport
        self._flow = flow
        self._lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def lost(self) -> asyncio.Future[None]:
        """Done when the client has gone."""
        self._flow.resume_reading()  # paused by a large body, and only a read can tell
        return self._lost

    def send_chunk(self, data: bytes) -> bool:
        """For a reply that was started with no length. False if the client is behind or gone."""
        if self._flow.write_paused or self._transport.is_closing():
            return False
        self._transport.write(b"%x\r\n%b\r\n" % (len(data), data))
        return True

    def close(self) -> None:
        self._lost.set_result(None)


class Http1(HttpToolsProtocol):
    """Each request finds its `Line` in the scope's state."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._line = Line(transport, self.flow)
        self.app_state = self.app_state | {"line": self._line}

    def connection_lost(self, exc: Exception | None) -> None:
        self._line.close()
        super().connection_lost(exc)

    def on_body(self, body: bytes) -> None:
        """The first piece that waits is handed over as it is: uvicorn would copy it twice."""
        if self.cycle.body or self.cycle.response_complete:
            super().on_body(body)
        else:
            self.cycle.body = body  # type: ignore[assignment]
            self.cycle.message_event.set()

    def data_received(self, data: bytes) -> None:
        # Java's HTTP client offers HTTP/2 by default, and httptools then drops the body.
        if self.cycle is None or self.cycle.response_complete:
            offer = _OFFER.search(data, 0, data.find(b"\r\n\r\n") + 2)
            if offer:
                data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)
