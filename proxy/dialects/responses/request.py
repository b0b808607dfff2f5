"""A request to OpenAI's Responses API."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from msgspec import Raw
from msgspec.json import encode

from detectors.notices import STOP_MARKER
from proxy.dialects import programs
from proxy.dialects.base_request import BaseRequest, Head, is_stop
from proxy.dialects.decoding import Json, fields, load, string
from proxy.dialects.edits import Edit, Span, apply
from proxy.dialects.incremental import IncrementalParser
from proxy.dialects.items import NO_ITEMS, Items
from proxy.dialects.own_ids import MARK, is_own_id
from proxy.dialects.protocol import (
    ANY_DEPTH,
    Located,
    Placement,
    Reply,
    Splice,
    Stop,
    Unreadable,
    Watcher,
)
from proxy.dialects.responses import stops, turns
from proxy.dialects.responses.watcher import ResponsesWatcher

_MARK, _STOP_MARKER = MARK.encode(), STOP_MARKER.encode()
_TEXT_RESULT_TYPES = ("function_call_output", "custom_tool_call_output", "apply_patch_call_output")


class _Body(Head):
    input: list[Raw] | str | None = None
    prompt: Any = None
    previous_response_id: Any = None
    conversation: Any = None
    store: Any = None
    text: Any = None


class ResponsesRequest(BaseRequest):
    field = "input"
    _parser = IncrementalParser(_Body, field)
    text_part = "input_text"

    def __init__(self, body: bytes, max_depth: int) -> None:
        head, text, listed = self._parser.read(body, max_depth)
        self._input_is_string = isinstance(head.input, str)
        if self._input_is_string:
            listed = Items.of([Raw(encode({"role": "user", "content": head.input}))])
        self._take(body, text, head, listed or NO_ITEMS)

        previous = string(head.previous_response_id)
        if shared := string(head.conversation) or string(fields(head.conversation).get("id")):
            self.conversation = self.parent = shared
            self.shared_history = True
        elif previous and not is_own_id(previous):
            self.parent = previous
        if listed is None and not (previous or shared or head.prompt):
            raise Unreadable("the request has no `input`")
        self._may_be_stored = head.store is not False

        self.forbids_tools = head.tool_choice == "none" or self._asks_for_compaction()
        self.needs_structure = _forces_a_tool(head.tool_choice) or (
            fields(fields(head.text).get("format")).get("type") in ("json_schema", "json_object")
        )

    def messages(self, start: int = 0) -> list[Located]:
        return list(turns.located(self._decoded(start)))

    def body(self, splices: Sequence[Splice] = (), *, ask_usage: bool = False) -> bytes:
        if splices and self._input_is_string:
            as_items = self._root().members()["input"].wrap(b'[{"role":"user","content":', b"}]")
            return ResponsesRequest(apply(self._body, as_items), ANY_DEPTH).body(splices)
        return super().body(splices)

    def last_answered_call(self) -> str:
        last = next((item for _, item in self._decoded(max(len(self.items) - 1, 0))), {})
        return string(last.get("call_id"))

    def read_reply(self, body: bytes) -> Reply:
        return turns.reply_of(fields(load(body)), self._may_be_stored)

    def watch(self) -> Watcher:
        return ResponsesWatcher(self.model, self._may_be_stored)

    def stop_reply(self, stop: Stop) -> bytes:
        return (stops.stream if self.stream else stops.response)(self.model, stop)

    def _asks_for_compaction(self) -> bool:
        last = self.items[-1] if self.items else b""
        return 0 < len(last) < 256 and fields(load(last)).get("type") == "compaction_trigger"

    def _is_result(self, item: Json) -> bool:
        return turns.is_result(item)

    def _is_ordinary(self, item: Json) -> bool:
        return item.get("role") == "user" or turns.is_result(item) or turns.is_from_model(item)

    def _input_spans(self) -> list[Span]:
        """The position of every item. There are none if `input` is missing or is a string."""
        return self._spans() if self._listed and not self._input_is_string else []

    def _tool_lists(self) -> list[Span]:
        items = (span.members() for span in self._input_spans())
        added = [
            item["tools"]
            for item in items
            if {"type", "tools"} <= item.keys() and item["type"].value() == "additional_tools"
        ]
        return super()._tool_lists() + added

    def _message(self, role: str, text: str) -> Json:
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    def _nudge_inside(self, item: Span, text: str, placement: Placement) -> list[Edit]:
        if placement == "tool_result":
            value = fields(item.value())
            if value.get("type") in _TEXT_RESULT_TYPES and not self._answers_program(value):
                return self._extend(item, "output", text)
            if value.get("role") == "user":
                return self._extend(item, "content", text)
        return []

    def _answers_program(self, result: Json) -> bool:
        calls = filter(programs.by_program, programs.candidates(self.items))
        return any(call.get("call_id") == result.get("call_id") for call in calls)

    def _other_edits(self, ask_usage: bool) -> list[Edit]:
        """Removes the ids of our stops. A stop stays in the history, as a message with no id."""
        if _MARK not in self._text and _STOP_MARKER not in self._text:
            return []
        body = self._root().members()
        cache = body["prompt_cache_options"].members() if "prompt_cache_options" in body else {}
        links = body.get("previous_response_id"), cache.get("comparison_response_id")
        edits = [link.replace(None) for link in links if link and is_own_id(link.value())]
        spans = self._input_spans()
        for index, span in enumerate(spans):
            if all(
                self._text.find(mark, span.start, span.end) < 0 for mark in (_MARK, _STOP_MARKER)
            ):
                continue
            item = fields(span.value())
            if is_own_id(item.get("id")):
                stop = {"role": "assistant", "content": turns.stop_text_of(item)}
                edits.append(span.replace({"type": "message", **stop}))
            elif not is_stop(item):
                continue
            # OpenAI rejects a reasoning item without the item that followed it, which we cut off.
            lone = list(takewhile(_is_reasoning, reversed(spans[:index])))
            if lone:
                edits.append(Edit(lone[-1].start, span.start, b""))
        return edits


def _is_reasoning(span: Span) -> bool:
    item = fields(span.value())
    refers_to_reasoning = turns.is_reference(item) and string(item.get("id")).startswith("rs_")
    return refers_to_reasoning or item.get("type") == "reasoning"


def _forces_a_tool(choice: Any) -> bool:
    if type(choice) is not dict:
        return bool(choice == "required")
    return choice.get("type") != "allowed_tools" or choice.get("mode") == "required"
