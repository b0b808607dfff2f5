"""Upstream calls that the client didn't ask for. Each is read whole, and audited with its cost."""

import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from proxy.dialects.base_request import is_signed
from proxy.dialects.dialect import Dialect
from proxy.dialects.protocol import PLACEMENTS, Placement, Reply, Request, Splice
from proxy.errors import Refusal
from proxy.large_requests import in_thread_if_large
from proxy.relay.compression import Decoder, TooLarge, Undecodable, is_uncompressed
from proxy.relay.enforcer import Enforcer
from proxy.relay.exchange import MAY_BE_BILLED, Exchange
from proxy.relay.monitor import Monitor
from proxy.relay.nudging import Asker
from proxy.relay.replies import header, is_stream, parsed_reply
from proxy.store.records import Attempt, LedgerEntry
from proxy.upstream.protocol import Answer, Broken, Headers, Outgoing, Upstream

_ABOUT_THE_BODY = (b"content-length", b"content-encoding")


class WholeReply(NamedTuple):
    headers: Headers
    body: bytes  # as the client would get it, and not compressed
    reply: Reply

    @property
    def is_signed(self) -> bool:
        return is_signed(self.body)


class ExtraCalls:
    def __init__(
        self, exchange: Exchange, dialect: Dialect, enforcer: Enforcer, asker: Asker
    ) -> None:
        self._exchange = exchange
        self._dialect = dialect
        self._enforcer = enforcer
        self._asker = asker
        self._limit = exchange.limits.max_body_bytes
        self._placement = asker.placement  # where this model accepts a nudge

    @property
    def note_placement(self) -> Placement:
        """Our note may directly follow the task, where it must read as part of the request."""
        return max(self._placement, "user", key=PLACEMENTS.index)

    def splices(self, *new: LedgerEntry) -> list[Splice]:
        """The nudges and folds that the client's request goes upstream with, and any new ones."""
        return self._enforcer.splices(self._placement, *new)

    async def make(
        self,
        attempt: Attempt,
        request: Request,
        splices: Sequence[Splice],
        upstream: Upstream | None = None,
    ) -> WholeReply | None:
        """Returns None if the call fails in any way, or if the model says nothing."""
        outgoing = await self._asker.outgoing_for(request, splices)
        self._exchange.record.attempts.append(attempt)
        began = time.monotonic()
        try:
            whole = await self._ask(attempt, request, outgoing, upstream)
        except Refusal as refusal:
            attempt.cost = None if refusal.code in MAY_BE_BILLED else 0
            return None
        except (Broken, TooLarge, Undecodable):
            return None
        finally:
            attempt.seconds = time.monotonic() - began
        if whole is None:
            return None
        await self._enforcer.billing.count(whole.reply, attempt, upstream)
        spoke = any(choice.calls or choice.text.strip() for choice in whole.reply.choices)
        cut_off = any(choice.cut_off and choice.calls for choice in whole.reply.choices)
        return whole if spoke and whole.reply.complete and not cut_off else None

    async def _ask(
        self, attempt: Attempt, request: Request, outgoing: Outgoing, upstream: Upstream | None
    ) -> WholeReply | None:
        answer = await self._exchange.ask(outgoing, upstream)
        try:
            if answer.status != 200:
                attempt.cost = 0
                return None
            read = self._read_stream if is_stream(request, answer) else self._read_body
            headers = [pair for pair in answer.headers if pair[0] not in _ABOUT_THE_BODY]
            return WholeReply(headers, *await read(request, answer))
        finally:
            await answer.close()

    async def _read_body(self, request: Request, answer: Answer) -> tuple[bytes, Reply]:
        body = b"".join([chunk async for chunk in self._chunks(answer)])
        reply = await in_thread_if_large(len(body), lambda: parsed_reply(request.read_reply, body))
        return body, reply

    async def _read_stream(self, request: Request, answer: Answer) -> tuple[bytes, Reply]:
        watcher, splitter = request.watch(), self._dialect.splitter(self._limit)
        monitor = Monitor(watcher, self._dialect.splitter, self._enforcer.watch_output())
        events = []

        def take(event: bytes) -> None:
            if monitor.see(event).kind != "usage" or not self._asker.asked_usage:
                events.append(event)

        async for chunk in self._chunks(answer):
            for event in splitter.feed(chunk):
                take(event)
            if monitor.take_finding():  # The reply has degenerated, so stop paying for it.
                return b"", replace(watcher.reply(), complete=False)
        if rest := splitter.rest():
            take(rest)
        return b"".join(events), watcher.reply()

    async def _chunks(self, answer: Answer) -> AsyncIterator[bytes]:
        encoding, size = header(answer, b"content-encoding"), 0
        decoder = None if is_uncompressed(encoding) else Decoder(encoding, self._limit)
        while chunk := await answer.read():
            chunk = decoder.feed(chunk) if decoder else chunk
            size += len(chunk)
            if size > self._limit:
                raise TooLarge
            yield chunk
