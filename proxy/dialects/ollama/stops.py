"""A stop, written as one of Ollama's replies. A stream's last line has the same form."""

from datetime import UTC, datetime

from msgspec.json import encode

from proxy.dialects.protocol import Stop, Usage


def whole(model: str, stop: Stop) -> bytes:
    return _line(model, stop, stop.text, done=True)


def stream(model: str, stop: Stop, text_so_far: str = "") -> bytes:
    """The text has a line of its own, since some clients read only the counts from the last."""
    text = stop.text_after(text_so_far)
    return _line(model, stop, text, done=False) + _line(model, stop, "", done=True)


def _line(model: str, stop: Stop, text: str, *, done: bool) -> bytes:
    usage = stop.usage or Usage(0, 0)
    line = {
        "model": model,
        "created_at": datetime.fromtimestamp(stop.created, UTC),
        "message": {"role": "assistant", "content": text},
        "done": done,
    }
    # Clients with a schema require the durations, and some divide by them.
    durations = ("total_duration", "load_duration", "prompt_eval_duration", "eval_duration")
    ending = {
        "done_reason": "stop" if stop.plain else "loop_detected",
        "prompt_eval_count": usage.input_tokens,
        "eval_count": usage.output_tokens,
        **dict.fromkeys(durations, 1),
        "loop_detected": stop.details,
    }
    return encode(line | ending if done else line) + b"\n"
