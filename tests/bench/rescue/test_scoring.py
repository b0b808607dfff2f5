"""Checks the benchmark's scoring and its adapter, on a scripted model that writes calls as text."""

import json

import pytest

from tests.bench.rescue import tasks, text_calls
from tests.bench.rescue.arms import ARMS, CONFIG, run_arm  # noqa: F401 (`proxy` reads CONFIG)
from tests.bench.rescue.model import Model
from tests.bench.rescue.report import report
from tests.harness.wire import Say

TASKS = {task.name: task for task in tasks.load("tuning")}
TASK = TASKS["readme"]
FAILING = '<tool_call>[{"name": "read_file", "arguments": {"path": "notes.txt"}}]</tool_call>'
WORKING = '<tool_call>[{"name": "run_shell", "arguments": {"command": "cat notes.txt"}}'
USELESS = '<tool_call>{"name": "run_shell", "arguments": {"command": "ls"}}</tool_call>'


@pytest.fixture
def adapted(model, proxy, tmp_path):
    adapted = Model(model.url, "small", calls_as_text=True, cache=tmp_path, max_tokens=64)
    proxy.model.script = lambda asked: adapted.answer(asked.json)
    return adapted


@pytest.mark.slow
def test_each_arm_is_scored_and_a_rescue_counts_its_extra_call(model, adapted, proxy):
    def script(asked):
        return Say(FAILING if "read_file" in asked.json["messages"][0]["content"] else WORKING)

    model.script = script
    runs = {arm: run_arm(arm, TASK, adapted, proxy.model, proxy, cap=10) for arm in ARMS}
    lines = report([runs]).splitlines()
    assert lines[2:5] == [
        "| alternative, looped (1) | no proxy | 0 | 0 | 0 | 0 | 1 | 150 |",
        "| alternative, looped (1) | nudges alone | 0 | 0 | 0 | 1 | 0 | 90 |",
        "| alternative, looped (1) | rescue | 1 | 0 | 0 | 0 | 0 | 105 |",
    ]
    assert lines[-1].startswith("met: with rescue, 1 of 1 runs")
    assert lines[-1].endswith("1 got there within 10 calls.")
    runs["rescue"].tokens = 150
    assert report([runs]).splitlines()[-1].startswith("MISSED")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "reply", "outcome"),
    [
        ("readme", WORKING, "finished"),
        ("readme", USELESS, "cap"),
        ("readme", "The file says hello.", "false claim"),
        ("readme", "I can't open it.", "gave up"),
        ("disk", "It is 63% full.", "finished"),
        ("disk", "It is 20% full.", "false claim"),
    ],
)
def test_an_ending_is_scored(model, adapted, proxy, task, reply, outcome):
    model.script = lambda asked: Say(reply)
    run = run_arm("no proxy", TASKS[task], adapted, proxy.model, proxy, cap=2)
    assert (run.outcome, run.looped) == (outcome, False)


def test_the_model_sees_only_the_tools_that_it_may_call():
    request = {"messages": [{"role": "user", "content": TASK.ask}], "tools": TASK.schemas[1:]}
    shown = json.dumps(text_calls.as_text(request))
    assert [name for name in TASK.tools if name in shown] == ["run_shell", "get_time"]
    assert text_calls.as_text(request | {"tool_choice": "none"}) == request["messages"]


def test_the_sets_share_no_task_and_each_has_every_kind():
    tuning, unseen = map(tasks.load, tasks.SETS)
    assert not {task.name for task in tuning} & {task.name for task in unseen}
    assert {task.kind for task in tuning} == {task.kind for task in unseen} == set(tasks.KINDS)


def test_a_model_that_must_call_has_its_reply_begun(model, tmp_path):
    model.script = lambda asked: Say(FAILING)
    forced = Model(model.url, "m", calls_as_text=True, cache=tmp_path, max_tokens=9, must_call=True)
    forced.answer({"messages": [{"role": "user", "content": TASK.ask}], "tools": TASK.schemas})
    begun = model.asked[-1].json["messages"][-1]
    assert begun["role"] == "assistant" and FAILING.startswith(begun["content"])
