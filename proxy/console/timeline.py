"""Lays out a conversation's turns as the rows of a timeline.

Turns with the same or similar calls form a repeat group, drawn with its own letter and colour.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from detectors.notices import STOP_MARKER
from proxy.console.differences import Segment, differences, is_slight
from proxy.console.schemas import Action, Attempt, Part, Turn

LETTERS = "ABCDEF"

_TURNS_PER_PAGE = 500
_SHORTEST_FOLD = 8
_TURNS_NEVER_FOLDED = 30
_TURNS_AROUND = 2
_MOST_LABELS = 10


@dataclass
class RepeatGroup:
    number: int
    turns: list[Turn]

    @property
    def letter(self) -> str:
        return LETTERS[self.number]

    def spans(self, turn: int) -> bool:
        return self.turns[0].turn <= turn <= self.turns[-1].turn


@dataclass
class Event:
    action: Action
    # How many times this stop happened. A client may send a stopped request again and again.
    times: int = 1


@dataclass
class Row:
    number: int
    turn: Turn | None = None  # None if the turn was stopped, or if the model has not replied yet.
    events: list[Event] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    group: RepeatGroup | None = None
    looping: bool = False
    earlier: Turn | None = None  # The earlier turn that is most like this one.

    @property
    def was_tried_again(self) -> bool:
        return any(attempt.kind == "rescue" for attempt in self.attempts)

    @property
    def same_call(self) -> bool:
        return bool(self.turn and self.earlier) and _call(self.turn) == _call(self.earlier)

    @property
    def both_answered(self) -> bool:
        return all(turn and turn.answers for turn in (self.turn, self.earlier))

    @property
    def same_result(self) -> bool:
        return self.both_answered and _result(self.turn) == _result(self.earlier)

    def differences(self, *, slight: bool = False) -> Iterator[tuple[str, list[Segment]]]:
        if self.turn and self.earlier:
            compared = [("call", _call_text), ("result", _result_text)]
            for name, text in compared if self.both_answered else compared[:1]:
                before, after = text(self.earlier), text(self.turn)
                if is_slight(before, after) if slight else before != after:
                    yield name, differences(before, after)


@dataclass
class Timeline:
    groups: list[RepeatGroup]
    rows: list[Row]

    def x_of(self, turn: float) -> str:
        """Returns a turn's horizontal position in the overview diagram, as a CSS percentage."""
        first, last = self.rows[0].number, self.rows[-1].number
        return f"{100 * (turn - first + 0.5) / (last - first + 1):.2f}%"

    def ticks(self) -> list[int]:
        first, last = self.rows[0].number, self.rows[-1].number
        step = next((s for s in (1, 2, 5, 10, 20, 50) if last - first <= 12 * s), 100)
        return [turn for turn in range(first, last + 1) if turn % step == 0]

    def markers(self) -> Iterator[tuple[Action, bool]]:
        """Yields each nudge and stop, and whether the overview diagram has room for its label."""
        named = {"nudge": -math.inf, "stop": -math.inf}
        for action in (event.action for row in self.rows for event in row.events):
            fits = action.turn - named[action.kind] >= len(self.rows) / _MOST_LABELS
            if fits:
                named[action.kind] = action.turn
            yield action, fits

    def group_of(self, turns: Collection[int]) -> RepeatGroup | None:
        return next((group for group in self.groups if group.turns[0].turn in turns), None)

    def group_blocked_by(self, stop: Action) -> RepeatGroup | None:
        made = (
            group for group in self.groups for turn in group.turns if turn.calls == stop.blocked
        )
        return next(made, None) if stop.blocked and stop.blocked[0].arguments else None

    def loops(self) -> list[tuple[int, int]]:
        """Returns the first turn and the length of each run of consecutive looping turns."""
        grouped = groupby(self.rows, lambda row: row.looping)
        stretches = (list(rows) for looping, rows in grouped if looping)
        return [(rows[0].number, len(rows)) for rows in stretches]

    def sections(self) -> list[tuple[str, list[Row]]]:
        """Splits the rows into sections, each with the caption under which it is collapsed.

        A section with an empty caption is shown in full.
        """
        if len(self.rows) <= _TURNS_NEVER_FOLDED:
            return [("", self.rows)]
        notable = [self.rows[0].number, self.rows[-1].number]
        for before, row in pairwise(self.rows):
            changed = row.looping != before.looping or (row.looping and not row.same_result)
            if row.events or row.was_tried_again or changed:
                notable.append(row.number)
        near = {turn + n for turn in notable for n in range(-_TURNS_AROUND, _TURNS_AROUND + 1)}

        def reason(row: Row) -> str:
            return "" if row.number in near else "more repeats" if row.looping else "no loop found"

        sections = [(why, list(rows)) for why, rows in groupby(self.rows, reason)]
        return [(why if len(rows) >= _SHORTEST_FOLD else "", rows) for why, rows in sections]


