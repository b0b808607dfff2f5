"""Decides whether to pass, nudge or stop, from the findings and the ledger's earlier entries.

A loop first gets advice, then a last warning, and then a stop. A poll is paced on the way, and a
rescue is tried before the stop.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from detectors.findings import CONTEXT_BUDGET, Finding, Level, most_severe_first
from detectors.notices import advice_text, stop_text, warning_text

# `tries` counts a request's attempts at a rescue, and `rescued` is the one that worked. `poll` has
# the time at which a polling agent got its reply.
Kind = Literal["advice", "warning", "stop", "release", "reset", "name", "tries", "rescued", "poll"]
# The last three are stops. `withhold` replaces the model's reply, `short_circuit` answers without
# asking the model, and `refuse` answers with an error.
Rung = Literal["pass", "nudge", "withhold", "short_circuit", "refuse"]

NUDGES = ("advice", "warning")
SPLICED = (*NUDGES, "rescued")  # These change every later request that carries their turn.
STOPS_BEFORE_REFUSAL = 3
# A loop on the same tool that begins within this many turns of a rescue is the same loop.
_RELAPSE_TURNS = 5


class Progress(Protocol):
    """How far a conversation has come."""

    @property
    def turns(self) -> int:
        """The number of assistant messages so far, which is also the number of the next turn."""

    @property
    def position(self) -> int:
        """The number of messages so far."""

    @property
    def news_at(self) -> int:
        """The `position` after the last message that was neither a stop nor a prod."""


class Pardon(Struct, frozen=True):
    """What the release of one stop lets pass. It is stored by field name."""

    fingerprint: str
    turn: int  # The turn that was stopped.
    # The stop was for a loop, which other detectors may report under other fingerprints. A stop
    # for a limit, or for one reply, is not.
    for_loop: bool = True
    # Detectors that the operator has locked against the team that made the release.
    except_detectors: tuple[str, ...] = ()

    @classmethod
    def of(cls, stopped: Finding, turn: int, except_detectors: Sequence[str] = ()) -> "Pardon":
        return cls(stopped.fingerprint, turn, len(stopped.turns) > 1, tuple(except_detectors))

    def covers(self, finding: Finding) -> bool:
        """A loop is covered also when it begins again, but a rule only for that breach."""
        if finding.detector in self.except_detectors:
            return False
        same = finding.fingerprint == self.fingerprint
        if finding.stands_alone:
            return same and finding.since <= self.turn
        # The stopped turn never ran, so a loop that begins with that turn is a new one.
        return same or (self.for_loop and finding.since < self.turn)


class Entry(Struct, frozen=True, kw_only=True):
    """A ledger entry: something that Loopfuse or an operator did before turn `turn`.

    Entries are stored by field name, so don't rename the fields.
    """

    kind: Kind
    turn: int
    position: int = 0
    # The text that was sent. A release stored by 0.1.0 has no `pardons`, and holds
    # `fingerprint:turn` here for each earlier release.
    text: str = ""
    count: int = 1  # Stops in a row with no news between them, or the tries of a rescue.
    finding: Finding | None = None
    # A release replaces the one before it, so it lists the earlier pardons too.
    pardons: tuple[Pardon, ...] = ()


class Verdict(Struct, frozen=True):
    rung: Rung = "pass"
    finding: Finding | None = None
    text: str = ""
    # Store this entry before acting. A stop's entry replaces that of the active stop.
    entry: Entry | None = None

    @property
    def stops(self) -> bool:
        return self.rung not in ("pass", "nudge")


PASS = Verdict()


def before_asking(
    progress: Progress,
    findings: Sequence[Finding],
    entries: Sequence[Entry],
    *,
    tools_forbidden: bool = False,
) -> Verdict:
    """The verdict on a request, given the findings on its history."""
    findings = unreleased(findings, entries)
    active = _active_stop(progress, entries)
    if active and active.finding:
        if active.count >= STOPS_BEFORE_REFUSAL:
            return _stop("refuse", active.finding, progress, entries)
        if not (active.finding.by_chance or tools_forbidden):
            return _stop("short_circuit", active.finding, progress, entries)
    if not tools_forbidden:
        for finding in findings:
            if _may_stop(finding, entries, by_turn=progress.turns - 1):
                return _stop("short_circuit", finding, progress, entries)
    for entry in entries:
        if entry.kind in NUDGES and entry.turn == progress.turns and findings:
            # The client is retrying this turn, so it gets the same nudge again.
            return Verdict("nudge", entry.finding, entry.text)
    for finding in findings:
        if finding.level >= Level.WARN and not _already_sent(("warning",), finding, entries):
            return _nudge("warning", finding, warning_text(finding), progress)
        if not _already_sent(NUDGES, finding, entries):
            return _nudge("advice", finding, advice_text(finding), progress)
    return PASS


def after_answer(
    progress: Progress, findings: Sequence[Finding], entries: Sequence[Entry]
) -> Verdict:
    """The verdict on a reply, given the findings on what it proposes."""
    for finding in unreleased(findings, entries):
        if _may_stop(finding, entries, by_turn=progress.turns):
            return _stop("withhold", finding, progress, entries)
    return PASS


def near_stop(findings: Sequence[Finding], entries: Sequence[Entry]) -> bool:
    """Whether the next reply must be judged whole before the client sees any of it."""
    return any(finding.level >= Level.WARN for finding in unreleased(findings, entries))


def pace_seconds(
    progress: Progress,
    findings: Sequence[Finding],
    entries: Sequence[Entry],
    first: float,
    longest: float,
) -> float:
    """The least time between a nudged poll's last reply and this request. It doubles each turn."""
    polls = [finding for finding in unreleased(findings, entries) if finding.polling]
    nudged = [e.turn for e in entries if e.kind in NUDGES and any(_covers(e, f) for f in polls)]
    turns_since = progress.turns - min(nudged, default=progress.turns)
    return min(first * 2.0 ** min(turns_since - 1, 32), longest) if turns_since > 0 else 0


