import pytest
from aiohttp import web

from detectors.notices import NUDGE_MARKER
from tests.harness.agent import ERROR, QUERY, Agent, heeding, stubborn
from tests.harness.wire import Say

CONFIG = {
    "default.yaml": "rescue: {steps: []}",
    **{
        f"teams/{placement}.yaml": f"nudge: {{placement: {placement}}}"
        for placement in ("system", "user", "tool_result")
    },
    "teams/limit.yaml": "rules: [{kind: resource_limit, tokens: 1000, action: stop}]",
    "teams/metered.yaml": "usage: {request: true}",
}


def nudge_roles(asked):
    return [m["role"] for m in asked.json["messages"] if NUDGE_MARKER in str(m["content"])]


def rejecting(*roles, otherwise=heeding):
    def script(asked):
        if set(roles) & set(nudge_roles(asked)):
            return web.json_response({"error": {"message": "Unexpected role"}}, status=400)
        return otherwise(asked)

    return script


@pytest.mark.parametrize(
    ("team", "model", "role"),
    [
        (None, "gpt-4o", "system"),
        (None, "openai/gpt-oss-120b", "user"),
        (None, "HuggingFaceTB/SmolLM2-1.7B-Instruct", "user"),
        (None, "HuggingFaceTB/SmolLM3-3B", "user"),
        (None, "Qwen/Qwen3.5-27B", "tool"),
        (None, "mistral-large-latest", "tool"),
        ("system", "mistral-large-latest", "system"),
        ("user", "gpt-4o", "user"),
        ("tool_result", "gpt-4o", "tool"),
    ],
)
def test_a_nudge_goes_where_the_policy_and_the_model_want_it(proxy, team, model, role):
    proxy.model.script = heeding
    Agent(proxy.openai(team=team), model=model).run()
    assert nudge_roles(proxy.model.asked[-1]) == [role]
    assert proxy.model.asked[-1].body.count(ERROR.encode()) == len(proxy.model.asked) - 1


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("rejected", "role"), [(["system"], "user"), (["system", "user"], "tool")])
def test_a_model_that_rejects_a_placement_gets_the_next(proxy, rejected, role, stream):
    proxy.model.script = rejecting(*rejected, otherwise=stubborn)
    agent = Agent(proxy.openai(), model=f"picky-{role}-{stream}", stream=stream)
    assert agent.run().finish_reason == "loop_detected"
    assert nudge_roles(proxy.model.asked[-1]) == [role, role]
    # One call shows that the nudge is at fault. The second nudge goes straight to what worked.
    assert len(proxy.model.asked) == len(agent.steps) + len(rejected) + 1


def test_an_answer_that_is_discarded_counts_towards_cost_and_limits(proxy):
    def dear_without_the_nudge(asked):
        after_rejection = any(each.nudges for each in proxy.model.asked) and not asked.nudges
        return Say(calls=[QUERY], usage=(2000, 5) if after_rejection else (10, 5))

    proxy.model.script = rejecting("system", otherwise=dear_without_the_nudge)
    agent = Agent(proxy.openai(team="limit"), model="gpt-4o-mini")
    stop = agent.run()
    assert agent.actions[-2:] == ["nudge", "stop"] and "1,000 tokens" in stop.message.content
    sql = "SELECT * FROM requests WHERE conversation_id = :id ORDER BY created_at"
    *_, before, nudged, _ = proxy.rows(sql, len(agent.steps), id=stop.conversation)
    assert nudged["input_tokens"] == 2010 and nudged["cost"] > 10 * before["cost"]


def test_a_warning_that_the_upstream_will_not_take_counts_as_given(proxy):
    proxy.model.script = rejecting("system", "user", "tool", otherwise=stubborn)
    agent = Agent(proxy.openai(), model="takes-nothing")
    assert agent.run().finish_reason == "loop_detected"
    assert set(agent.actions) == {"pass", "stop"}


def test_a_nudge_that_a_later_model_rejects_is_moved(proxy):
    proxy.model.script = heeding
    agent = Agent(proxy.openai(), model="replaced-behind-its-name")
    agent.run()
    agent.say("What now?")
    proxy.model.script = rejecting("system", otherwise=lambda asked: Say("Wait a bit."))
    assert agent.step().message.content == "Wait a bit."
    proxy.model.asked.clear()
    agent.say("And now?")
    agent.step()
    assert [nudge_roles(asked) for asked in proxy.model.asked] == [["user"]]


def test_a_policy_can_ask_for_usage_without_the_client_seeing_it(proxy):
    proxy.model.script = lambda asked: Say("Hello", usage=(70, 7))
    step = Agent(proxy.openai(team="metered"), stream=True).step()
    assert step.completion.usage is None
    sql = "SELECT input_tokens, cost FROM requests WHERE conversation_id = :id"
    (row,) = proxy.rows(sql, 1, id=step.conversation)
    assert row["input_tokens"] == 70 and row["cost"] > 0


def test_unknown_usage_is_null(proxy):
    proxy.model.script = lambda asked: Say("Hello")
    step = Agent(proxy.openai(), stream=True).step()
    sql = "SELECT input_tokens, cost FROM requests WHERE conversation_id = :id"
    assert proxy.rows(sql, 1, id=step.conversation) == [{"input_tokens": None, "cost": None}]


def test_after_a_change_of_model_every_nudge_goes_where_the_new_one_takes_it(proxy):
    proxy.model.script = stubborn
    agent = Agent(proxy.openai())
    while agent.step().action == "pass":
        pass
    agent.options["model"] = "gemini-2.5-pro"
    agent.run()
    assert nudge_roles(proxy.model.asked[-1]) == ["user", "user"]


def test_a_retry_on_another_model_does_not_move_a_delivered_nudge(proxy):
    proxy.model.script = stubborn
    agent = Agent(proxy.openai())
    while agent.ask().action == "pass":
        agent.step()
    agent.ask(model="gemini-2.5-pro"), agent.ask()
    assert [nudge_roles(asked) for asked in proxy.model.asked[-3:]] == [
        ["system"],
        ["user"],
        ["system"],
    ]
