"""Chooses the laps of a loop that a rescue leaves out of the request."""

from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from detectors.findings import Finding
from detectors.turns import Step, Turn

# A longer error, such as a report of failing tests, is likely to hold what the agent needs.
_SHORT_ERROR_LINES = 5


class Laps(NamedTuple):
    calls: int  # how many of them called the looping tool
    left_out: tuple[int, ...]  # the numbers of the turns to leave out
    failing: bool  # every call to that tool failed
    other_tools: tuple[str, ...]  # those whose failed calls are left out with the laps


def laps_of(
    finding: Finding, history: Sequence[Turn], *, keep_error: bool, also: Sequence[Turn] = ()
) -> Laps:
    """Keeps one copy of each result, except that of a short error unless `keep_error` is set.

    The turns of `also` are left out with the laps.
    """
    outcomes = {
        each for turn in history if turn.number in finding.turns for each in _outcomes(turn)
    }

    def is_lap(turn: Turn) -> bool:
        return bool(turn.steps) and _outcomes(turn) <= outcomes

    # A finding may leave out the loop's first laps, since their results were still news.
    laps = list(filter(is_lap, _with_lead_in(finding, history, is_lap)))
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
    failing = all(step.error for each in steps for step in each)
    others = {step.tool for turn in also for step in turn.steps} - {finding.tool}
    return Laps(sum(map(bool, steps)), tuple(sorted(left_out)), failing, tuple(sorted(others)))


def tools_to_hold(finding: Finding, history: Sequence[Turn]) -> tuple[str, ...]:
    """The looping tool and the broken ones around it, with the likeliest culprit first."""
    broken = _broken_tools(finding, history)
    # The model began with the first. A later one may be right, with arguments spoiled by errors.
    if finding.tool in broken:
        return broken
    # If a tool that has worked now fails, its error is worth more than holding others.
    fails = any(step.error for step in _steps_of(finding, history))
    return (finding.tool or "", *(() if fails else broken))


def failed_laps(finding: Finding, history: Sequence[Turn], held: Collection[str]) -> list[Turn]:
    """The failed turns that would invite a call to a held tool, or spoil the next arguments."""
    looping = {(step.call, step.error) for step in _steps_of(finding, history)}
    broken = _broken_tools(finding, history)
    tools = [tool for tool in broken if tool in held or finding.tool in broken]
    return [
        turn
        for turn in filter(_only_failed, history)
        if all((step.call, step.error) in looping or step.tool in tools for step in turn.steps)
    ]


def _broken_tools(finding: Finding, history: Sequence[Turn]) -> tuple[str, ...]:
    """The tools that failed in the loop or just before it and never worked, in that order."""
    looping = {step.call for step in _steps_of(finding, history)}

    def leads_in(turn: Turn) -> bool:
        return _only_failed(turn) or any(step.call in looping for step in turn.steps)

    failures = filter(_only_failed, _with_lead_in(finding, history, leads_in))
    tools = dict.fromkeys(step.tool for turn in failures for step in turn.steps)
    worked = {step.tool for turn in history for step in turn.steps if not step.error}
    return tuple(tool for tool in tools if tool not in worked)


def _with_lead_in(
    finding: Finding, history: Sequence[Turn], leads_in: Callable[[Turn], bool]
) -> Sequence[Turn]:
    """The turns since the loop began, and the unbroken run before them that passes `leads_in`."""
    earlier = [turn for turn in history if turn.number < finding.since]
    return history[len(list(dropwhile(leads_in, reversed(earlier)))) :]


def _steps_of(finding: Finding, history: Sequence[Turn]) -> list[Step]:
    return [step for turn in history if turn.number in finding.turns for step in turn.steps]


def _only_failed(turn: Turn) -> bool:
    may_have_edited = any(step.edits and not step.rejected for step in turn.steps)
    return bool(turn.steps) and _only_short_errors(turn) and not may_have_edited


def _outcomes(turn: Turn) -> set[Hashable]:
    return {step.error or (step.call, step.result) for step in turn.steps}


def _only_short_errors(turn: Turn) -> bool:
    return all(step.error and step.lines <= _SHORT_ERROR_LINES for step in turn.steps)
