"""Which tools each try of a rescue holds, and which try a model gets after a relapse."""

import json
import re

import pytest

from detectors import analyze
from detectors.notices import STOP_MARKER
from proxy.transcripts import messages_of
from tests.harness.agent import ERROR, QUERY
from tests.harness.strict import strict
from tests.harness.talker import ChatTalker
from tests.harness.wire import Say
from tests.proxy.relay.test_rescue import (
    EXPORT,
    FRUIT,
    folded,
    formats,
    held,
    laps_in,
    offered,
    streamed_or_not,
    talker_of,
)

CONFIG = {
    "default.yaml": "pace: {enabled: false}",
    "teams/shadow.yaml": "mode: shadow",
    "teams/bigger.yaml": "rescue: {model: bigger}",
}
CACHED = ("read_cache", '{"table": "orders"}')
MENDED = (QUERY[0], '{"sql": "SELECT count(*) FROM archive"}')
REWORDED = (QUERY[0], '{"sql": "SELECT 1 FROM orders"}')
USELESS = ("get_menu", '{"day": "today"}')
TOOLS = ("read_cache", "query_db", "read_export", "get_menu")
GONE, MENU = "Error: the cache is gone", "soup\nbread\nsalad\ncake"


def run(proxy, kind, next_call, tools=TOOLS, errors=(), **options):
    """Only `MENDED` and `EXPORT` do the task."""
    calls = []

    def script(asked):
        if b"42 orders" in asked.body:
            return Say("There are 42.")
        calls.append(next_call(asked))
        return Say(calls=calls[-1:])

    proxy.model.script = strict(script)
    talker = talker_of(kind, proxy, tools=tools, **options)
    results = {CACHED: GONE, QUERY: ERROR, USELESS: MENU, MENDED: "42 orders", EXPORT: "42 orders"}
    results.update(errors)
    talker.result = lambda: results.get(calls[-1], "one row\nand another")
    talker.run(most=60)
    assert not any(asked.rejected for asked in proxy.model.asked)
    return talker


def after_the_cache(looping, when_folded):
    def next_call(asked):
        if folded(asked):
            return when_folded(asked)
        return looping if GONE.encode() in asked.body else CACHED

    return next_call


def missing(asked):
    return set(TOOLS) - offered(asked)


@formats
def test_the_tool_that_failed_first_is_held_and_every_failure_is_left_out(proxy, kind):
    assert run(proxy, kind, after_the_cache(QUERY, lambda asked: MENDED)).text == "There are 42."
    *_, withheld, attempt, after = proxy.model.asked
    assert (missing(withheld), missing(attempt)) == (set(), {"read_cache"})
    assert laps_in(attempt) == 0 and GONE.encode() not in attempt.body
    assert laps_in(after) == 0 and GONE.encode() in after.body


@formats
@streamed_or_not
def test_the_second_try_holds_every_tool_that_has_only_failed(proxy, kind, stream):
    next_call = after_the_cache(QUERY, lambda asked: EXPORT if held(asked) else QUERY)
    assert run(proxy, kind, next_call, stream=stream).text == "There are 42."
    assert list(map(missing, proxy.model.asked[-3:-1])) == [
        {"read_cache"},
        {"read_cache", "query_db"},
    ]


def test_if_no_tool_would_be_left_the_second_try_shows_the_errors(proxy):
    talker = run(proxy, ChatTalker, after_the_cache(QUERY, lambda asked: QUERY), TOOLS[:2])
    assert talker.text.startswith(STOP_MARKER)
    second = proxy.model.asked[-1]
    assert (offered(second), laps_in(second)) == (set(TOOLS[:2]), 1)
    assert GONE.encode() in second.body


def test_a_failed_call_to_a_tool_that_is_not_offered_uses_up_no_try(proxy):
    next_call = after_the_cache(QUERY, lambda asked: EXPORT if held(asked) else QUERY)
    assert run(proxy, ChatTalker, next_call, TOOLS[1:]).text == "There are 42."
    assert not folded(proxy.model.asked[-3])


@pytest.mark.parametrize("worked", [CACHED, QUERY])
def test_if_either_tool_has_worked_only_the_looping_one_is_held(proxy, worked):
    opening = iter([(worked[0], json.dumps({"table": "users"})), CACHED])
    run(proxy, ChatTalker, lambda asked: next(opening, QUERY))
    first, second = proxy.model.asked[-2:]
    assert (missing(first), missing(second)) == ({"query_db"}, set())
    assert GONE.encode() in first.body


