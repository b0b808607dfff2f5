"""Decides whether a stop that a replay made would have been right.

A proxy never learns whether a task succeeded, only that a run was still looping when it ended. So a
stop is right only on that evidence or a person's mark, and every other run is spared.
"""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Literal

from detectors.features.extractor import actions_of
from detectors.judge import Judge
from detectors.notices import STOP_MARKER
from proxy.store.marks import latest_marks
from proxy.store.queries import Conversation
from proxy.store.timeline import LoggedMessage

Outcome = Literal[
    "marked loop", "ended in a loop", "cut short", "in doubt", "ended well", "marked healthy"
]
# The outcomes that speak for a stop, and those that speak against it. "cut short" is in neither: a
# real stop ended that run, so nobody knows how it would have gone on.
RIGHT = ("marked loop", "ended in a loop")
SPARED = ("marked healthy", "ended well", "in doubt")

# A conversation is over once it has been silent for this many times its longest pause, or a day.
_PAUSES = 10
_LONGEST_SILENCE = timedelta(days=1)


class Evidence:
    """What a conversation's record says about stops in it. `judge` finds the loop at its end."""

    def __init__(self, conversation: Conversation, judge: Judge) -> None:
        self._conversation = conversation
        self._judge = judge
        self._marks = latest_marks(conversation)

    def outcome(self, turn: int, at: datetime) -> Outcome:
        """Rates a stop at `turn`, whose request came at `at`."""
        if any(row.mark != "loop" for row in self._marks.values()):
            return "marked healthy"
        if any(turn in self._loop_around(marked) for marked in self._marks):
            return "marked loop"
        outcomes: list[Outcome] = [
            self._what_followed(chain, loop, at)
            for chain, loop in zip(self._conversation.chains, self._final_loops, strict=True)
            if chain[-1].created_at >= at
        ]
        if "ended well" in outcomes:
            return "ended well"
        if any(row.verdict == "stop" for row in self._conversation.requests[-1:]):
            return "cut short"
        stuck = set(outcomes) == {"ended in a loop"} and self._is_over()
        return "ended in a loop" if stuck else "in doubt"

    def _what_followed(self, chain: list[LoggedMessage], loop: int | None, at: datetime) -> Outcome:
        """`loop` is the turn at which the chain's final loop began, if it has one."""
        for each in _replies(chain):
            outside_the_loop = loop is None or each.turn < loop
            if each.created_at >= at and outside_the_loop and _is_answer(each):
                return "ended well"
        return "in doubt" if loop is None else "ended in a loop"

    @cached_property
    def _final_loops(self) -> list[int | None]:
        return [self._final_loop(chain) for chain in self._conversation.chains]

    def _final_loop(self, chain: list[LoggedMessage]) -> int | None:
        """The turn at which a loop began that the chain's last reply carries on with."""
        if not (replies := _replies(chain)):
            return None
        state = self._judge.start()
        for each in chain[: chain.index(replies[-1])]:
            self._judge.advance(state, each.message)
        findings = self._judge.findings(state, replies[-1].message)
        return min((finding.since for finding in findings), default=None)

    def _loop_around(self, turn: int) -> range:
        """The turns of the recorded loop that holds a marked turn, or else that turn alone."""
        rows = (*self._conversation.findings, *self._conversation.actions)
        around = [row for row in rows if row.since_turn <= turn <= row.turn]
        first = min((row.since_turn for row in around), default=turn)
        return range(first, max((row.turn for row in around), default=turn) + 1)

    def _is_over(self) -> bool:
        times = [row.created_at for row in self._conversation.requests]
        pause = max((later - earlier for earlier, later in pairwise(times)), default=timedelta.max)
        silence: timedelta = datetime.now(UTC) - self._conversation.summary.last_seen_at
        return silence > _LONGEST_SILENCE or silence / _PAUSES > pause


def _replies(chain: list[LoggedMessage]) -> list[LoggedMessage]:
    """The model's replies, without any stop of ours that the client sent back."""
    replies = (each for each in chain if each.message.role == "assistant")
    return [each for each in replies if STOP_MARKER not in each.message.text]


def _is_answer(reply: LoggedMessage) -> bool:
    text, calls = actions_of(reply.message)
    return bool(text.strip()) and not calls
