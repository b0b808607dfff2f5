"""One conversation, put together from its rows in the audit log and the ledger."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from fastapi import HTTPException
from msgspec.structs import asdict, replace
from sqlalchemy import Row

from detectors.findings import Finding, Level
from detectors.judge import Judge, State, StepView
from detectors.ladder import Kind, is_released
from detectors.offline.graph import Graph, looping_calls, state_graph
from proxy.console import schemas
from proxy.console.schemas import Action, Attempt, Call, Note, Part, Summary, Turn
from proxy.store import queries
from proxy.store.events import attempt_event
from proxy.store.records import LedgerEntry
from proxy.store.rescues import recorded_finding
from proxy.store.timeline import LoggedMessage


class RecordedConversation:
    """A stored conversation, divided into parts. Each part is one unbroken history.

    Findings, nudges and stops are shown as they were recorded. Fingerprints are computed again
    under the team's current policy.
    """

    def __init__(
        self,
        stored: queries.Conversation,
        entries: Sequence[LedgerEntry],
        written_at: Mapping[Kind, float],
        judge: Judge,
    ) -> None:
        """`written_at` has the time of the latest release and reset, if the database has them."""
        self._written_at = written_at
        self.stored = stored
        self.entries = entries
        self.judge = judge
        self.summary = Summary.model_validate(stored.summary)
        self.chains = stored.chains or [[]]
        # The turn at which the counts were last reset, or -1 if they never were.
        self.reset_turn = max((e.turn for e in entries if e.kind == "reset"), default=-1)
        self._steps: dict[int, list[StepView]] = {}
        self._states: dict[int, State] = {}

    @cached_property
    def actions(self) -> list[Action]:
        blocked = defaultdict(list)
        for row in self.stored.stopped_calls:
            blocked[row.request_id].append(Call.model_validate(row))
        return [
            Action(
                **row._asdict(),
                blocked=blocked[row.request_id] if row.kind == "stop" else [],
                withheld_text=(row.withheld or {}).get("text") or None,
            )
            for row in self.stored.actions
        ]

    @cached_property
    def attempts(self) -> list[Attempt]:
        return [
            Attempt(
                **row._asdict(),
                description=attempt_event(row).text,
                replaced=[
                    Call(tool=call["name"], arguments=call["arguments"])
                    for call in (row.withheld or {}).get("calls", ())
                    if row.held is not None
                ],
            )
            for row in self.stored.attempts
        ]

    @cached_property
    def rescues(self) -> dict[str, Attempt]:
        """The try that rescued each request, by the request's id."""
        return {each.request_id: each for each in self.attempts if each.held is not None}

    @cached_property
    def stops(self) -> list[Action]:
        return [action for action in self.actions if action.kind == "stop"]

    @property
    def last_stop(self) -> Action | None:
        return self.stops[-1] if self.stops else None

    @property
    def released(self) -> bool:
        """Whether the latest stop has been released."""
        stop = self.last_stop
        if stop is None or not self._came_before(stop, "release"):
            return False
        return is_released(self.finding_of(stop), stop.turn, self.entries)

    def was_reset(self, event: Action | Row[*tuple[Any, ...]]) -> bool:
        """Whether a reset came after a request, finding or stop.

        Its turn doesn't tell, because a rewind leads to earlier turns after the reset.
        """
        return (event.turn or 0) <= self.reset_turn and self._came_before(event, "reset")

    def first_nudge_before(self, ending: Action | Attempt) -> Action | None:
        """The first nudge about the loop that led to a stop, a rescue or a later nudge."""
        part = self.part_of(ending.request_id)
        nudges = (
            action
            for action in self.actions
            if action.kind == "nudge"
            and ending.since_turn < action.turn <= ending.turn
            and self.part_of(action.request_id) == part
        )
        return next(nudges, None)

    def finding_of(self, stop: Action) -> Finding:
        rows = (row for row in self.stored.actions if row.request_id == stop.request_id)
        return recorded_finding(next(row for row in rows if row.kind == "stop"))

    def detectors_behind(self, stops: Sequence[Action]) -> set[str]:
        """The detectors that made these stops, or had given their last warning by then.

        Several detectors often see one loop, and its stop names only the first of them.
        """
        requests = {stop.request_id for stop in stops}
        rows = (row for row in self.stored.findings if row.request_id in requests)
        grave = (finding for finding in map(recorded_finding, rows) if finding.level >= Level.WARN)
        return {stop.detector for stop in stops} | {
            finding.detector for finding in grave if not finding.stands_alone
        }

    @cached_property
    def last_request(self) -> Row[*tuple[Any, ...]] | None:
        """The agent's latest request.

        Side requests that share the conversation's id, such as one for a title, are skipped. They
        are recognised by having no earlier turns.
        """
        newest_first = self.stored.requests[::-1]
        main = (request for request in newest_first if request.turn or request.verdict == "stop")
        return next(main, newest_first[0] if newest_first else None)

    @property
    def stopped(self) -> bool:
        last = self.last_request
        if last is None or last.verdict != "stop":
            return False
        return not (self.was_reset(last) or self.released)

    @property
    def current_part(self) -> int:
        return self.part_of(self.last_request.id if self.last_request else "")

    def part_or_current(self, part: int | None) -> int:
        if part is not None and part not in range(len(self.chains)):
            raise HTTPException(404, f"This conversation has parts 0 to {len(self.chains) - 1}.")
        return self.current_part if part is None else part

    def part_of(self, request_id: str) -> int:
        return self._parts_by_request.get(request_id, len(self.chains) - 1)

    def steps(self, number: int) -> list[StepView]:
        """Returns the steps of a part, with the turn numbers that were recorded.

        A turn whose content was not stored gets no fingerprints, so it repeats nothing. Its state
        in the graph is its list of tools.
        """
        if number not in self._steps:
            chain = self.chains[number]
            state = self._states[number] = self.judge.start()
            views = self.judge.steps((each.message for each in chain), state)
            replies = (each for each in chain if each.message.role == "assistant")
            self._steps[number] = [
                replace(view, turn=reply.turn)
                if reply.content != "none"
                else replace(
                    view, turn=reply.turn, action="", result="", state=",".join(view.tools)
                )
                for view, reply in zip(views, replies, strict=True)
            ]
        return self._steps[number]

    def state(self, number: int) -> State:
        """Returns the detectors' state after the last message of a part.

        `steps` has already computed it, unless a reset means that earlier turns must be forgotten.
        """
        steps = self.steps(number)
        if self.reset_turn < 0:
            return self._states[number]
        state = self.judge.start()
        for each in self.chains[number]:
            if each.message.role == "assistant" and each.turn == self.reset_turn:
                self.judge.forget(state)
            self.judge.advance(state, each.message)
        if steps and self.reset_turn == steps[-1].turn + 1:
            self.judge.forget(state)
        return state

    def part(self, number: int) -> Part:
        opening, turns = _turns(self.chains[number], self.steps(number), self._findings(number))
        actions = [each for each in self.actions if self.part_of(each.request_id) == number]
        findings = [finding_schema(finding) for finding in self._findings(number)]
        attempts = [each for each in self.attempts if self.part_of(each.request_id) == number]
        return Part(
            opening=opening, turns=turns, findings=findings, actions=actions, attempts=attempts
        )

    def graph(self, number: int) -> Graph:
        return state_graph(self.steps(number), self._findings(number))

    def as_schema(self) -> schemas.Conversation:
        return schemas.Conversation(
            **dict(self.summary),
            stopped=self.stopped,
            parts=[self.part(number) for number in range(len(self.chains))],
            feedback=[schemas.Feedback.model_validate(row) for row in self.stored.feedback],
        )

    def _came_before(self, event: Action | Row[*tuple[Any, ...]], kind: Kind) -> bool:
        """Whether the event came before the latest ledger entry of this kind was written."""
        return event.created_at.timestamp() <= self._written_at.get(kind, math.inf)

    def _findings(self, number: int) -> list[Finding]:
        """Returns one finding for each loop and detector: the latest one, with the turns of all the
        earlier ones added.
        """
        latest = {}
        turns: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
        for row in self.stored.findings:
            if self.part_of(row.request_id) == number:
                latest[row.detector, row.since_turn] = row
                # A rescued turn's finding is about the reply that was replaced.
                replaced = {row.turn} if row.request_id in self.rescues else set()
                turns[row.detector, row.since_turn] |= set(row.turns) - replaced
        return [
            replace(recorded_finding(row), turns=tuple(sorted(turns[loop])))
            for loop, row in latest.items()
        ]

    @cached_property
    def _parts_by_request(self) -> dict[str, int]:
        """Maps each request's id to the number of its part.

        A request that is in no part, such as a retry, gets the part of the request before it.
        """
        by_key = {each.key: number for number, chain in enumerate(self.chains) for each in chain}
        parts, number = {}, 0
        for request in self.stored.requests:
            parts[request.id] = number = by_key.get(request.head, number)
        return parts


