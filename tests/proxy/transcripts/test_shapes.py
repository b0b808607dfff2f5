import json

import pytest

from detectors.messages import Call, Message
from proxy.transcripts import messages_of

TASK, ARGS, RESULT = "Find it.", {"q": "café"}, "no match"
WRITTEN = json.dumps(ARGS)


def essence(messages):
    return [
        (m.role, m.text, [(call.name, json.loads(call.arguments)) for call in m.calls])
        for m in messages
    ]


def constructor(name, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": kwargs}


CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": WRITTEN}}
OWN_CALL = {"name": "search", "args": ARGS, "id": "c1", "type": "tool_call"}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "search", "input": ARGS}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": TASK},
    {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": RESULT},
]
TRANSCRIPTS = {
    "chat": CHAT,
    "chat, legacy": [
        {"role": "user", "content": TASK},
        {"role": "assistant", "function_call": CHAT_CALL["function"]},
        {"role": "function", "name": "search", "content": RESULT},
    ],
    "chat, whole completion": [CHAT[1], {"choices": [{"message": CHAT[2]}]}, CHAT[3]],
    "responses": [
        {"role": "user", "content": TASK},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "call_id": "c1", "name": "search", "arguments": WRITTEN},
        {"type": "function_call_output", "call_id": "c1", "output": RESULT},
    ],
    "anthropic": [
        {"role": "user", "content": TASK},
        {"role": "assistant", "type": "message", "content": [TOOL_USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}],
        },
    ],
    "langchain model_dump": [
        {"type": "system", "content": "Be brief."},
        {"type": "human", "content": TASK},
        {"type": "ai", "content": [TOOL_USE], "tool_calls": [OWN_CALL]},
        {"type": "tool", "name": "search", "tool_call_id": "c1", "content": RESULT},
    ],
    "langchain messages_to_dict": [
        {"type": "human", "data": {"content": TASK}},
        {"type": "ai", "data": {"content": "", "additional_kwargs": {"tool_calls": [CHAT_CALL]}}},
        {"type": "tool", "data": {"tool_call_id": "c1", "content": RESULT}},
    ],
    "langchain dumpd": [
        constructor("HumanMessage", content=TASK),
        constructor("AIMessageChunk", content="", tool_calls=[OWN_CALL]),
        constructor("ToolMessage", content=RESULT, tool_call_id="c1"),
    ],
    "langchain roles": [
        {"role": "human", "content": TASK},
        {"role": "assistant", "content": "", "tool_calls": [OWN_CALL]},
        CHAT[3],
    ],
    "calls and results as events": [
        CHAT[1],
        TOOL_USE,
        {"type": "tool_result", "name": "search", "content": RESULT},
    ],
    "a task, then steps": [CHAT[1], {"tool": "search", "args": ARGS, "result": RESULT}],
}
TURN = [("assistant", "", [("search", ARGS)]), ("tool", RESULT, [])]


@pytest.mark.parametrize("shape", TRANSCRIPTS)
def test_every_shape_gives_the_same_messages(shape):
    assert essence(messages_of(TRANSCRIPTS[shape])) == [("user", TASK, []), *TURN]


@pytest.mark.parametrize(
    "run",
    [
        {"messages": CHAT},
        {"steps": CHAT},
        {"trajectory": CHAT, "tool": "some-harness"},
        {"model": "m", "input": CHAT},
        {"trajectory": {"steps": CHAT}},
        {"messages": json.dumps(CHAT)},
        {"messages": CHAT[:2], "steps": CHAT},
    ],
)
def test_a_run_may_be_wrapped(run):
    assert messages_of(run) == messages_of(CHAT)


def test_every_spelling_of_a_bare_step():
    for name in ("tool", "name", "tool_name", "function", "action"):
        for arguments in ("args", "arguments", "tool_args", "input", "parameters", "params"):
            for result in ("result", "output", "observation", "response"):
                step = {name: "search", arguments: ARGS, result: RESULT, "note": 1}
                assert essence(messages_of([step])) == TURN
                assert essence(messages_of(step)) == TURN


@pytest.mark.parametrize(
    "step",
    [
        {**CHAT_CALL, "result": RESULT},
        {"type": "tool_call", "id": "c1", "name": "search", "input": ARGS, "output": RESULT},
        {
            "type": "function_call",
            "call_id": "c",
            "name": "search",
            "input": ARGS,
            "output": RESULT,
        },
        {"type": "api_call", "id": 1, "name": "search", "arguments": ARGS, "result": RESULT},
        {"role": "tool", "name": "search", "args": ARGS, "result": RESULT},
        {"tool": "search", "q": "café", "timestamp": 17, "step_id": 3, "result": RESULT},
        {"action": {"tool": "search", "tool_input": ARGS}, "observation": RESULT},
        [{"tool": "search", "tool_input": ARGS, "log": "Invoking search"}, RESULT],
        [constructor("AgentAction", tool="search", tool_input=ARGS), RESULT],
    ],
)
def test_other_steps(step):
    assert essence(messages_of({"steps": [step]})) == TURN


def test_a_command_line_is_a_tool_and_its_arguments():
    step = {"action": "grep -r x .", "thought": "Look.", "observation": ""}
    assert messages_of([step]) == [
        Message("assistant", "Look.", calls=(Call("grep", "-r x ."),)),
        Message("tool", ""),
    ]


def test_a_missing_result_is_absent_but_a_falsy_one_is_a_result():
    steps = [{"tool": "a"}, {"tool": "b", "result": 0}, {"tool": "c", "error": "denied"}]
    results = [(m.text, m.failed) for m in messages_of(steps) if m.role == "tool"]
    assert results == [("0", False), ("denied", True)]


@pytest.mark.parametrize("shape", ["chat", "langchain dumpd", "a task, then steps"])
def test_a_lone_surrogate_becomes_valid_text(shape):
    spoiled = json.loads(json.dumps(TRANSCRIPTS[shape]).replace(RESULT, "x\\ud800"))
    assert messages_of(spoiled)[-1].text.encode().startswith(b"x")


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ([], "no turn"),
        ({"messages": CHAT[:2]}, "no turn"),
        ({"hello": "world"}, "its keys: hello"),
        ([{"name": "Ada", "born": 1815}], "its keys: name, born"),
        ({"name": "run", "input": TASK, "events": CHAT}, "its keys: name, input, events"),
        ([*CHAT, {"type": "llm_request", "id": 1}], "its keys: type, id"),
        ([*CHAT, 7], "item 4 of the run: neither a message nor a step: 7"),
        ([{"tool": 7}], "neither a message nor a step"),
        ([{"role": "model", "parts": []}], "unknown role 'model'"),
        ([{"role": ["assistant"]}], "unknown role"),
        ([{"role": "assistant", "parts": []}], "neither 'content' nor 'tool_calls'"),
        ([{"role": "assistant", "content": [{"type": "tool-call"}]}], "'tool-call'"),
        ([{"role": "assistant", "content": [{"toolUse": {}}]}], "'toolUse'"),
        ([{"role": "assistant", "content": "", "toolCalls": [{}]}], "'toolCalls'"),
        ([{"role": "assistant", "tool_calls": "search"}], "must be a list"),
    ],
)
def test_what_is_not_understood_is_named(run, cause):
    with pytest.raises(ValueError, match=cause):
        messages_of(run)
