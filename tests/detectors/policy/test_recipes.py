"""Each file in docs/recipes, on the example of the tool that it reproduces."""

import uuid
from functools import cache
from pathlib import Path

import pytest

from detectors import Guard, analyze
from proxy.cli.policy import chosen_policy
from tests.harness.agent import Agent
from tests.harness.wire import Say

RECIPES = Path(__file__).parents[3] / "docs" / "recipes"


@cache
def recipe(name):
    return chosen_policy(None, str(RECIPES / f"{name}.yaml"))


def detectors(analysis):
    return {finding.detector for finding in analysis.findings}


def calls(tools):
    """One step for each letter, with a result that is always new."""
    return [(tool, {"q": "x"}, f"result {n}") for n, tool in enumerate(tools)]


@pytest.mark.parametrize("path", sorted(RECIPES.iterdir()), ids=lambda path: path.stem)
def test_a_recipe_is_documented_and_passes_plain_work(path):
    assert f"(recipes/{path.name})" in (RECIPES.parent / "recipes.md").read_text()
    assert not analyze(calls("abcdefgh"), recipe(path.stem)).looping


@pytest.mark.parametrize(
    ("name", "enabled"),
    [
        ("loopstop", {"repeat", "cycle", "no_progress"}),
        ("loopguard", {"cycle"}),
        ("anti-loop-guard", {"repeat", "similar", "cycle", "degenerate_output"}),
        ("deepeval", {"similar", "stagnation"}),
        ("crush", {"repeat", "cycle"}),
    ],
)
def test_a_recipe_switches_every_other_detector_off(name, enabled):
    sections = recipe(name).detectors.model_dump()
    assert {detector for detector, own in sections.items() if own.get("enabled")} == enabled


@pytest.mark.parametrize("name", ["crush", "deepeval", "loopguard", "loopstop"])
def test_fixed_counts_hold_late_in_a_conversation(name):
    def verdicts(before):
        guard = Guard(recipe(name))
        for number in range(before):
            guard.record(f"tool_{number}")
        return [guard.record("search", {"q": "x"}, "nothing").verdict for _ in range(8)]

    assert "nudge" in verdicts(0)
    assert verdicts(0) == verdicts(30) == verdicts(210)


class TestLoopstop:
    def test_four_identical_calls_and_results_give_the_first_and_third_finding(self):
        analysis = analyze([("search", {"q": "x"}, "nothing")] * 4, recipe("loopstop"))
        assert detectors(analysis) == {"repeat", "no_progress"}

    @pytest.mark.parametrize(
        ("tools", "found"),
        [
            ("aa", set()),
            ("aaa", {"repeat"}),
            ("aba", set()),
            ("abab", {"cycle"}),
            ("abcdefgh" * 2, {"cycle"}),
            ("abcdefghi" * 2, set()),
        ],
    )
    def test_calls_count_whatever_they_return(self, tools, found):
        assert detectors(analyze(calls(tools), recipe("loopstop"))) == found

    def test_the_same_call_and_result_three_times_between_other_work(self):
        steps = [step for other in calls("abc") for step in (("status", {}, "ok"), other)]
        assert not analyze(steps[:4], recipe("loopstop")).looping
        assert detectors(analyze(steps, recipe("loopstop"))) == {"no_progress"}


class TestLoopGuard:
    QUERY = ("query_user", '{"sql": "select * from users where id=42"}')
    WAIT = ("wait_database", '{"seconds": 5}')
    CAP = 15

    @staticmethod
    def locked_database(tool):
        return "Error: transaction lock (1205)" if tool == "query_user" else "Done waiting."

    def test_query_and_wait_is_caught_at_step_6_before_it_runs(self):
        guard = Guard(recipe("loopguard"))
        caught = []
        for tool, arguments in [self.QUERY, self.WAIT] * 3:
            caught.append(guard.check(tool, arguments).looping)
            guard.record(tool, arguments, self.locked_database(tool))
        assert caught == [False] * 5 + [True]

    @pytest.mark.slow
    def test_an_agent_that_heeds_the_nudge_ends_at_step_7_instead_of_its_cap(self, serve, model):
        def script(asked):
            steps = sum(message["role"] == "tool" for message in asked.json["messages"])
            if asked.nudges:
                return Say("The database is locked. Its connections need a reset.")
            return Say(calls=[(self.QUERY, self.WAIT)[steps % 2]])

        model.script = script
        policy = (RECIPES / "loopguard.yaml").read_text()
        server = serve(config={"teams/guarded.yaml": policy, "teams/bare.yaml": "mode: off"})

        def steps_taken(team):
            agent = Agent(server.openai(team=team), tool=lambda c: self.locked_database(c.name))
            agent.run(most=self.CAP)
            return len(agent.steps)

        assert (steps_taken("guarded"), steps_taken("bare")) == (7, self.CAP)

    def test_reworded_calls_are_one_state(self):
        queries = ["chicago weather forecast", "weather forecast in Chicago", "Chicago weather"]
        steps = [("search", {"q": f"{query} tomorrow morning"}) for query in queries]
        assert detectors(analyze(steps, recipe("loopguard"))) == {"cycle"}

    def test_a_cycle_of_six_states_is_too_long(self):
        assert analyze(calls("abcde" * 3), recipe("loopguard")).looping
        assert not analyze(calls("abcdef" * 3), recipe("loopguard")).looping