def timeline(part: Part, page: range) -> Timeline:
    """Builds the timeline of one page. Turns are also compared with those of earlier pages."""
    looping = {turn for finding in part.findings for turn in finding.turns}
    rows = {turn.turn: Row(turn.turn, turn, looping=turn.turn in looping) for turn in part.turns}
    by_state: defaultdict[object, list[Turn]] = defaultdict(list)
    latest: dict[object, Turn] = {}
    for turn in part.turns:
        if _call(turn) and not turn.text.startswith(STOP_MARKER):
            state = turn.state or _call(turn)
            by_state[state].append(turn)
            matches = [(_call(turn), _result(turn)), (_call(turn),), state]
            rows[turn.turn].earlier = next((latest[m] for m in matches if m in latest), None)
            latest.update(dict.fromkeys(matches, turn))
        elif turn.turn in looping and not turn.content_kept:
            # With no stored content to compare, looping turns are grouped by their tools' names.
            by_state[tuple(call.tool for call in turn.calls)].append(turn)

    for action in part.actions:
        events = rows.setdefault(action.turn, Row(action.turn)).events
        if events and action.kind == "stop" and _is_same_stop(events[-1].action, action):
            events[-1].times += 1
        else:
            events.append(Event(action))
    for attempt in part.attempts:
        rows.setdefault(attempt.turn, Row(attempt.turn)).attempts.append(attempt)

    shown = [row for number, row in sorted(rows.items()) if number in page]
    repeated = [turns for turns in by_state.values() if len(turns) > 1]
    on_page = [[turn for turn in turns if turn.turn in page] for turns in repeated]
    on_page.sort(key=lambda turns: _importance([rows[turn.turn] for turn in turns]), reverse=True)
    chosen = sorted(filter(None, on_page[: len(LETTERS)]), key=lambda turns: turns[0].turn)
    groups = [RepeatGroup(number, turns) for number, turns in enumerate(chosen)]
    for group in groups:
        for turn in group.turns:
            rows[turn.turn].group = group
    return Timeline(groups, shown)


def pages_of(part: Part) -> list[range]:
    """Splits a part's turns into pages, counting from the end.

    The last page is then full, so it shows the latest loop with the turns that led to it.
    """
    first, last = (part.turns[0].turn, part.turns[-1].turn) if part.turns else (0, 0)
    starts = range(last + 1 - _TURNS_PER_PAGE, first, -_TURNS_PER_PAGE)
    acted = [action.turn for action in part.actions] + [each.turn for each in part.attempts]
    edges = [min([first, *acted]), *reversed(starts), max([last, *acted]) + 1]
    return [range(start, end) for start, end in pairwise(edges)]


def _is_same_stop(one: Action, other: Action) -> bool:
    return (one.rung, one.detector, one.fingerprint) == (
        other.rung,
        other.detector,
        other.fingerprint,
    )


def _call_text(turn: Turn) -> str:
    return "\n".join(f"{call.tool} {call.arguments or ''}" for call in turn.calls) or turn.text


def _result_text(turn: Turn) -> str:
    return "\n".join(answer.text for answer in turn.answers)


def _call(turn: Turn | None) -> str | None:
    return (turn.fingerprint or turn.text.strip()) if turn else None


def _result(turn: Turn | None) -> str | None:
    return (turn.result_fingerprint or _result_text(turn)) if turn else None


def _importance(rows: list[Row]) -> tuple[int, int, int]:
    return sum(row.looping for row in rows), sum(row.same_result for row in rows), len(rows)