def test_an_error_that_quotes_its_call_does_not_show_that_the_tool_is_broken(proxy):
    errors = {CACHED: "Error: no table named orders"}
    opening = iter([CACHED])
    run(proxy, ChatTalker, lambda asked: next(opening, QUERY), errors=errors)
    first, second = proxy.model.asked[-2:]
    assert (missing(first), missing(second), laps_in(second)) == ({"query_db"}, set(), 1)
    assert b"no table named" in first.body


def test_nothing_is_held_if_the_looping_tool_is_not_offered(proxy):
    tools = ("read_cache", "read_export")
    run(proxy, ChatTalker, after_the_cache(QUERY, lambda asked: QUERY), tools)
    assert folded(proxy.model.asked[-1])
    assert all(offered(asked) == set(tools) for asked in proxy.model.asked)


@pytest.mark.parametrize("refused", [CACHED, QUERY])
@pytest.mark.parametrize(
    "refusal",
    [
        "Error: The user rejected this with the feedback: leave production alone",
        "Error: the user doesn't want to go on with this.",
        "Error: command declined by the operator",
        "Error: Tool execution was not approved.",
    ],
)
def test_every_request_shows_a_persons_refusal(proxy, refused, refusal):
    opening = iter([refused])
    run(proxy, ChatTalker, lambda asked: next(opening, QUERY), errors={refused: refusal})
    assert folded(proxy.model.asked[-1])
    assert all(refusal.encode() in asked.body for asked in proxy.model.asked[1:])
    if refused == QUERY:
        assert not any(held(a) or b"another way, or say" in a.body for a in proxy.model.asked)


def test_a_failure_from_well_before_the_loop_stays(proxy):
    earlier = (CACHED[0], '{"table": "users"}')
    opening, error = iter([earlier, USELESS, CACHED]), "Error: timed out after 3 of 5 shards"
    run(proxy, ChatTalker, lambda asked: next(opening, QUERY), errors={earlier: error})
    assert missing(proxy.model.asked[-2]) == {"read_cache"}
    assert all(error.encode() in asked.body for asked in proxy.model.asked[1:])


def test_if_neither_hold_works_the_stop_comes_at_the_turn_that_scan_gives(proxy):
    next_call = after_the_cache(QUERY, lambda asked: QUERY)
    talker, looping = (run(proxy, ChatTalker, next_call, team=team) for team in (None, "shadow"))
    assert len(talker.actions) - 1 == analyze(messages_of(looping.history)).first_stop


@formats
def test_a_repeated_success_after_a_failure_has_both_tools_held_on_the_second_try(proxy, kind):
    next_call = after_the_cache(
        USELESS, lambda asked: EXPORT if len(missing(asked)) > 1 else USELESS
    )
    assert run(proxy, kind, next_call).text == "There are 42."
    first, second = proxy.model.asked[-3:-1]
    assert (missing(first), missing(second)) == ({"get_menu"}, {"get_menu", "read_cache"})
    assert [GONE.encode() in asked.body for asked in (first, second)] == [True, False]
    assert [asked.body.count(b"soup") for asked in (first, second)] == [1, 1]


@formats
@pytest.mark.parametrize("tools", [TOOLS, ("query_db",)])
def test_after_a_relapse_the_try_that_shows_the_error_is_made(proxy, kind, tools):
    other = USELESS if len(tools) > 1 else REWORDED

    def next_call(asked):
        if asked.body.count(b"left out here") == 2:
            return MENDED
        is_first_try = folded(asked) and not laps_in(asked) and b"soup" not in asked.body
        return other if is_first_try else QUERY

    talker = run(proxy, kind, next_call, tools, {REWORDED: ERROR})
    assert talker.text == "There are 42."
    second = proxy.model.asked[-2]
    assert (laps_in(second), offered(second)) == (1, set(tools))
    counts = map(int, re.findall(rb"(\d+) failed calls", second.body))
    assert sum(counts) == json.dumps(talker.history).count(ERROR)


def test_a_rescue_that_lasted_is_made_again_in_the_same_way(proxy):
    pages = []

    def next_call(asked):
        if held(asked):
            pages.extend(("read_export", json.dumps({"table": fruit})) for fruit in FRUIT)
        return pages.pop() if pages else QUERY

    errors = {("read_export", json.dumps({"table": f})): f"{f}\nripe {f}\nno {f}" for f in FRUIT}
    talker = run(proxy, ChatTalker, next_call, errors=errors)
    assert list(filter(None, talker.rescues)) == ["fold,hold_tool"] * 2


def test_after_a_relapse_the_other_model_is_asked(proxy):
    def next_call(asked):
        return MENDED if asked.json["model"] == "bigger" else USELESS if held(asked) else QUERY

    talker = run(proxy, ChatTalker, next_call, team="bigger")
    assert list(filter(None, talker.rescues)) == ["fold,hold_tool", "fold,model"]
