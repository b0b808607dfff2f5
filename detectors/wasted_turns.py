"""Many recent turns wasted, each in its own way: the loop that never repeats itself exactly.

No one of these is a loop, and healthy runs have them all. Only their density tells.
"""

from collections.abc import Sequence

from detectors.loops import Loop, named, same_as
from detectors.settings import WastedTurns
from detectors.turns import History, Step, Turn, signature

ADVICE = (
    "Step back. Say what you know so far and what is in the way, then take a step that is "
    "different in kind."
)

MISSTEP = 1.0  # a rejected edit, an error met before, a third look
SECOND_LOOK = 0.5  # going back to something already read
_LOOKBACK = 64


def waste_of(steps: Sequence[Step], past: Sequence[Turn]) -> float:
    """A batch is as good as its best call."""
    earlier = [step for turn in past[-_LOOKBACK:] for step in turn.steps]
    return min(_waste(step, earlier) for step in steps)


def _waste(step: Step, earlier: list[Step]) -> float:
    if step.waits or step.exempt or not step.result or step.acknowledges:
        return 0
    if step.edits and step.error:
        return MISSTEP if step.times > 1 or _stuck(earlier) else 0
    if step.edits or step.rechecks:
        return 0
    if step.times > 1:
        return MISSTEP if step.error or step.times > 2 else SECOND_LOOK
    if step.error:
        known = any(other.error == step.error and _same_place(step, other) for other in earlier)
        return MISSTEP if known else 0
    reread = step.lines >= 3 and not step.new_lines and step.result == step.text
    return SECOND_LOOK if reread and any(_same_place(step, other) for other in earlier) else 0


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
    turns: list[Turn] = []
    for turn in reversed(history[-settings.window :]):
        if settings.patient and any(step.improves for step in turn.steps):
            break
        if turn.waste:
            turns.insert(0, turn)
    if len({signature(turn, "call") for turn in turns}) < 3:
        return None  # plain repetition has detectors, and thresholds, of its own
    missteps = sum(turn.waste == MISSTEP for turn in turns)
    return Loop(
        turns=turns,
        count=sum(turn.waste for turn in turns),
        stride=SECOND_LOOK,
        tool=last.tool,
        fingerprint=signature(turns[0], "call_and_result"),
        reason=f"{len(turns)} of the last {last.number - turns[0].number + 1} turns went on "
        f"rejected edits, known errors or things already read, last with {named(last.tool)}.",
        advice=ADVICE,
        failing=missteps > 0,
        stoppable=missteps >= 2 or not settings.patient,
        carried_on_by=same_as(last, "call"),
    )
