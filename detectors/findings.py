"""What a detector reports."""

from enum import IntEnum

from msgspec import Struct

RULE_PREFIX = "rule:"
CONTEXT_BUDGET = "context_budget"


class Level(IntEnum):
    NUDGE = 1  # past the soft threshold
    WARN = 2  # one step from a stop
    STOP = 3  # at the hard threshold


class Finding(Struct, frozen=True, kw_only=True):
    """Its texts go into nudges and the ledger, so they quote no argument and no result."""

    detector: str
    level: Level
    tool: str | None
    turns: tuple[int, ...]
    since: int  # the turn where this loop began; it stays put for as long as the loop goes on
    fingerprint: str
    count: int
    reason: str
    advice: str
    unwarned: bool = False  # stops without a warning first
    final: bool = False  # a limit on the whole conversation, which no new message lifts
    by_chance: bool = False  # the same request may well get a better reply next time

    @property
    def stands_alone(self) -> bool:
        """A rule or the context budget: a nudge about a loop doesn't cover it, nor the reverse."""
        return self.detector.startswith(RULE_PREFIX) or self.detector == CONTEXT_BUDGET
