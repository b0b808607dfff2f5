"""Many recent turns wasted, each in its own way: the loop that never repeats itself exactly.

No one of these is a loop, and healthy runs have them all. Only their density tells, and
each sign of progress among them cancels some.
"""

from collections.abc import Iterable, Sequence

from detectors.loops import Loop, same_as
from detectors.names import named
from detectors.settings import WastedTurns
from detectors.turns import History, Step, Turn, signature

ADVICE = (
    "Step back. Say what you know so far and what is in the way, then take a step that is "
    "different in kind."
)

MISSTEP = 1.0  # a rejected edit, an error met before, a third look
SECOND_LOOK = 0.5  # going back to something already read
_PROGRESS = 1.5
_LOOKBACK = 64


def waste_of(steps: Sequence[Step], past: Sequence[Turn]) -> float:
    """A batch is as good as its best call."""
    return min(_waste(step, past) for step in steps)


def _waste(step: Step, past: Sequence[Turn]) -> float:
    if not past or step.waits or step.exempt or not step.result or step.acknowledges:
        return 0
    earlier = (other for turn in past[-_LOOKBACK:] for other in turn.steps)
    if step.rejected:
        return MISSTEP if step.times > 1 or _stuck(list(earlier)) else 0
    if step.rechecks or (step.edits and (step.times == 1 or not step.error)):
        return 0
    if step.times > 1 and step.error:
        return MISSTEP
    if step.times > 2:  # between new things it may be a routine, like going back to a list
        return MISSTEP if past[-1].quiet > 1 else SECOND_LOOK * bool(past[-1].waste)
    if step.error:
        known = any(other.error == step.error and _same_place(step, other) for other in earlier)
        return MISSTEP if known else 0
    return SECOND_LOOK if _reads_again(step, earlier) else 0


def _reads_again(step: Step, earlier: Iterable[Step]) -> bool:
    """A look at a file is due after each attempt to edit it."""
    fruitless = step.blank or (step.lines >= 3 and not step.informs)
    if step.times == 1 and (step.passes or not (fruitless and (step.looks or step.target))):
        return False
    there = [other for other in earlier if _same_place(step, other)]
    return bool(there) and not there[-1].edits


def _same_place(step: Step, other: Step) -> bool:
    return other.target == step.target if step.target else other.specifics == step.specifics


def _stuck(earlier: list[Step]) -> bool:
    """Whether the last check failed or didn't move. If all is well, a rejected edit is a slip."""
    calls = [step.call for step in earlier]
    for step in reversed(earlier):
        if step.passes:
            return False
        if not (step.edits or step.blank) and (step.error or calls.count(step.call) > 1):
            return bool(step.error) or step.times > 1
    return False


def detect(history: History, settings: WastedTurns) -> Loop | None:
    last = history[-1]
    if not last.waste:
        return None
    turns, count = _densest(history[-settings.window :], settings.patient)
    calls = {signature(turn, "call") for turn in turns}
    errors = {step.error for turn in turns for step in turn.steps}
    one_error = len(errors - {0}) == len(errors) == 1 and turns[0].number > last.number - len(turns)
    if len(calls) < 3 or one_error:
        return None  # plain repetition has detectors, and thresholds, of its own
    missteps = sum(turn.waste == MISSTEP for turn in turns)
    return Loop(
        turns=turns,
        count=count,
        tool=last.tool,
        fingerprint=signature(turns[0], "call_and_result"),
        reason=f"{len(turns)} of the last {last.number - turns[0].number + 1} turns went on "
        f"rejected edits, known errors or things already read, last with {named(last.tool)}.",
        advice=ADVICE,
        failing=missteps > 0,
        stoppable=missteps >= 2 or not settings.patient,
        carried_on_by=same_as(last, "call"),
    )


def _densest(recent: History, patient: bool) -> tuple[list[Turn], float]:
    """The wasted turns since progress last made up for all that went before, and their sum."""
    turns: list[Turn] = []
    count = 0.0
    for turn in recent:
        if turn.waste:
            turns.append(turn)
            count += turn.waste
        elif patient:
            count -= _PROGRESS * any(step.moves for step in turn.steps)
            if count <= 0 or any(step.improves for step in turn.steps):
                turns, count = [], 0
    return turns, count
