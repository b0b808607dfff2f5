"""Reads OpenTelemetry spans, as OTLP or as an SDK prints them, under two sets of conventions for
their attributes: OpenTelemetry's own for GenAI, and OpenInference.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from detectors.offline.plain_steps import text_of
from proxy.dialects.decoding import Json, fields, objects, string
from proxy.transcripts.formats.format import Format, call, reply
from proxy.transcripts.formats.span_messages import parsed, reply_in
from proxy.transcripts.formats.spans import (
    ModelCall,
    Span,
    ToolCall,
    model_call,
    tool_call,
    traces_in,
)

_CONTAINERS = ("resourceSpans", "scopeSpans", "spans")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "call_llm", None)


def _recognises(record: Json) -> bool:
    keys = (key for span in _spans_in(record) for key in _attributes(span))
    return "resourceSpans" in record or any(
        key.startswith(("gen_ai.", "openinference.")) for key in keys
    )


def _spans_in(record: Json) -> Iterator[Json]:
    if "attributes" in record and _first(record, "start_time", "startTimeUnixNano") is not None:
        yield record
    for key in _CONTAINERS:
        for inner in objects(record.get(key)):
            yield from _spans_in(inner)


def _spans_of(record: Json) -> Iterator[Span]:
    for span in _spans_in(record):
        ids, attributes = span | fields(span.get("context")), _attributes(span)
        status = fields(span.get("status"))
        # An error's code is 2 in OTLP, or a name such as `STATUS_CODE_ERROR`.
        failed = str(_first(status, "code", "status_code")).upper().endswith(("2", "ERROR"))
        error = (_first(status, "message", "description") or "") if failed else None
        read = _open_inference if "openinference.span.kind" in attributes else _gen_ai
        parent = fields(span.get("parent")).get("span_id")
        yield Span(
            text_of(_first(ids, "trace_id", "traceId")),
            text_of(_first(ids, "span_id", "spanId")),
            text_of(parent or _first(span, "parent_id", "parentSpanId")),
            _first(span, "start_time", "startTimeUnixNano"),
            read(attributes, span.get("name"), error),
        )


def _gen_ai(attributes: Json, name: Any, error: Any) -> ModelCall | ToolCall | None:
    # any-agent has its own names: `call_llm`, `gen_ai.output`, `tool.name` and `tool.args`.
    operation, output = attributes.get("gen_ai.operation.name"), attributes.get("gen_ai.output")
    if operation == "execute_tool":
        return tool_call(
            attributes.get("gen_ai.tool.name", name),
            _first(attributes, "gen_ai.tool.call.arguments", "gen_ai.tool.args"),
            attributes.get("gen_ai.tool.call.result", error if output is None else output),
            attributes.get("gen_ai.tool.call.id"),
            failed=error is not None,
        )
    if operation not in _MODEL_OPERATIONS:
        return None
    asked = [each for each in objects(parsed(output)) if "tool.name" in each]
    if asked:
        answer = reply("", (call(each["tool.name"], each.get("tool.args")) for each in asked))
        return model_call(attributes.get("gen_ai.input.messages"), answer)
    # The numbered keys are from earlier versions of the conventions.
    sent = attributes.get("gen_ai.input.messages") or _chat(attributes, "gen_ai.prompt.")
    got = attributes.get("gen_ai.output.messages") or _chat(attributes, "gen_ai.completion.")
    return model_call(sent, reply_in(got or output))


def _open_inference(attributes: Json, name: Any, error: Any) -> ModelCall | ToolCall | None:
    kind = attributes["openinference.span.kind"]
    sent, got = attributes.get("input.value"), attributes.get("output.value", error)
    if kind == "TOOL":
        name, call_id = attributes.get("tool.name", name), attributes.get("tool.id")
        return tool_call(name, sent, got, call_id, failed=error is not None)
    if kind != "LLM" or error is not None:
        return None
    answer = reply_in(_chat(attributes, "llm.output_messages.") or got)
    return model_call(_chat(attributes, "llm.input_messages.") or sent, answer)


def _chat(attributes: Json, prefix: str) -> list[Json]:
    """Rebuilds chat messages from keys such as `PREFIX.0.message.tool_calls.1.tool_call.id`."""
    messages = []
    for message in _numbered(attributes, prefix, "message."):
        parts = _numbered(message, "contents.", "message_content.")
        calls = [
            {
                "id": each.get("id"),
                "function": {
                    key: _first(each, f"function.{key}", key) for key in ("name", "arguments")
                },
            }
            for each in _numbered(message, "tool_calls.", "tool_call.")
        ]
        call_id = message.get("tool_call_id")
        messages.append(
            {
                "role": "tool" if call_id else message.get("role", "assistant"),
                "content": message.get("content") or [{"type": "text", **p} for p in parts],
                "tool_calls": calls,
                "tool_call_id": call_id,
            }
        )
    return messages


def _numbered(flat: Json, prefix: str, label: str) -> list[Json]:
    """Groups the keys `PREFIX N.LABEL REST` by their number, and keeps the rest of each key."""
    groups: dict[int, Json] = {}
    for key, value in flat.items():
        number, _, rest = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and number.isdecimal():
            groups.setdefault(int(number), {})[rest.removeprefix(label)] = value
    return [groups[number] for number in sorted(groups)]


def _attributes(span: Json) -> Json:
    attributes = span.get("attributes")
    return attributes if isinstance(attributes, dict) else _from_pairs(attributes)


def _from_pairs(pairs: Any) -> Json:
    return {string(pair.get("key")): _untagged(pair.get("value")) for pair in objects(pairs)}


def _untagged(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type, such as `{"stringValue": "a"}`."""
    kind, inner = next(iter(fields(value).items()), ("", None))
    if kind == "arrayValue":
        return [_untagged(each) for each in objects(fields(inner).get("values"))]
    return _from_pairs(fields(inner).get("values")) if kind == "kvlistValue" else inner


def _first(values: Json, *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), None)


OTEL = Format(
    "OpenTelemetry GenAI, OpenInference", _recognises, partial(traces_in, spans_of=_spans_of)
)
