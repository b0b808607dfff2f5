"""Reads Anthropic's messages as `Message`s and `Reply`s, skipping tools that the provider runs."""

from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from detectors.messages import Call, Message
from detectors.notices import STOP_MARKER
from proxy.dialects.content import as_text, assistant_text, text_and_media
from proxy.dialects.decoding import Json, count, fields, objects, string
from proxy.dialects.programs import by_program
from proxy.dialects.protocol import Reply, Unreadable, Usage

_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)


def messages_of(item: Json, program_calls: Container[str] = ()) -> list[Message]:
    """Reads one item. `program_calls` holds the ids of the calls whose results are skipped."""
    role, content = item.get("role"), item.get("content")
    if role == "assistant":
        return list(_turn(content))
    if role != "user":
        return []
    answers = [_result(block) for block in objects(content) if is_result(block)]
    results = [answer for answer in answers if answer.call_id not in program_calls]
    if answers:
        content = [block for block in objects(content) if not is_result(block)]
    text, media = text_and_media(content)
    if answers and not text.strip() and not media:
        return results
    return [*results, Message("user", text, media=media)]


def reply_of(message: Json, threaded: bool) -> Reply:
    if type(message.get("content")) not in (list, str):
        raise Unreadable("the reply has no `content`")
    message_id = string(message.get("id"))
    choices = _turn(message["content"], message.get("stop_reason") in _OUT_OF_TOKENS)
    return Reply(
        choices=choices,
        usage=_usage(message.get("usage")),
        model=string(message.get("model")) or None,
        id=message_id or None,
        # In a thread, the results for a program would look like results for the model.
        ids=(message_id,) if threaded and message_id and choices else (),
        program_calls=program_calls_in(message),
    )


def is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def is_direct_call(block: Json) -> bool:
    return is_call(block) and not by_program(block)


def program_calls_in(item: Json) -> tuple[Call, ...]:
    blocks = objects(item.get("content"))
    return tuple(_call(block) for block in blocks if is_call(block) and by_program(block))


def is_result(block: Json) -> bool:
    return block.get("type") == "tool_result"


def _turn(content: Any, cut_off: bool = False) -> tuple[Message, ...]:
    """The model's message, or nothing if the reply only pauses for a program's calls."""
    blocks = objects(content)
    reasoning = "\n".join(filter(None, (string(block.get("thinking")) for block in blocks)))
    calls = tuple(map(_call, filter(is_direct_call, blocks)))
    text = assistant_text(content)
    if not calls and any(map(is_call, blocks)) and STOP_MARKER not in text:
        return ()
    return (Message("assistant", text, reasoning, calls, cut_off=cut_off),)


def _call(block: Json) -> Call:
    return Call(
        string(block.get("name")), as_text(block.get("input") or {}), string(block.get("id"))
    )


def _result(block: Json) -> Message:
    text, media = text_and_media(block.get("content"))
    failed = block.get("is_error") is True or block.get("status") == "failed"
    call_id = string(block.get("tool_use_id"))
    return Message("tool", text, call_id=call_id, failed=failed, media=media)


def _usage(reported: Any) -> Usage | None:
    usage = fields(reported)
    if usage.get("input_tokens") is None or usage.get("output_tokens") is None:
        return None
    # Compaction is billed, but listed only among the iterations.
    compactions = [i for i in objects(usage.get("iterations")) if i.get("type") == "compaction"]
    return replace(
        _total([usage, *compactions]),
        reasoning_tokens=count(fields(usage.get("output_tokens_details")).get("thinking_tokens")),
        compaction=_total(compactions) if compactions else None,
    )


def _total(reports: list[Json]) -> Usage:
    fresh, output, read, wrote = (sum(count(each.get(key)) for each in reports) for key in _COUNTS)
    return Usage(fresh + read + wrote, output, read, wrote)
