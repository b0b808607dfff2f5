"""Chooses the laps of a loop that a rescue leaves out of the request."""

from collections.abc import Callable, Collection, Hashable
from itertools import dropwhile
from typing import NamedTuple

from detectors.findings import Finding
from detectors.turns import History, Step, Turn

# A longer error, such as a report of failing tests, is likely to hold what the agent needs.
_SHORT_ERROR_LINES = 5


class Laps(NamedTuple):
    calls: int  # how many of them called the looping tool
    left_out: tuple[int, ...]  # the numbers of the turns to leave out
    failing: bool  # every call to that tool failed, and not because a person refused it


def laps_of(
    finding: Finding,
    history: History,
    *,
    keep_error: bool,
    also: Collection[Turn],
    folded: Collection[int],
) -> Laps:
    """Keeps one copy of each result, except that of a short error unless `keep_error` is set.

    The turns of `also` are left out with the laps. Those of `folded` are out already.
    """
    outcomes = {
        each for turn in history if turn.number in finding.turns for each in _outcomes(turn)
    }

    def is_lap(turn: Turn) -> bool:
        return bool(turn.steps) and _outcomes(turn) <= outcomes

    # A finding may leave out the loop's first laps, since their results were still news.
    turns = with_lead_in(finding, history, is_lap)
    laps = [turn for turn in turns if is_lap(turn) and turn.number not in folded]
    also = [turn for turn in also if turn.number not in folded]
    shown: set[Hashable] = set()
    left_out = {turn.number for turn in also}
    # In a cycle the last lap shows how things stand. Otherwise the first is kept, which leaves more
    # of the prompt cache, and of any signed thinking, valid.
    for turn in reversed(laps) if len(outcomes) > 1 else laps:
        if _outcomes(turn) <= shown or (_only_short_errors(turn) and not keep_error):
            left_out.add(turn.number)
        else:
            shown |= _outcomes(turn)
    counted = {turn.number: turn for turn in (*laps, *also)}.values()
    steps = [[step for step in turn.steps if step.tool == finding.tool] for turn in counted]
    failing = all(step.error and not step.refused for each in steps for step in each)
    return Laps(sum(map(bool, steps)), tuple(sorted(left_out)), failing)


def failed_laps(finding: Finding, history: History) -> list[Turn]:
    """Every turn in which the loop's calls failed as they do in it, also before it began."""
    looping = {(step.call, step.error) for step in steps_of(finding, history)}
    return [
        turn
        for turn in filter(only_failed, history)
        if all((step.call, step.error) in looping for step in turn.steps)
    ]


def with_lead_in(finding: Finding, history: History, leads_in: Callable[[Turn], bool]) -> History:
    """The turns since the loop began, and the unbroken run before them that passes `leads_in`."""
    earlier = [turn for turn in history if turn.number < finding.since]
    return history[len(list(dropwhile(leads_in, reversed(earlier)))) :]


def steps_of(finding: Finding, history: History) -> list[Step]:
    return [step for turn in history if turn.number in finding.turns for step in turn.steps]


def only_failed(turn: Turn) -> bool:
    """Whether a turn changed nothing and told the agent no more than that its calls failed."""
    may_have_edited = any(step.edits and not step.rejected for step in turn.steps)
    return bool(turn.steps) and _only_short_errors(turn) and not may_have_edited


def _outcomes(turn: Turn) -> set[Hashable]:
    return {step.error or (step.call, step.result) for step in turn.steps}


def _only_short_errors(turn: Turn) -> bool:
    """A person's refusal doesn't count: a model that never saw it would look for a way round."""
    return all(s.error and s.lines <= _SHORT_ERROR_LINES and not s.refused for s in turn.steps)
