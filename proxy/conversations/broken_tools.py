"""Chooses the tools that a rescue holds, when more than the looping one has failed.

A model whose first choice is broken may turn to the right tool, but fill its arguments with the
errors that it has seen. Holding that tool would leave it only useless ones.
"""

from collections.abc import Collection
from itertools import dropwhile

from detectors.findings import Finding
from detectors.turns import History, Turn
from proxy.conversations.laps import only_failed, steps_of, with_lead_in


def tools_to_hold(finding: Finding, history: History) -> tuple[str, ...]:
    """The first try holds the first of these, and the second all of them."""
    looping, loop = finding.tool or "", steps_of(finding, history)
    if any(step.refused for step in loop):  # Holding the tool would ask for a way round a person.
        return ()
    steps = [step for turn in _failures(finding, history) for step in turn.steps]
    failed = list(dict.fromkeys(step.tool for step in steps))
    # An error that quotes the arguments, or an edit that didn't apply, blames only that one call.
    misused = {step.tool for step in steps if step.quotes_call or step.rejected}
    broken = [tool for tool in failed if tool not in misused]
    if not any(step.error for step in loop):  # The repeated success may stand in for a broken tool.
        return looping, *broken
    if looping not in failed or not broken:  # The error may yet say how to mend the call.
        return (looping,)
    # The model would go back to the tool that it chose first.
    return tuple(dict.fromkeys([looping, *broken] if failed[0] == looping else broken))


def failures_to_hide(finding: Finding, history: History, held: Collection[str]) -> list[int]:
    """The failures from a held tool's first one on, whose calls or errors the model would copy."""
    failures = _failures(finding, history)
    hidden = dropwhile(lambda turn: all(step.tool not in held for step in turn.steps), failures)
    return [turn.number for turn in hidden]


def _failures(finding: Finding, history: History) -> list[Turn]:
    """The failed turns in the loop or just before it, whose tools have never worked."""
    looping = {step.call for step in steps_of(finding, history)}
    worked = {step.tool for turn in history for step in turn.steps if not step.error}

    def leads_in(turn: Turn) -> bool:
        return only_failed(turn) or any(step.call in looping for step in turn.steps)

    failed = filter(only_failed, with_lead_in(finding, history, leads_in))
    return [turn for turn in failed if worked.isdisjoint(step.tool for step in turn.steps)]
