"""An upstream's reply as it arrives. llhttp parses it, and little of it is ever held."""

import asyncio
from typing import Literal

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from proxy.upstream.headers import end_to_end
from proxy.upstream.protocol import Broken, Headers, Shortcut
from proxy.upstream.wire import Ending, Wire

_MOST_UNREAD = 64 * 1024  # reading pauses here while the client is behind
_MOST_FRAMING = 512 * 1024  # bytes in a row that are no part of the body


class _Surplus(Exception):
    """Bytes beyond the end of the reply. The parser passes it on as an error of its own."""


class Relayed:
    """Has its wire until the reply is whole or given up."""

    status = 0  # until its head has come
    heard = False  # any byte of it
    fault: Ending | Literal["garbage"] | None = None

    _whole = False
    _reusable = False
    _ends_with_connection = False
    _unread_bytes = 0
    _framing_bytes = 0
    _waiter: asyncio.Future[None] | None = None
    _shortcut: Shortcut | None = None

    def __init__(self, wire: Wire, method: str) -> None:
        self.headers: Headers = []
        self._wire: Wire | None = wire
        self._timeout = wire.timeout
        self._method = method
        self._unread: list[bytes] = []
        self._parser = HttpResponseParser(self)
        # What other clients forgive, so that no server works without us and fails with us.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    async def wait(self) -> None:
        """Until its head, more of its body, or its end has come."""
        if wire := self._wire:
            self._waiter = wire.loop.create_future()
            wire.start_waiting()
            await self._waiter

    async def read(self, shortcut: Shortcut | None = None) -> bytes:
        if not self._unread:
            self._shortcut = shortcut
            await self.wait()
        if self._unread:
            if self._wire and self._unread_bytes > _MOST_UNREAD:
                self._wire.transport.resume_reading()
            data, self._unread, self._unread_bytes = b"".join(self._unread), [], 0
            return data
        if self._whole:
            return b""
        if self.fault == "silent":
            raise Broken(f"The upstream sent nothing more for {self._timeout:g} s.")
        raise Broken("The upstream's reply broke off before its end.")

    async def close(self) -> None:
        self._let_go(reuse=False)

    def received(self, data: bytes) -> None:
        assert self._wire
        had_head, self.heard = self.status, True
        self._framing_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.ended("garbage")
        if self._whole:
            return self._let_go(reuse=self._reusable)
        if self._framing_bytes > _MOST_FRAMING:
            return self.ended("garbage")
        if self._unread and self._shortcut and self._shortcut(b"".join(self._unread)):
            self._unread, self._unread_bytes = [], 0
            return self._wire.start_waiting()
        if self._unread_bytes > _MOST_UNREAD:
            self._wire.pause_reading()
        if self._unread or self.status != had_head:
            self._wire.stop_waiting()  # a slow client is not a silent upstream
            self._wake()
        return None

    def ended(self, how: Ending | Literal["garbage"]) -> None:
        self._whole |= how == "closed" and self._ends_with_connection
        self.fault = None if self._whole else how
        self._let_go(reuse=False)

    def _let_go(self, *, reuse: bool) -> None:
        if wire := self._wire:
            self._wire = None
            del self._parser  # it refers back to us
            wire.release() if reuse else wire.hang_up()
            self._wake()

    def _wake(self) -> None:
        self._shortcut = None  # nothing may overtake what is waiting to be read
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    # The parser calls these.

    def on_message_begin(self) -> None:
        if self._whole:
            raise _Surplus

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # else it is a trailer
            self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if 100 <= status < 200 and status != 101:  # the real reply follows
            return self.headers.clear()
        named = dict(self.headers)
        chunked = named.get(b"transfer-encoding", b"").lower().endswith(b"chunked")
        self._ends_with_connection = not chunked and b"content-length" not in named
        self._reusable = status >= 200 and self._parser.should_keep_alive()
        if b"transfer-encoding" in named and b"content-length" in named:  # RFC 9112, 6.3
            self.headers = [pair for pair in self.headers if pair[0] != b"content-length"]
            self._ends_with_connection, self._reusable = not chunked, False
        self._whole = self._method == "HEAD" or status in (204, 304)
        self.status, self.headers = status, end_to_end(self.headers)
        return None

    def on_body(self, data: bytes) -> None:
        if self._whole:
            raise _Surplus
        self._unread.append(data)
        self._unread_bytes += len(data)
        self._framing_bytes = 0

    def on_message_complete(self) -> None:
        self._whole = bool(self.status)
