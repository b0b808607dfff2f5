"""Asks the real model, counts its tokens, and keeps its replies on disk."""

import hashlib
import json
import os
import re

import httpx

from tests.bench.rescue import text_calls
from tests.harness.wire import Say

_CALL_ID = re.compile(r"call_[0-9a-f]{24}")


class Model:
    """At temperature 0 a prompt has one reply, so the arms share the turns that they have alike."""

    def __init__(self, url, name, *, calls_as_text, cache, max_tokens, must_call=False):
        key = os.environ.get("MODEL_API_KEY")
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=900)
        self._settings = {"model": name, "temperature": 0, "max_tokens": max_tokens}
        self._calls_as_text = calls_as_text
        self._must_call = must_call
        self._cache = cache
        cache.mkdir(parents=True, exist_ok=True)
        self.name = name
        self.tokens = 0

    def answer(self, request):
        """The reply to a chat completion request. A reply from the cache counts its tokens too."""
        if self._must_call:
            request = request | {"tool_choice": "required"}
        if self._calls_as_text:
            prompt = {"messages": text_calls.as_text(request), "stop": [text_calls.SECOND_CALL]}
        else:
            prompt = {k: request[k] for k in ("messages", "tools", "tool_choice") if k in request}
        completion = self._complete(_with_numbered_ids(json.dumps(self._settings | prompt)))
        usage = completion["usage"]["prompt_tokens"], completion["usage"]["completion_tokens"]
        self.tokens += sum(usage)
        message = completion["choices"][0]["message"]
        text = message.get("content") or ""
        functions = [call["function"] for call in message.get("tool_calls") or []]
        calls = [(function["name"], function["arguments"]) for function in functions]
        may_call = request.get("tools") and request.get("tool_choice") != "none"
        if self._calls_as_text and may_call and (call := text_calls.call_in(text)):
            text, calls = text.partition("<tool_call>")[0], [call]
        return Say(text, calls, usage=usage)

    def _complete(self, body):
        saved = self._cache / f"{hashlib.sha256(body.encode()).hexdigest()}.json"
        if not saved.exists():
            headers = {"content-type": "application/json"}
            response = self._http.post("chat/completions", content=body, headers=headers)
            saved.write_bytes(response.raise_for_status().content)
        return json.loads(saved.read_bytes())


def _with_numbered_ids(body):
    """Replaces the random call ids, which would make every prompt a new one."""
    numbers = {}
    return _CALL_ID.sub(lambda id_: f"call{numbers.setdefault(id_[0], len(numbers)):05}", body)
