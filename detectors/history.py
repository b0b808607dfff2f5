"""Sets a turn against the ones before it: has this happened already, and is any of it news?"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from detectors.hashing import mixed
from detectors.settings import Settings
from detectors.similar import state_of
from detectors.tools import ToolSettings
from detectors.turns import Step, Turn

_MOST_STEPS = 8  # of one turn that are kept apart; the last stands for any more
_NEWSWORTHY_WORDS = 8


def placed(
    turn: Turn, past: Sequence[Turn], settings: Settings, tool: Callable[[str], ToolSettings]
) -> Turn:
    quiet = past[-1].quiet + 1 if past else 0
    if not turn.steps:
        same = (
            t for t in reversed(past) if not t.steps and (t.said, t.prod) == (turn.said, turn.prod)
        )
        times = next((earlier.times + 1 for earlier in same), 1)
        news = times == 1 and turn.new_words >= _NEWSWORTHY_WORDS
        return replace(turn, times=times, quiet=0 if news else quiet)
    steps = [
        _placed_step(step, past, settings, state_of(step, past, tool(step.tool).detectors.similar))
        for step in _distinct(turn.steps)
    ]
    # A longer sleep is no news, but an exempt call may always be.
    acts = [step for step in steps if not step.pauses] or steps
    times = 1 if any(step.exempt for step in acts) else min(step.times for step in acts)
    news = times == 1 and not all(step.pauses for step in acts)
    return replace(turn, steps=tuple(steps), times=times, quiet=0 if news else quiet)


def thinned(turn: Turn) -> Turn:
    """Without what only the comparison of recent turns needs."""
    steps = tuple(
        replace(step, words=b"", arguments=b"", vector=b"", wording=0, specifics=0)
        for step in turn.steps
    )
    return replace(turn, steps=steps, phrases=b"", vector=b"")


def _placed_step(step: Step, past: Sequence[Turn], settings: Settings, state: int) -> Step:
    call, result = step.call, step.result
    for turn in reversed(past):
        for earlier in turn.steps:
            if earlier.call == call and earlier.result == result:
                moved = abs(step.clock - earlier.clock) if step.clock and earlier.clock else 0
                waits = step.waits or moved >= settings.patience.schedule_seconds
                return replace(step, state=state, times=earlier.times + 1, waits=waits)
    return replace(step, state=state)


def _distinct(steps: tuple[Step, ...]) -> Sequence[Step]:
    """A batch's steps, each once, in an order that doesn't depend on the model's."""
    if len(steps) == 1:
        return steps
    judged = [
        step for step in steps if not step.exempt or step.broken_rules or step.edits or step.waits
    ]
    unique = {(step.call, step.result): step for step in reversed(judged or steps)}
    ordered = [unique[key] for key in sorted(unique)]
    if len(ordered) <= _MOST_STEPS:
        return ordered
    ordered.sort(key=lambda step: not step.broken_rules)
    kept, rest = ordered[: _MOST_STEPS - 1], ordered[_MOST_STEPS - 1 :]
    together = replace(
        rest[0],
        call=mixed(*(step.call for step in rest)),
        wording=mixed(*(step.wording for step in rest)),
        result=mixed(*(step.result for step in rest)) if all(s.result for s in rest) else 0,
        error=rest[0].error if all(step.error == rest[0].error for step in rest) else 0,
        edits=any(step.edits for step in rest),
        waits=any(step.waits for step in rest),
        new_lines=sum(step.new_lines for step in rest),
    )
    return [*kept, together]