class TestAntiLoopGuard:
    @staticmethod
    def read():
        return "Read", {"file_path": f"/tmp/{uuid.uuid4()}/output.json"}

    def test_two_paths_that_differ_in_a_uuid_are_one_fingerprint(self):
        def fingerprints(guard):
            guard.record(*self.read())
            guard.record(*self.read())
            return {step["fingerprint"] for step in guard.to_dict()["history"]}

        assert len(fingerprints(Guard(recipe("anti-loop-guard")))) == 1
        assert len(fingerprints(Guard())) == 2

    @pytest.mark.parametrize(("before", "warn", "block"), [(0, 8, 12), (60, 5, 8), (200, 4, 6)])
    def test_thresholds_tighten_as_the_conversation_grows(self, before, warn, block):
        guard = Guard(recipe("anti-loop-guard"))
        for number in range(before):
            guard.record(f"tool_{number}")
        verdicts = [guard.record(*self.read()).verdict for _ in range(block)]
        assert verdicts == ["pass"] * (warn - 1) + ["nudge"] * (block - warn) + ["stop"]

    def test_similar_calls_only_warn(self):
        words = "how to configure reverse proxy timeout nginx upstream keepalive docker compose"
        steps = [
            ("search", {"q": f"{words} {extra}"}) for extra in words.split() + words.split()[:2]
        ]
        analysis = analyze(steps, recipe("anti-loop-guard"))
        assert (analysis.verdict, detectors(analysis)) == ("nudge", {"similar"})

    def test_a_cycle_stops(self):
        assert analyze(calls("abc" * 3), recipe("anti-loop-guard")).first_stop == 8


class TestDeepEval:
    @staticmethod
    def searches(differing):
        """Three calls of ten arguments."""
        return [
            ("search", {f"k{i}": f"try{n}" if i < differing else f"v{i}" for i in range(10)}, n)
            for n in range(3)
        ]

    def test_three_calls_with_nine_of_ten_arguments_equal(self):
        analysis = analyze(self.searches(differing=1), recipe("deepeval"))
        assert 0 < analysis.score < 1
        assert "`search`" in analysis.reason
        assert [finding.turns for finding in analysis.findings] == [(0, 1, 2)]

    def test_eight_of_ten_is_clean(self):
        assert analyze(self.searches(differing=2), recipe("deepeval")).score == 1

    def test_the_same_reasoning_again(self):
        thought = "The report needs quarterly revenue figures, so I will look for them elsewhere."
        steps = [{"thought": thought, "tool": tool} for tool in "abc"]
        assert detectors(analyze(steps, recipe("deepeval"))) == {"stagnation"}

    def test_five_steps_of_planning_only(self):
        plans = [
            "List sources.",
            "Rank them.",
            "Draft an outline.",
            "Weigh risks.",
            "Pick a title.",
        ]
        steps = [{"thought": plan} for plan in plans]
        assert not analyze(steps[:4], recipe("deepeval")).looping
        assert analyze(steps, recipe("deepeval")).findings[0].turns == (0, 1, 2, 3, 4)


class TestCrush:
    SAME = ("view", {"file_path": "main.go"}, "package main")

    def test_a_nudge_at_three_and_a_stop_at_six_in_ten_steps(self):
        others = calls("abcd")
        steps = [self.SAME, others[0], self.SAME, others[1], self.SAME, self.SAME, *others[2:]]
        analysis = analyze([*steps, self.SAME, self.SAME], recipe("crush"))
        assert (analysis.first_nudge, analysis.first_stop) == (5, 9)

    def test_six_spread_over_more_than_ten_steps_are_not_stopped(self):
        others = calls("abcdefghijkl")
        steps = [step for n in range(6) for step in (self.SAME, *others[2 * n : 2 * n + 2])]
        assert analyze(steps, recipe("crush")).verdict == "nudge"

    @pytest.mark.parametrize(("period", "found"), [(2, {"cycle"}), (3, {"cycle"}), (4, set())])
    def test_cycles_over_tool_and_target(self, period, found):
        steps = [
            (tool, {"file_path": "main.go", "offset": lap}, f"{tool} {lap}")
            for lap in range(3)
            for tool in ("view", "edit", "lint", "format")[:period]
        ]
        assert detectors(analyze(steps, recipe("crush"))) == found
