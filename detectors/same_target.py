"""One file edited again and again while its check keeps failing, or edited back and forth."""

from detectors.loops import Loop, named
from detectors.settings import SameTarget
from detectors.turns import History, Turn

ADVICE = (
    "The edits aren't reaching the cause. Before the next one, find out why it fails: "
    "read the code involved, or print the values."
)


def detect(history: History, settings: SameTarget) -> Loop | None:
    check = history[-1].subject
    if check is None or not check.error:
        return None
    turns: list[Turn] = []
    edits = 0
    edited = None
    tool = None
    for turn in reversed(history[-settings.window :]):
        if any(step.error == check.error for step in turn.steps):
            turns.insert(0, turn)
            if edited or len(turns) == 1:
                edits += 1
            edited = None
        elif any(step.call == check.call for step in turn.steps):
            break
        for step in turn.steps:
            if step.edits and not step.error:
                edited = step
                tool = tool or step.tool
    if edits < 2:
        return None
    return Loop(
        turns=turns,
        count=edits,
        tool=tool,
        fingerprint=check.error,
        reason=f"After each of {edits} edits, {named(check.tool)} failed in the same way.",
        advice=ADVICE,
        failing=True,
    )
