"""One failure under drifting arguments or sibling tools."""

from detectors.loops import Loop, named, waiting
from detectors.settings import SameError
from detectors.turns import History, Turn

ADVICE = (
    "Changing the arguments isn't changing the outcome. Read the error and remove its cause, "
    "or try another way."
)


def detect(history: History, settings: SameError) -> Loop | None:
    step = history[-1].subject
    if step is None or not step.error:
        return None
    recent = history[-settings.window :]
    turns: list[Turn] = []
    unbroken = True
    for turn in reversed(recent):
        if any(other.error == step.error for other in turn.steps):
            turns.insert(0, turn)
        if not settings.patient or turn.quiet:
            continue
        if any(other.changes and not other.error for other in turn.steps):
            break
        if any(other.error != step.error and not other.pauses for other in turn.steps):
            if step.blank or any(
                other.state == step.state and not other.error for other in turn.steps
            ):
                break  # some such calls succeed: this is a batch with a few misses
            unbroken = unbroken and len(turns) >= (settings.stop_at or 0)
    failures = [other for turn in turns for other in turn.steps if other.error == step.error]
    if len(turns) < 2 or len({other.call for other in failures}) < 2:
        return None
    return Loop(
        turns=turns,
        count=len(turns),
        tool=step.tool,
        fingerprint=step.error,
        reason=f"{len(turns)} different attempts, the last with {named(step.tool)}, "
        "met the same error.",
        advice=ADVICE,
        failing=not step.blank,
        waiting=step.blank or waiting([turn for turn in recent if turn.number >= turns[0].number]),
        stoppable=unbroken and not step.changes,  # a new attempt each time
    )
