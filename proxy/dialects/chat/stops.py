"""A stop, written as a chat completion."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.json import encode

from proxy.dialects.decoding import Json
from proxy.dialects.own_ids import new_own_id
from proxy.dialects.protocol import Stop, Usage
from proxy.dialects.sse import unnamed

# DeepSeek's thinking mode rejects an assistant message without this field, and Groq one with it.
REASONING = {"reasoning_content": "Loopfuse wrote this reply."}


class ReplyShape(NamedTuple):
    """What a request says about the shape of its reply."""

    model: str
    choices: int
    wants_usage: bool
    reasons: bool = False  # The withheld reply had `reasoning_content`.


def completion(shape: ReplyShape, stop: Stop) -> bytes:
    # There is no `refusal`, because Groq rejects a message that comes back with one, even null.
    message = _opening(shape) | {"content": stop.text}
    choices = [
        _choice(index, _finish_reason(stop), message=message) for index in range(shape.choices)
    ]
    return encode(
        _head(shape, stop, "chat.completion")
        | {"choices": choices, "usage": _usage(stop), "loop_detected": stop.details}
    )


def stream(
    shape: ReplyShape,
    stop: Stop,
    head: Json | None = None,
    begun: Mapping[int, str | None] | None = None,
) -> bytes:
    """A stop as a whole stream, or as the end of a stream that has already begun.

    `head` holds the id, time and model of the chunks sent so far. `begun` maps each choice that the
    client has seen to its text so far, or to None if that choice has finished.
    """
    head = _head(shape, stop, "chat.completion.chunk") | (head or {})
    begun = begun or {}
    chunks: list[Json] = []
    for index in range(shape.choices):
        if (so_far := begun.get(index, "")) is None:
            continue
        if index not in begun:
            chunks.append({"choices": [_choice(index, delta=_opening(shape))]})
        last = _choice(index, _finish_reason(stop), delta={})
        chunks.append({"choices": [_choice(index, delta={"content": stop.text_after(so_far)})]})
        chunks.append({"choices": [last], "loop_detected": stop.details})
    if shape.wants_usage:
        chunks.append({"choices": [], "usage": _usage(stop)})
    return b"".join(unnamed(head | chunk) for chunk in chunks) + b"data: [DONE]\n\n"


def _opening(shape: ReplyShape) -> Json:
    return {"role": "assistant", "content": ""} | (REASONING if shape.reasons else {})


def _head(shape: ReplyShape, stop: Stop, kind: str) -> Json:
    return {
        "id": new_own_id("chatcmpl-"),
        "object": kind,
        "created": stop.created,
        "model": shape.model,
    }


def _choice(index: int, finish_reason: str | None = None, **content: Json) -> Json:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}


def _finish_reason(stop: Stop) -> str:
    return "stop" if stop.plain else "loop_detected"


def _usage(stop: Stop) -> Json:
    usage = stop.usage or Usage(0, 0)
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
    }
