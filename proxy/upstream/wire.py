"""One connection to an upstream: it writes requests, hands on what comes back, and times waits."""

import asyncio
import math
from typing import Literal, Protocol

Ending = Literal["closed", "reset", "silent"]

_IDLE_SECONDS = 50  # just under the minute after which most load balancers hang up
_PIECE_BYTES = 1024 * 1024  # of a large body, so that other streams get their turn


class Listener(Protocol):
    def received(self, data: bytes) -> None: ...

    def ended(self, how: Ending) -> None: ...


class Wire(asyncio.Protocol):
    def __init__(self, transport: asyncio.Transport, idle: list["Wire"], timeout: float) -> None:
        self.transport = transport
        self.timeout = timeout
        self.loop = asyncio.get_running_loop()
        self._idle = idle
        self._listener: Listener | None = None
        self._unsent = memoryview(b"")
        self._writable = True
        self._deadline = math.inf
        self._check_deadline()
        transport.set_protocol(self)

    def send(self, head: bytes, body: bytes, listener: Listener) -> None:
        self._listener = listener
        if len(body) <= _PIECE_BYTES:
            self.transport.writelines((head, body))
        else:
            self.transport.write(head)
            self._unsent = memoryview(body)
            self._send_piece()

    def start_waiting(self) -> None:
        self._deadline = self.loop.time() + self.timeout

    def stop_waiting(self) -> None:
        self._deadline = math.inf

    def pause_reading(self) -> None:
        # uvloop's TLS layer reads on while paused, and drops what it holds if it meets the end.
        if limit_buffer := getattr(self.transport, "set_read_buffer_limits", None):
            limit_buffer(high=1, low=0)
        self.transport.pause_reading()

    def release(self) -> None:
        """Keeps it for the next request, unless the reply came before the last was all sent."""
        if self._unsent or self.transport.get_write_buffer_size():
            return self.hang_up()
        self._listener = None
        self.transport.resume_reading()
        self._deadline = self.loop.time() + _IDLE_SECONDS
        return self._idle.append(self)

    def hang_up(self) -> None:
        self._listener, self._unsent = None, memoryview(b"")
        self._timer.cancel()
        if self in self._idle:
            self._idle.remove(self)
        self.transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._listener:
            self._listener.received(data)
        else:
            self.hang_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end("reset" if exc else "closed")

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self.loop.call_soon(self._send_piece)

    def _send_piece(self) -> None:
        if self._unsent and self._writable and not self.transport.is_closing():
            self.transport.write(bytes(self._unsent[:_PIECE_BYTES]))
            self._unsent = self._unsent[_PIECE_BYTES:] or memoryview(b"")  # lets the body go
            self.loop.call_soon(self._send_piece)

    def _check_deadline(self) -> None:
        """Looks often enough for any deadline, so that setting one needs no timer of its own."""
        left = self._deadline - self.loop.time()
        if left < 0.001:
            self._end("silent")
        else:
            delay = min(left, self.timeout, _IDLE_SECONDS)
            self._timer = self.loop.call_later(delay, self._check_deadline)

    def _end(self, how: Ending) -> None:
        if self._listener:
            self._listener.ended(how)
        self.hang_up()
