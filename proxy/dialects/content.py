"""Text and media out of a `content`, which every format spells as a string or as parts."""

from typing import Any

from xxhash import xxh3_64_intdigest

from proxy.dialects.decoding import Json, canonical, objects, string

_TEXT_PARTS = ("text", "input_text", "output_text")
_HINTS = ("cache_control", "prompt_cache_breakpoint", "providerOptions")


def given(content: Any) -> tuple[str, tuple[int, ...]]:
    """The text of a user's message or a result, and a hash of each part that is not text."""
    if type(content) is str:
        return content, ()
    texts, media = [], []
    for part in content if type(content) is list else [content]:
        if type(part) is not dict or "type" not in part:
            texts.append(written(part))
        elif is_text(part):
            texts.append(string(part.get("text")))
        else:
            media.append(_hash(part))
    return "\n".join(filter(None, texts)), tuple(media)


def said(content: Any) -> str:
    """The text of a model's message. Its parts may break in the middle of a sentence."""
    if type(content) is str:
        return content
    return "".join(
        string(part.get("text") if is_text(part) else part.get("refusal"))
        for part in objects(content)
    )


def written(value: Any) -> str:
    """Arguments or a result, which should be a string but may be any JSON."""
    if value is None:
        return ""
    return value if type(value) is str else canonical(value)


def is_text(part: Json) -> bool:
    return part.get("type") in _TEXT_PARTS


def _hash(part: Json) -> int:
    bare = {key: value for key, value in part.items() if key not in _HINTS and value is not None}
    return xxh3_64_intdigest(canonical(bare).encode()) >> 1  # fits a signed 64-bit integer
