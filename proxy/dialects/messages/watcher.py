"""Reads a copy of a streamed message."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from proxy.dialects.decoding import Json, fields, load, objects, string
from proxy.dialects.messages import stops, turns
from proxy.dialects.protocol import Reply, Seen, Stop, Unreadable
from proxy.dialects.sse import data_of, named, run_of
from proxy.dialects.streamed_text import StreamBudget, StreamedText


class _Delta(Struct):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: Any = None
    message: Any = None
    usage: Any = None


_EVENT = Decoder(_Event, float_hook=float)


class _Block:
    """One content block. Each `*_at` is the number of an event, or 0 if it has not come yet."""

    def __init__(self, budget: StreamBudget, start: Json) -> None:
        self.start = start
        self.started_at = budget.events
        self.stopped_at = 0
        self.is_call = turns.is_call(start)
        self.deltas = StreamedText(budget)

    def whole(self) -> Json:
        text, kind = self.deltas.text(), self.start.get("type")
        if kind in ("text", "thinking"):
            return self.start | {kind: string(self.start.get(kind)) + text}
        if self.is_call and text:
            parsed = load(text.encode())
            return self.start | {"input": text if parsed is None else parsed}
        return self.start


class MessagesWatcher:
    only_adds = run_of(rb"event: ?content_block_delta\r?\ndata:")

    def __init__(self, model: str, threaded: bool) -> None:
        self._model = model
        self._threaded = threaded
        self._budget = StreamBudget()
        self._message: Json = {}
        self._started_at = 0
        self._blocks: dict[int, _Block] = {}
        self._calls_done = 0
        self._usage: Json = {}
        self._ended = False
        self._failed = False

    def see(self, event: bytes) -> Seen:
        self._budget.events += 1
        data = data_of(event)
        read = load(data, _EVENT) if data else None
        if read is None:
            return self._seen(None)
        block = self._blocks.get(read.index)
        if read.type == "content_block_delta" and (delta := read.delta):
            if block and (piece := delta.text or delta.thinking or delta.partial_json):
                block.deltas.add(piece)
            return self._seen(block, delta.text or "", delta.thinking or "")
        if read.type == "content_block_start" and self._budget.admits(len(data)):
            start = fields(read.content_block)
            block = self._blocks[read.index] = _Block(self._budget, start)
            return self._seen(block, string(start.get("text")), string(start.get("thinking")))
        if read.type == "content_block_stop" and block and not block.stopped_at:
            block.stopped_at = self._budget.events
            self._calls_done += turns.is_direct_call(block.start)
            return self._seen(block)
        self._read_message_event(read)
        # A reply that only passes on a program's calls may have them whole in its first event.
        if any(map(turns.is_call, objects(fields(read.message).get("content")))):
            return Seen("call")
        return self._seen(None)

    def reply(self) -> Reply:
        blocks = [block.whole() for block in self._blocks.values()]
        content = [*objects(self._message.get("content")), *blocks]
        message = self._message | {"content": content, "usage": self._usage}
        try:
            reply = turns.reply_of(message, self._threaded)
        except Unreadable:
            return Reply(complete=False)
        return replace(reply, complete=self._ended and not self._failed and not self._budget.full)

    def ending(self, stop: Stop, *, held: int = 0) -> bytes:
        sent = self._budget.events - held
        if not 0 < self._started_at <= sent:
            return stops.stream(self._model, stop)
        known = {index: block for index, block in self._blocks.items() if block.started_at <= sent}
        closing = b"".join(
            named({"type": "content_block_stop", "index": index})
            for index, block in known.items()
            if not 0 < block.stopped_at <= sent
        )
        texts = (b.deltas.after(sent) for b in known.values() if b.start.get("type") == "text")
        text = stop.text_after("".join(texts))
        return closing + stops.last_events(max(known, default=-1) + 1, text, stop)

    def _read_message_event(self, event: _Event) -> None:
        """Reads an event that is about the whole message and not about one content block."""
        if event.type == "message_start":
            self._message, self._started_at = fields(event.message), self._budget.events
        elif event.type == "message_delta":
            # The output token count in `message_start` is a placeholder. This event has the real
            # one.
            counts = {key: n for key, n in fields(event.usage).items() if n is not None}
            if counts and self._budget.admits(64 * len(counts)):
                self._usage = (self._usage or fields(self._message.get("usage"))) | counts
            if event.delta and event.delta.stop_reason:
                self._message["stop_reason"] = event.delta.stop_reason
                self._ended = True
        elif event.type == "message_stop":
            self._ended = True
        elif event.type == "error":
            self._ended = self._failed = True

    def _seen(self, block: _Block | None, text: str = "", reasoning: str = "") -> Seen:
        kind: Literal["other", "call"] = "call" if block and block.is_call else "other"
        return Seen("last" if self._ended else kind, text, reasoning, self._calls_done)
