"""Decides what each try of a rescue changes in the request."""

from collections.abc import Sequence
from typing import NamedTuple

from proxy.teams.policy import Rescue

Tools = tuple[str, ...]


class Try(NamedTuple):
    fold: bool  # leave out the loop's laps
    keep_error: bool  # but keep the first lap that met each error
    held: Tools
    model: str | None


def tries(settings: Rescue, holds: Sequence[Tools] = ()) -> list[Try]:
    """The tries that the settings allow, in order. `holds` has the sets of tools to hold in turn.

    One example of the call often pulls a model back into its loop, so the first tries show none and
    offer no way to make it. But the error may say how to mend the call, so the next keeps the error
    and the tools. Another model comes last, as it is likely to cost the most.
    """
    fold = "fold" in settings.steps
    other = [Try(fold, True, (), settings.model)] if settings.model else []
    if not settings.steps:
        return other
    own = [*(Try(fold, False, held, None) for held in holds or [()]), Try(fold, True, (), None)]
    return own[: max(settings.tries - len(other), 0)] + other
