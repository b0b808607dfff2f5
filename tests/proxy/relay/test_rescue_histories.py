"""Rescue on histories and tool lists that are less plain than one call after another."""

import itertools
import json
from secrets import token_hex

import openai
import pytest
from aiohttp import web

from detectors.notices import STOP_MARKER
from tests.harness import wire
from tests.harness.agent import ERROR, QUERY, Agent
from tests.harness.strict import strict
from tests.harness.talker import ChatTalker, ResponsesTalker
from tests.harness.wire import Say
from tests.proxy.relay.test_rescue import (
    EXPORT,
    escapes_if,
    folded,
    formats,
    held,
    laps_in,
    run,
    talker_of,
)

CONFIG = {"teams/patient.yaml": "rescue: {tries: 4}"}
REMARK = "Whatever you do, leave the production copy alone."
TOOLS = [ResponsesTalker.tool(name) for name in ("query_db", "read_export")]


def namespace(name, tools):
    return {"type": "namespace", "name": name, "description": "", "tools": tools}


@pytest.mark.parametrize("in_item", [False, True])
@pytest.mark.parametrize(
    ("space", "tools"),
    [
        (None, TOOLS),
        (None, [namespace("functions", TOOLS)]),
        ("db", [namespace("db", TOOLS)]),
        ("db", [namespace("db", TOOLS[:1]), namespace("files", TOOLS[1:])]),
    ],
)
def test_a_tool_is_held_wherever_responses_lists_it(proxy, in_item, space, tools):
    def script(asked):
        assert b'"tools":[]' not in asked.body
        say = Say("There is no other way.") if held(asked) else Say(calls=[QUERY])
        reply = json.loads(wire.render("responses", say, asked.json))
        if space and say.calls:
            reply["output"][-1]["namespace"] = space
        return web.json_response(reply)

    proxy.model.script = strict(script)
    talker = talker_of(ResponsesTalker, proxy)
    talker.options["tools"] = openai.omit if in_item else tools
    if in_item:
        talker.history.insert(0, {"type": "additional_tools", "role": "developer", "tools": tools})
    assert talker.run().rescues[-1] == "fold,hold_tool"
    assert "read_export" in wire.tools_of(proxy.model.asked[-1].json)


@formats
@pytest.mark.parametrize("turns_before", [3, 6])
@pytest.mark.parametrize("keeps_stop", [False, True])
def test_a_fold_keeps_what_a_person_wrote(proxy, kind, turns_before, keeps_stop):
    proxy.model.script = strict(lambda asked: Say(calls=[QUERY]))
    talker = talker_of(kind, proxy, team="patient").run(turns_before)
    if STOP_MARKER in talker.text and not keeps_stop:
        talker.history.pop()
    talker.say(REMARK)
    proxy.model.asked.clear()
    talker.run()
    assert any(map(folded, proxy.model.asked))
    assert all(REMARK.encode() in asked.body for asked in proxy.model.asked)


@formats
@pytest.mark.parametrize("shape", ["parallel", "cycle"])
def test_a_loop_of_two_calls_is_folded_whole(proxy, kind, shape):
    both = [QUERY, ("ping", "{}")]
    turns = itertools.cycle([both] if shape == "parallel" else [both[:1], both[1:]])
    proxy.model.script = strict(lambda a: Say("Stuck.") if folded(a) else Say(calls=next(turns)))
    talker = talker_of(kind, proxy, tools=("query_db", "ping", "read_export")).run()
    assert (talker.text, laps_in(proxy.model.asked[-1])) == ("Stuck.", 0)


@formats
def test_a_second_loop_gets_its_own_rescue(proxy, kind):
    def script(asked):
        notes = asked.body.count(b"left out here")
        return [Say(calls=[QUERY]), Say(calls=[EXPORT]), Say("Both are locked.")][notes]

    proxy.model.script = strict(script)
    talker = talker_of(kind, proxy).run()
    assert talker.text == "Both are locked."
    assert len(list(filter(None, talker.rescues))) == 2
    assert not any(asked.rejected for asked in proxy.model.asked)


@pytest.mark.parametrize("kept_turns", [1, 2, 4])
@pytest.mark.parametrize("call_id", [None, "call_0"])
def test_a_client_may_trim_its_history_after_a_rescue(proxy, kept_turns, call_id):
    def script(asked):
        if b"42 orders" in asked.body:
            return Say("There are 42.")
        return Say(calls=[(*(EXPORT if folded(asked) else QUERY), call_id)])

    proxy.model.script = strict(script)
    talker = talker_of(ChatTalker, proxy)
    talker.result = lambda: "42 orders" if "read_export" in talker.reply_calls else ERROR
    talker.run(6)
    del talker.history[1 : -2 * kept_turns]
    assert talker.run().text == "There are 42."
    assert not any(asked.rejected for asked in proxy.model.asked)


def test_a_fold_that_the_provider_later_rejects_is_given_up(proxy):
    def script(asked):
        if folded(asked) and b"42 orders" in asked.body:
            return web.json_response({"error": {"message": "No."}}, status=400)
        return escapes_if(folded)(asked)

    proxy.model.script = script
    talker = run(talker_of(ChatTalker, proxy))
    assert talker.text == "There are 42."
    proxy.model.asked.clear()
    talker.say("Thanks. Anything else?")
    talker.step()
    assert [folded(asked) for asked in proxy.model.asked] == [False]


def test_a_text_agents_retries_share_the_tries(proxy):
    proxy.model.script = lambda a: Say(f"```bash\n{'cat a' if folded(a) else 'query b'}\n```")
    agent = Agent(proxy.openai(), f"Count the orders ({token_hex(4)}).", tools=openai.omit)
    for _ in range(5):
        agent.step()
        agent.say(ERROR)
    assert [agent.ask().action for _ in range(5)][-1] == "stop"
    assert sum(map(folded, proxy.model.asked)) == 2


def test_the_note_does_not_say_that_a_tool_always_failed_if_it_also_worked(proxy):
    both = [QUERY, ("query_db", '{"sql": "SELECT 1"}')]
    proxy.model.script = lambda asked: Say("Stuck.") if folded(asked) else Say(calls=both)
    results = itertools.cycle([ERROR, "1"])
    assert Agent(proxy.openai(), tool=lambda call: next(results)).run().message.content == "Stuck."
    assert b"failed calls" not in proxy.model.asked[-1].body


def test_a_request_for_several_choices_is_rescued(proxy):
    proxy.model.script = escapes_if(folded)
    assert run(talker_of(ChatTalker, proxy, n=2)).text == "There are 42."
    assert laps_in(proxy.model.asked[-1]) == 0


def test_no_example_of_the_held_call_stays_from_before_the_loop(proxy):
    opening = iter([QUERY, ("describe", "{}")])
    proxy.model.script = strict(
        lambda asked: Say("Stuck.") if held(asked) else Say(calls=[next(opening, QUERY)])
    )
    talker = talker_of(ChatTalker, proxy, tools=("query_db", "describe"))
    talker.result = lambda: "the schema" if "describe" in talker.reply_calls else ERROR
    assert talker.run().text == "Stuck."
    attempt = proxy.model.asked[-1]
    assert laps_in(attempt) == 0 and b"the schema" in attempt.body
