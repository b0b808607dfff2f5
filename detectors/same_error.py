"""One failure under drifting arguments or sibling tools."""

from detectors.hashing import overlap
from detectors.loops import Loop, since, waiting
from detectors.names import named
from detectors.settings import SameError
from detectors.turns import History, Step, Turn

ADVICE = (
    "Changing the arguments isn't changing the outcome. Read the error and remove its cause, "
    "or try another way."
)
EMPTY_ADVICE = "Check that you are looking in the right place, and that there is more to find."


def detect(history: History, settings: SameError) -> Loop | None:
    last = history[-1].subject
    if last is None or not last.setback:
        return None
    turns: list[Turn] = []
    failures: list[Step] = []
    in_a_row = 0
    for position, turn in enumerate(reversed(history[-settings.window :])):
        alike = [step for step in turn.steps if step.setback == last.setback]
        if settings.patient and _gets_somewhere(turn, last):
            break
        if alike:
            turns.insert(0, turn)
            failures += alike
        exact = all(step.error == last.error or step.pauses for step in turn.steps)
        in_a_row += in_a_row == position and bool(turn.quiet or (exact and turn.steps))
    if len(turns) < 2 or len({step.call for step in failures}) < 2:
        return None
    # "Not found" is a valid answer, and so is an error that names each new number it was given.
    doubtful = last.blank or any(step.error != last.error for step in failures)
    unbroken = in_a_row >= min(history[-1].number - turns[0].number + 1, settings.stop_at or 0)
    outcome = "found nothing" if last.blank else "met the same error"
    return Loop(
        turns=turns,
        count=len(turns),
        tool=last.tool,
        fingerprint=last.setback,
        reason=f"{len(turns)} attempts, the last with {named(last.tool)}, {outcome}.",
        advice=EMPTY_ADVICE if last.blank else ADVICE,
        failing=True,
        waiting=doubtful or waiting(since(turns[0], history)),
        stoppable=not settings.patient or (unbroken and not doubtful and not last.changes),
    )


def _gets_somewhere(turn: Turn, failure: Step) -> bool:
    """Something was changed, or calls like the failing one succeed: a batch with some misses."""
    return any(
        step.changes or failure.blank or _same_kind(step, failure)
        for step in turn.steps
        if not step.setback and not step.pauses and step.times == 1
    )


def _same_kind(step: Step, other: Step) -> bool:
    few_words = len(step.words) // 4 <= 3  # an id or a name, so the tool says what kind it is
    return step.tool == other.tool and (few_words or overlap(step.words, other.words) >= 0.5)
