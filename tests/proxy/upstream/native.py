"""Anthropic's and Gemini's own APIs, as scripts for a `RawServer`."""

import json

from tests.harness import wire
from tests.proxy.upstream.raw_server import LAST_CHUNK, STREAM_HEAD, chunk, whole


def is_gemini(exchange):
    return "enerateContent" in exchange.target


def events(exchange, say):
    if not is_gemini(exchange):
        return wire.events("messages", say, exchange.json)
    parts = _gemini_parts(say)
    replies = [_gemini_reply([part]) for part in parts[:-1]] + [_gemini_reply(parts[-1:], say)]
    return [b"data: %s\r\n\r\n" % json.dumps(reply).encode() for reply in replies]


def answer(exchange, say):
    if exchange.json.get("stream") or ":stream" in exchange.target:
        exchange.send(STREAM_HEAD, *map(chunk, events(exchange, say)), LAST_CHUNK)
    elif is_gemini(exchange):
        exchange.send(whole(json.dumps(_gemini_reply(_gemini_parts(say), say)).encode()))
    else:
        exchange.send(whole(wire.render("messages", say, exchange.json)))


def error_body(exchange, status, message):
    if is_gemini(exchange):
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(status, "UNAVAILABLE")
        body = {"error": {"code": status, "message": message, "status": name}}
    else:
        name = {400: "invalid_request_error", 429: "rate_limit_error"}.get(status, "api_error")
        body = {"type": "error", "error": {"type": name, "message": message}}
    return json.dumps(body).encode()


def _gemini_parts(say):
    texts = [{"text": say.text[at : at + wire.PIECE]} for at in range(0, len(say.text), wire.PIECE)]
    calls = [{"name": call[0], "args": json.loads(call[1])} for call in say.calls]
    return texts + [{"functionCall": call, "thoughtSignature": "c2lnbmVk"} for call in calls]


def _gemini_reply(parts, ending=None):
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    reply = {"candidates": [candidate], "modelVersion": "gemini-2.5-pro", "responseId": "r1"}
    if ending:
        candidate["finishReason"] = "STOP"
    if ending and ending.usage:
        counts = (*ending.usage, sum(ending.usage))
        names = ("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        reply["usageMetadata"] = dict(zip(names, counts, strict=True))
    return reply