def may_rescue(verdict: Verdict) -> bool:
    """Only a looping call is rescued: no rule, limit or degenerate reply, and no empty prose."""
    finding = verdict.finding
    if verdict.rung != "withhold" or finding is None:
        return False
    return finding.tool is not None and not (finding.stands_alone or finding.unwarned)


def tries_used(finding: Finding, rescues: Sequence[Entry]) -> int:
    """The tries that earlier rescues spent on this loop, also if the agent left it in between."""

    def same_loop(turn: int, earlier: Finding) -> bool:
        relapsed = earlier.tool == finding.tool and finding.since <= turn + _RELAPSE_TURNS
        return relapsed or finding.since < turn or earlier.fingerprint == finding.fingerprint

    return sum(e.count for e in rescues if e.finding and same_loop(e.turn, e.finding))


def tries_before_relapse(finding: Finding, rescues: Sequence[Entry]) -> int:
    """Those of `tries_used` after which the agent was soon back in the loop."""
    return tries_used(finding, [e for e in rescues if finding.since <= e.turn + _RELAPSE_TURNS])


def stopped_before(finding: Finding, entries: Sequence[Entry]) -> bool:
    """Whether the conversation has been stopped since this finding's loop began."""
    return any(entry.kind == "stop" and entry.turn >= finding.since for entry in entries)


def unreleased(findings: Sequence[Finding], entries: Sequence[Entry]) -> list[Finding]:
    """The findings that no operator has released, most severe first."""
    given = pardons(entries)
    return most_severe_first(f for f in findings if not any(p.covers(f) for p in given))


def pardons(entries: Sequence[Entry]) -> list[Pardon]:
    releases = (entry for entry in entries if entry.kind == "release")
    return [pardon for entry in releases for pardon in entry.pardons or _implied_pardons(entry)]


def is_released(stopped: Finding, turn: int, entries: Sequence[Entry]) -> bool:
    """Whether a release has lifted the stop that a finding caused at `turn`."""
    return any(turn <= pardon.turn and pardon.covers(stopped) for pardon in pardons(entries))


def _implied_pardons(release: Entry) -> list[Pardon]:
    pairs = (pair.partition(":") for pair in release.text.split())
    earlier = [Pardon(fingerprint, int(turn)) for fingerprint, _, turn in pairs]
    return [*earlier, Pardon.of(release.finding, release.turn)] if release.finding else earlier


def _active_stop(progress: Progress, entries: Sequence[Entry]) -> Entry | None:
    """The stop that still holds, because no news, release or reset has come after it."""
    # A history that was rewound to before the reset has not had it.
    resets = (e.turn for e in entries if e.kind == "reset" and e.turn <= progress.turns)
    reset = max(resets, default=-1)
    stops = (e for e in entries if e.kind == "stop" and e.position >= progress.news_at)
    held = (e for e in stops if not (e.finding and is_released(e.finding, e.turn, entries)))
    return max((e for e in held if e.turn > reset), key=lambda e: e.count, default=None)


def _already_sent(kinds: Sequence[str], finding: Finding, entries: Sequence[Entry]) -> bool:
    return any(entry.kind in kinds and _covers(entry, finding) for entry in entries)


def _covers(nudge: Entry, finding: Finding) -> bool:
    """Whether an earlier nudge already dealt with this finding.

    Detectors that see the same loop share its nudges. Each rule and each level of the context
    budget gets its own.
    """
    about = nudge.finding
    if about is None or not (about.stands_alone or finding.stands_alone):
        return nudge.turn > finding.since
    if (about.detector, about.fingerprint) != (finding.detector, finding.fingerprint):
        return False
    return nudge.turn > finding.since or finding.detector == CONTEXT_BUDGET


def _may_stop(finding: Finding, entries: Sequence[Entry], by_turn: int) -> bool:
    warned = any(e.kind == "warning" and finding.since < e.turn <= by_turn for e in entries)
    return finding.level is Level.STOP and (warned or finding.unwarned)


def _nudge(kind: Kind, finding: Finding, text: str, progress: Progress) -> Verdict:
    entry = Entry(
        kind=kind, turn=progress.turns, position=progress.position, text=text, finding=finding
    )
    return Verdict("nudge", finding, text, entry)


def _stop(rung: Rung, finding: Finding, progress: Progress, entries: Sequence[Entry]) -> Verdict:
    earlier = _active_stop(progress, entries)
    text = stop_text(finding)
    entry = Entry(
        kind="stop",
        turn=progress.turns,
        position=progress.position,
        text=text,
        count=earlier.count + 1 if earlier else 1,
        finding=finding,
    )
    return Verdict(rung, finding, text, entry)
