"""Many recent turns wasted, each in its own way: the loop that never repeats itself exactly.

No one of these is a loop, and healthy runs have them all. Only their density tells, and
each sign of progress among them cancels some.
"""

from collections.abc import Iterable, Sequence

from detectors.loops import Loop, same_as, since, waiting
from detectors.names import named
from detectors.settings import WastedTurns
from detectors.turns import History, Step, Turn, signature

ADVICE = (
    "Step back. Say what you know so far and what is in the way, then take a step that is "
    "different in kind."
)

MISSTEP = 1.0  # a rejected edit, an error met before, a third look
SECOND_LOOK = 0.5  # going back to something already read
_DEAD_END = 0.5  # a new call that fails or finds nothing, in a dry spell
_FIND = 1.0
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
        retries_once = step.times == 2 and any(map(step.repeats, past[-1].steps))
        return 0 if retries_once else MISSTEP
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


def detect(history: History, settings: WastedTurns) -> list[Loop]:
    if not history[-1].waste and history[-1].times == 1:
        return []
    recent = history[-settings.window :]
    return [loop for loop in (_missteps(recent, settings.patient), _dry_spell(recent)) if loop]


def _missteps(recent: History, patient: bool) -> Loop | None:
    last = recent[-1]
    if not last.waste:
        return None
    turns, count = _densest(recent, patient)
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
        waiting=waiting(recent[-last.quiet - 1 :]),
        stoppable=missteps >= 2 or not patient,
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


def _dry_spell(recent: History) -> Loop | None:
    """Call after call fails or finds nothing, and the agent goes back to one that it has tried.

    Without that return it is a healthy sweep. A retry on the spot is no return, and neither is
    a routine check, which has come round more than once.
    """
    last = recent[-1]
    if last.times != 2 or not _fruitless(last):
        return None
    turns: list[Turn] = []
    count = 0.0
    for turn in recent:
        if any(step.changes or step.improves for step in turn.steps):
            count = 0
        elif _fruitless(turn):
            turns.append(turn)
            count += MISSTEP if turn.times > 1 else _DEAD_END
        elif any(step.informs for step in turn.steps):
            count -= _FIND
        if count <= 0:
            turns, count = [], 0
    calls = [signature(turn, "call") for turn in turns]
    if len(set(calls)) < 3 or calls[-1] not in calls[:-2]:
        return None
    return Loop(
        turns=turns,
        count=count,
        tool=last.tool,
        fingerprint=signature(turns[0], "call_and_result"),
        reason=f"{len(turns)} of the last {last.number - turns[0].number + 1} turns failed or "
        f"found nothing, and the agent has gone back to one such call to {named(last.tool)}.",
        advice=ADVICE,
        failing=True,
        waiting=waiting(since(turns[0], recent)),
        carried_on_by=lambda turn: signature(turn, "call") in calls[:-1],
    )


def _fruitless(turn: Turn) -> bool:
    return bool(turn.steps) and all(
        step.setback and not (step.waits or step.rechecks or step.exempt) for step in turn.steps
    )
