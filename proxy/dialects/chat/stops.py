"""A stop, written as a chat completion."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.json import encode

from proxy.dialects.decoding import Json
from proxy.dialects.minted import mint
from proxy.dialects.protocol import Stop, Usage
from proxy.dialects.sse import unnamed


class Asked(NamedTuple):
    """What a request says about the shape of its reply."""

    model: str
    choices: int
    wants_usage: bool


def completion(asked: Asked, stop: Stop) -> bytes:
    message = {"role": "assistant", "content": stop.text, "refusal": None}
    choices = [_choice(index, _ending(stop), message=message) for index in range(asked.choices)]
    return encode(
        _head(asked, stop, "chat.completion")
        | {"choices": choices, "usage": _usage(stop), "loop_detected": stop.details}
    )


def stream(
    asked: Asked,
    stop: Stop,
    head: Json | None = None,
    begun: Mapping[int, str | None] | None = None,
) -> bytes:
    """A whole stream, or the rest of one whose chunks have this `head`.

    `begun` has the text of each choice that the client knows of, or None if that one is over.
    """
    head = _head(asked, stop, "chat.completion.chunk") | (head or {})
    begun = begun or {}
    chunks: list[Json] = []
    for index in range(asked.choices):
        if (so_far := begun.get(index, "")) is None:
            continue
        if index not in begun:
            chunks.append({"choices": [_choice(index, delta={"role": "assistant", "content": ""})]})
        text = f"\n\n{stop.text}" if so_far else stop.text
        last = _choice(index, _ending(stop), delta={})
        chunks.append({"choices": [_choice(index, delta={"content": text})]})
        chunks.append({"choices": [last], "loop_detected": stop.details})
    if asked.wants_usage:
        chunks.append({"choices": [], "usage": _usage(stop)})
    return b"".join(unnamed(head | chunk) for chunk in chunks) + b"data: [DONE]\n\n"


def _head(asked: Asked, stop: Stop, kind: str) -> Json:
    return {"id": mint("chatcmpl-"), "object": kind, "created": stop.created, "model": asked.model}


def _choice(index: int, finish_reason: str | None = None, **said: Json) -> Json:
    return {"index": index, **said, "logprobs": None, "finish_reason": finish_reason}


def _ending(stop: Stop) -> str:
    return "stop" if stop.plain else "loop_detected"


def _usage(stop: Stop) -> Json:
    usage = stop.usage or Usage(0, 0)
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
    }
