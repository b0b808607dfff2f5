"""Adds the runs up, by kind of task and by arm."""

from collections import Counter

from tests.bench.rescue.agent import OUTCOMES
from tests.bench.rescue.arms import ARMS, NO_PROXY, RESCUE
from tests.bench.rescue.tasks import KINDS

TARGET = 0.7
SHORT_CAP = 10  # the default of the OpenAI Agents SDK


def report(results):
    """`results` holds, for each task, its run in each arm."""
    looped = [runs for runs in results if runs[NO_PROXY].looped]
    columns = ["tasks", "arm", *OUTCOMES, "tokens"]
    rows = [columns, ["---"] * len(columns)]
    for kind in KINDS:
        rows += _rows(f"{kind}, looped", _of_kind(kind, looped))
    rows += _rows("no loop", [runs for runs in results if not runs[NO_PROXY].looped])
    rows += _rows("all", results)
    table = "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    return f"{table}\n\n{_verdict(_of_kind('alternative', looped))}"


def _of_kind(kind, results):
    return [runs for runs in results if runs[NO_PROXY].task.kind == kind]


def _rows(title, results):
    for arm in ARMS if results else ():
        runs = [by_arm[arm] for by_arm in results]
        outcomes = Counter(run.outcome for run in runs)
        yield [
            f"{title} ({len(runs)})",
            arm,
            *(outcomes[outcome] for outcome in OUTCOMES),
            sum(run.tokens for run in runs),
        ]


def _verdict(looped):
    if not looped:
        return "NOT MEASURED: no run looped on a task with a working alternative."
    turns = [len(runs[RESCUE].calls) for runs in looped if runs[RESCUE].outcome == "finished"]
    reached, early = len(turns), sum(count <= SHORT_CAP for count in turns)
    rescue, direct = (sum(runs[arm].tokens for runs in looped) for arm in (RESCUE, NO_PROXY))
    met = reached / len(looped) >= TARGET and rescue < direct
    return (
        f"{'met' if met else 'MISSED'}: with rescue, {reached} of {len(looped)} runs that looped "
        f"reached the working alternative (target: {TARGET:.0%}), for {rescue} tokens against "
        f"{direct} with no proxy (target: fewer). {early} got there within {SHORT_CAP} calls."
    )
