import json

import pytest

from detectors.messages import Call, Message
from proxy.dialects import CHAT
from proxy.dialects.protocol import Splice, Usage


def request(*messages, **more):
    return CHAT.read(json.dumps({"messages": messages, **more}).encode())


def chunk(delta=None, finish=None, index=0, **more):
    choices = [] if delta is None else [{"index": index, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps({'choices': choices, **more})}\n\n".encode()


def piece(index, call_id, name, arguments):
    call = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return chunk({"tool_calls": [{key: v for key, v in call.items() if v is not None}]})


def watch(*events, **more):
    watcher = request(stream=True, **more).watch()
    seen = [watcher.see(event) for event in events]
    return watcher.reply(), seen


def test_every_kind_of_call_and_result():
    calls = [
        {"id": "1", "function": {"name": "object", "arguments": {"b": 1, "a": 2}}},
        {"id": "2", "type": "custom", "custom": {"name": "patch", "input": "not json"}},
        {"function": {"name": "empty", "arguments": None}},
    ]
    located = request(
        {"role": "assistant", "content": None, "function_call": {"name": "old", "arguments": "{}"}},
        {"role": "function", "name": "old", "content": 7},
        {"role": "critic", "content": "unknown"},
        "not a message",
        {"role": "assistant", "tool_calls": calls, "function_call": None, "reasoning": "hm"},
        {"role": "tool", "tool_call_id": "1", "content": {"ok": True}},
    ).messages()
    expected = (Call("object", '{"a":2,"b":1}', "1"), Call("patch", "not json", "2"), Call("empty"))
    assert [(each.item, each.message) for each in located] == [
        (0, Message("assistant", calls=(Call("old", "{}"),))),
        (1, Message("tool", "7")),
        (4, Message("assistant", reasoning="hm", calls=expected)),
        (5, Message("tool", '{"ok":true}', call_id="1")),
    ]


A, B = '{"x":{}}', '{"x":2}'


@pytest.mark.parametrize(
    ("pieces", "ids"),
    [
        ([(None, "a", "f", A[:5]), (None, None, None, A[5:]), (None, "b", "f", B)], "ab"),
        ([(None, None, "f", A), (None, None, "f", B)], ["", ""]),
        ([(0, "a", "f", A), (0, "b", "f", ""), (0, None, None, B)], "ab"),
        ([(0, None, "f", A), (0, None, "f", ""), (0, None, None, B)], ["", ""]),
        ([(0, "a", "f", A), (0, "a", "f", B)], "aa"),
        ([(0, "a", "f", A), (1, "a", "f", B)], "aa"),
        ([(0, "a", "f", A[:5]), (0, "a", "f", A[5:]), (0, "a", "f", ""), (1, "b", "f", B)], "ab"),
        ([(0, "a", "f", ""), (0, "z", "", A), (1, "b", "f", B)], "ab"),
        ([(0, "a", "f", ""), (1, "b", "f", ""), (1, None, None, B), (0, None, None, A)], "ab"),
    ],
    ids=[
        "no index",
        "no index or id",
        "always index 0",
        "always index 0 and no id",
        "always index 0 and one id",
        "one id",
        "name on every piece",
        "new id on every piece",
        "interleaved",
    ],
)
def test_call_deltas_however_they_are_numbered(pieces, ids):
    reply, seen = watch(*(piece(*each) for each in pieces), chunk({}, "stop"))
    assert reply.choices[0].calls == (Call("f", A, ids[0]), Call("f", B, ids[1]))
    assert seen[-1].calls_done == 2


def test_a_call_is_not_done_while_its_arguments_may_still_come():
    _, seen = watch(*(piece(index, str(index), "f", "") for index in range(5)))
    assert seen[-1].calls_done == 0


def test_a_blank_call_is_no_call():
    blank = {"name": "", "arguments": ""}
    reply, seen = watch(chunk({"content": "Hi", "function_call": blank}), piece(0, "", "", ""))
    assert reply.choices == (Message("assistant", "Hi"),)
    assert [each.kind for each in seen] == ["other", "other"]


def test_a_legacy_function_call_is_streamed():
    deltas = [{"name": "old", "arguments": ""}, {"arguments": "{}"}]
    reply, _ = watch(*(chunk({"function_call": delta}) for delta in deltas))
    assert reply.choices[0].calls == (Call("old", "{}"),)


def test_the_end_starts_at_the_finish_and_usage_is_usage_anywhere():
    usage = {"prompt_tokens": 3, "completion_tokens": 1}
    reply, seen = watch(
        chunk(prompt_filter_results=[]),
        chunk(usage=usage),
        chunk({"role": "assistant", "content": ""}, "", usage=usage),
        chunk({"content": "Hi"}, "stop"),
        chunk({}, "stop"),
        chunk({"role": "assistant", "content": ""}, usage=usage),
        chunk(usage=usage | {"total_tokens": 9, "prompt_tokens_details": {"cached_tokens": 2}}),
        b"data: [DONE]\n\n",
    )
    assert " ".join(each.kind for each in seen) == "other usage other last last usage usage last"
    assert (reply.choices[0].text, reply.usage, reply.ids) == ("Hi", Usage(3, 6, 2), ())


def test_several_choices_end_with_the_last_of_them():
    events = [chunk({"content": "b"}, "length", index=1), chunk({"content": "a"}, "stop")]
    reply, seen = watch(*events, n=2)
    assert [(each.kind, each.text) for each in seen] == [("other", ""), ("last", "a")]
    assert reply.choices == (Message("assistant", "a"), Message("assistant", "b", cut_off=True))


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "hm", "content": None},
        {"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm"}]},
        {"reasoning_details": [{"type": "reasoning.summary", "summary": "hm"}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]},
    ],
)
def test_reasoning_in_each_spelling(delta):
    assert watch(chunk(delta))[0].choices == (Message("assistant", reasoning="hm"),)


@pytest.mark.parametrize("options", [None, {}, {"include_usage": False, "other": 1}])
def test_usage_is_asked_for_and_other_options_stay(options):
    for more in {}, {"stream_options": options}:
        asked = request(stream=True, **more)
        sent = json.loads(asked.body(ask_usage=True))["stream_options"]
        assert asked.lacks_usage
        assert sent == (more.get("stream_options") or {}) | {"include_usage": True}


@pytest.mark.parametrize(
    ("more", "forbids", "needs"),
    [
        ({"tool_choice": "auto", "response_format": {"type": "text"}}, False, False),
        ({"tool_choice": "none"}, True, False),
        ({"function_call": "none"}, True, False),
        ({"tool_choice": "required"}, False, True),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, False, True),
        ({"function_call": {"name": "f"}}, False, True),
        ({"tool_choice": {"type": "allowed_tools", "allowed_tools": {}}}, False, False),
        ({"response_format": {"type": "json_schema"}}, False, True),
    ],
)
def test_what_a_request_demands(more, forbids, needs):
    asked = request(**more)
    assert (asked.forbids_tools, asked.needs_structure) == (forbids, needs)


def test_a_nudge_is_never_put_in_the_models_mouth():
    body = request({"role": "assistant", "content": "Hm."}).body([Splice(0, "N", "tool_result")])
    assert json.loads(body)["messages"][1:] == [{"role": "user", "content": "N"}]
