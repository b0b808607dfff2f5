"""A stop, written as one of Gemini's replies. A stream's chunk has the same form."""

from collections.abc import Mapping

from proxy.dialects.decoding import Json
from proxy.dialects.own_ids import new_own_id
from proxy.dialects.protocol import Stop, Usage


def response(model: str, stop: Stop, candidates: Mapping[int, str]) -> Json:
    """`candidates` maps the index of each to the text that the client already has of it."""
    usage = stop.usage or Usage(0, 0)
    return {
        "candidates": [_candidate(index, stop, so_far) for index, so_far in candidates.items()],
        "usageMetadata": {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cache_read_tokens,
            "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
            "thoughtsTokenCount": usage.reasoning_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        },
        "modelVersion": model,
        "responseId": new_own_id(""),
        "loop_detected": stop.details,
    }


def _candidate(index: int, stop: Stop, so_far: str) -> Json:
    return {
        "index": index,
        "content": {"role": "model", "parts": [{"text": stop.text_after(so_far)}]},
        "finishReason": "STOP" if stop.plain else "loop_detected",
    }
