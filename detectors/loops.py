"""What a detector sees, and how grave that is under the policy's thresholds."""

import math
from collections.abc import Callable, Sequence

from msgspec import Struct

from detectors.findings import Level
from detectors.settings import Detector, Settings, Signature
from detectors.turns import Turn, proposal_level, signature

_LONGEST_GOAL = 200


class Loop(Struct, frozen=True, kw_only=True):
    turns: Sequence[Turn]  # the evidence, oldest first
    count: float  # what is held against the thresholds
    stride: float = 1  # what one more such turn adds to it
    laps: int = 0  # the count to report, if it isn't the number of turns
    tool: str | None
    fingerprint: int
    reason: str
    advice: str
    failing: bool = False
    waiting: bool = False
    stoppable: bool = True
    # Whether a proposed turn carries the loop on. By default: it only makes the loop's calls.
    carried_on_by: Callable[[Turn], bool] | None = None

    def goes_on_with(self, proposed: Turn) -> bool:
        if self.carried_on_by:
            return self.carried_on_by(proposed)
        if not proposed.steps:
            return any(not turn.steps and turn.said == proposed.said for turn in self.turns)
        calls = {step.call for turn in self.turns for step in turn.steps}
        return all(step.call in calls for step in proposed.steps)


def same_as(turn: Turn, level: Signature) -> Callable[[Turn], bool]:
    level = proposal_level(level)
    return lambda proposed: signature(proposed, level) == signature(turn, level)


def since(first: Turn, history: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in history if turn.number >= first.number]


def failing(turns: Sequence[Turn]) -> bool:
    return any(step.error for turn in turns for step in turn.steps)


def waiting(turns: Sequence[Turn]) -> bool:
    """Whether these turns wait all along or have just begun to, rather than slept once."""
    waits = [turn.asked_again or any(step.waits for step in turn.steps) for turn in turns]
    if not any(waits):
        return False
    lap = len({signature(turn, "call") for turn in turns if not _pauses(turn)}) + 1
    return any(waits[-lap:]) or 2 * lap * sum(waits) >= len(turns) + lap


def _pauses(turn: Turn) -> bool:
    return bool(turn.steps) and all(step.pauses for step in turn.steps)


def level_of(loop: Loop, detector: Detector, settings: Settings, calls: int) -> Level | None:
    nudge_at, stop_at = _thresholds(loop, detector, settings, calls)
    count = loop.count + 1e-9
    if count < nudge_at:
        return None
    if not loop.stoppable or count + loop.stride < stop_at:
        return Level.NUDGE
    return Level.WARN if count < stop_at else Level.STOP


def _thresholds(
    loop: Loop, detector: Detector, settings: Settings, calls: int
) -> tuple[float, float]:
    factor = 1.0
    if detector.adaptive:
        reached = [stage for stage in settings.adaptive if stage.from_calls <= calls]
        factor = max(reached, key=lambda stage: stage.from_calls).factor if reached else 1.0
    if detector.patient and not loop.failing:
        steps = [step for turn in loop.turns for step in turn.steps]
        acknowledged = bool(steps) and all(step.acknowledges for step in steps)
        factor *= settings.patience.acknowledged if acknowledged else settings.patience.success
    nudge_at, stop_at = (_scaled(limit, factor) for limit in (detector.nudge_at, detector.stop_at))
    if not detector.patient:
        return nudge_at, stop_at
    if loop.waiting:
        waits = settings.patience.waiting
        nudge_at, stop_at = max(nudge_at, waits.nudge_at), max(stop_at, waits.stop_at or math.inf)
    if goal := min(loop.turns[-1].goal, _LONGEST_GOAL):
        nudge_at = nudge_at if loop.failing else max(nudge_at, goal + 1)
        stop_at = max(stop_at, goal + 3)
    return nudge_at, stop_at


def _scaled(threshold: int | None, factor: float) -> float:
    return math.inf if threshold is None else max(2, math.ceil(threshold * factor - 1e-9))