def finding_schema(finding: Finding) -> schemas.Finding:
    fields = asdict(finding) | {"level": finding.level.name.lower(), "since_turn": finding.since}
    return schemas.Finding(**fields)


def _turns(
    chain: Sequence[LoggedMessage], steps: Sequence[StepView], findings: Sequence[Finding]
) -> tuple[list[Note], list[Turn]]:
    opening: list[Note] = []
    turns: list[Turn] = []
    looping = looping_calls(steps, findings)
    unanswered: dict[int, str] = {}  # the id of each call of the latest turn that has no result yet
    for each in chain:
        message, kept = each.message, each.content != "none"
        if message.role != "assistant":
            note = Note(
                role=message.role,
                text=message.text,
                failed=message.failed,
                media=len(message.media),
                call=_answered(unanswered, message.call_id) if message.role == "tool" else None,
            )
            (turns[-1].answers if turns else opening).append(note)
            continue
        step = steps[len(turns)]
        calls = message.calls or step.calls
        unanswered = {number: call.id for number, call in enumerate(calls)}
        turns.append(
            Turn(
                turn=each.turn,
                text=message.text,
                reasoning=message.reasoning,
                calls=[Call(tool=c.name, arguments=c.arguments if kept else None) for c in calls],
                answers=[],
                content_kept=kept,
                fingerprint=step.action or None,
                result_fingerprint=step.result or None,
                state=step.state if step.action else None,
                looping_call=looping.get(each.turn),
            )
        )
    for turn in turns:
        turn.answers.sort(key=lambda note: math.inf if note.call is None else note.call)
    return opening, turns


def _answered(unanswered: dict[int, str], call_id: str) -> int | None:
    """Takes out the call that a result is for. Without a matching id, that is the next in order."""
    matching = (number for number, each in unanswered.items() if each == call_id)
    number = next(matching, next(iter(unanswered), None))
    if number is not None:
        del unanswered[number]
    return number
