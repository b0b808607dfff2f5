"""Invented conversations, model-written and model-labelled, shaped like public bug reports."""

import gzip
import json
from pathlib import Path

import pytest

from proxy.transcripts import messages_of
from tests.detectors.transcripts import report

with gzip.open(Path(__file__).with_name("cases.jsonl.gz")) as lines:
    CASES = [json.loads(line) for line in lines]


def expecting(*kinds):
    cases = [case for case in CASES if case["expect"] in kinds]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


@expecting("pass")
@pytest.mark.parametrize("policy", ["default", "strict"])
def test_healthy_work_is_left_alone(case, policy):
    assert report(messages_of(case["messages"]), policy).verdict == "pass"


@expecting("no-stop")
def test_doubtful_work_is_never_stopped(case):
    assert report(messages_of(case["messages"])).first_stop is None


@expecting("nudge", "stop")
def test_a_loop_is_caught_in_time_and_not_before_it_begins(case):
    found = report(messages_of(case["messages"]))
    first = min(turn for turn in (found.first_nudge, found.first_stop) if turn is not None)
    acted = first if case["expect"] == "nudge" else found.first_stop
    assert case["onset"] <= first
    assert acted <= case["onset"] + max(16, 5 * case["period"])
