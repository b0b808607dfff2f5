"""The data that one signed-in viewer may read and change.

Routes get their data through `ViewerData`, which limits a team to its own rows.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from msgspec.structs import replace
from sqlalchemy import Connection

from detectors.judge import Judge
from detectors.ladder import Pardon, pardons
from proxy.console import listings, overview
from proxy.console.access import Access, Viewer
from proxy.console.budgets import budget_uses
from proxy.console.exemption import exemption_for
from proxy.console.policies import policies
from proxy.console.recorded_conversation import RecordedConversation
from proxy.console.schemas import (
    Action,
    BlockedCall,
    Coverage,
    Listed,
    Marked,
    MarkRequest,
    Overview,
    Page,
    Period,
    Policies,
    Refusal,
    Release,
    Reset,
    Search,
)
from proxy.store import queries
from proxy.store.coverage import coverage
from proxy.store.database import Database
from proxy.store.ledger import Ledger
from proxy.store.ledger_rows import read_entries
from proxy.store.marks import Mark, add_mark
from proxy.store.records import LedgerEntry
from proxy.store.timeline import read_origin
from proxy.teams.locks import is_locked, locked_detectors
from proxy.teams.registry import Teams
from proxy.teams.team import DEFAULT

TIMEOUT_SECONDS = 30

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    database: Database
    ledger: Ledger
    teams: Teams
    access: Access
    # The console has two threads of its own, so that loading pages can't use up the proxy's threads
    # or database connections.
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2, "console"))


@dataclass(frozen=True)
class ViewerData:
    sources: Sources
    viewer: Viewer

    async def in_thread(self, job: Callable[[], T]) -> T:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(self.sources.threads, job)

    def team(self, asked_for: str | None) -> str | None:
        if asked_for and not self.viewer.may_see(asked_for):
            raise HTTPException(403, f"This key sees team {self.viewer.team!r} only.")
        return self.viewer.team or asked_for or None

    def judge(self, team_name: str | None, model: str | None) -> Judge:
        team = self.sources.teams.get(self.team(team_name) or DEFAULT)
        if team is None:
            raise HTTPException(404, f"There is no team {team_name!r:.80}.")
        return team.for_model(model).judge

    async def has_traffic(self) -> bool:
        return await self._read(lambda c: overview.has_traffic(c, self.viewer.team))

    async def overview(self, team: str | None, period: Period) -> Overview:
        team = self.team(team)
        teams = [each for each in self.sources.teams.all() if team in (None, each.name)]
        budgets = await budget_uses(self.sources.ledger, teams)
        return await self._read(lambda c: overview.overview(c, team, period, teams, budgets))

    async def coverage(self, team: str | None, period: Period) -> list[Coverage]:
        only = queries.Filter(team=self.team(team), since=overview.start_of(period))
        return [
            Coverage.model_validate(row) for row in await self._read(lambda c: coverage(c, only))
        ]

    async def refusals(self) -> list[Refusal]:
        only = queries.Filter(team=self.viewer.team)
        return await self._read(lambda c: overview.refusals(c, only))

    async def blocked_calls(self, search: Search) -> Page[BlockedCall]:
        search = search.model_copy(update={"team": self.team(search.team)})
        return await self._read(lambda c: listings.blocked_calls(c, search))

    async def conversations(self, search: Search) -> Page[Listed]:
        search = search.model_copy(update={"team": self.team(search.team)})
        return await self._read(lambda c: listings.conversations(c, search))

    async def policies(self) -> Policies:
        return await self.in_thread(lambda: policies(self.sources.teams, self.viewer))

    async def conversation(self, conversation_id: str) -> RecordedConversation:
        team, teams = self.viewer.team, self.sources.teams
        stored = await self._read(lambda c: queries.conversation(c, conversation_id, team))
        if stored is None:
            raise HTTPException(
                404,
                f"There is no conversation {conversation_id!r:.140}. "
                "It may be older than the policy's audit.keep_days.",
            )
        entries = await self.sources.ledger.read([conversation_id])
        written = await self._read(lambda c: read_entries(c, [conversation_id]))
        written_at = {each.entry.kind: each.written_at for each in written}
        # The team may have been removed since the conversation was recorded.
        owner = teams.get(stored.summary.team) or teams.named(DEFAULT)
        judge = owner.for_model(stored.summary.model).judge
        return RecordedConversation(stored, entries, written_at, judge)

    async def release(self, conversation_id: str, note: str, seen_stop: str | None) -> Release:
        """Lifts the latest stop, lets its loop go on, and stores the note as feedback."""
        conversation = await self.conversation(conversation_id)
        stop = await self.in_thread(lambda: conversation.last_stop)
        if stop is None:
            raise HTTPException(409, "This conversation was never stopped, so it needs no release.")
        _require_no_newer_stop(conversation, seen_stop)
        self._require_right_to_lift(conversation, [stop])
        finding = conversation.finding_of(stop)
        pardon = Pardon.of(
            finding, stop.turn, locked_detectors(self._locks, conversation.judge.settings)
        )
        given = tuple(dict.fromkeys([*pardons(conversation.entries), pardon]))
        origins = await self._origins(conversation_id, [stop.request_id])
        for earlier in conversation.entries:
            if pardons([earlier]):  # The new release replaces it, so it must serve its runs too.
                origins = origins and earlier.origins and tuple({*origins, *earlier.origins})
        entry = LedgerEntry(kind="release", key=conversation_id, turn=stop.turn, finding=finding)
        await self._write_to_ledger(replace(entry, pardons=given, origins=origins))
        await self._add_mark(conversation, stop, "released", note)
        exemption = await self.in_thread(lambda: exemption_for(conversation, stop))
        return Release(turn=stop.turn, exemption=exemption)

    async def mark(self, conversation_id: str, said: MarkRequest) -> Marked:
        conversation = await self.conversation(conversation_id)
        stops = await self.in_thread(lambda: conversation.stops)
        meant = [stop for stop in stops if said.stop in (None, stop.request_id)]
        if not meant:
            raise HTTPException(409, "This conversation has no such stop to mark.")
        await self._add_mark(conversation, meant[-1], said.mark, said.note)
        return Marked(turn=meant[-1].turn)

    async def reset(self, conversation_id: str, seen_stop: str | None) -> Reset:
        """Lifts any stop, restarts the counts and undoes every release."""
        conversation = await self.conversation(conversation_id)
        stops = await self.in_thread(lambda: conversation.stops)
        _require_no_newer_stop(conversation, seen_stop)
        # A reset forgets every earlier stop, so the viewer must be allowed to lift each one.
        self._require_right_to_lift(conversation, stops)
        if pardons(conversation.entries):
            # The ledger keeps one release for a conversation, so an empty one undoes the others.
            await self._write_to_ledger(LedgerEntry(kind="release", key=conversation_id, turn=-1))
        last = conversation.last_request
        turn = (last and last.turn) or 0
        latest = [stop.request_id for stop in stops[-1:]] + ([last.id] if last else [])
        origins = await self._origins(conversation_id, latest)
        await self._write_to_ledger(
            LedgerEntry(kind="reset", key=conversation_id, turn=turn, origins=origins)
        )
        return Reset(turn=turn)

    async def _add_mark(
        self, conversation: RecordedConversation, stop: Action, mark: Mark, note: str
    ) -> None:
        database, stored, author = self.sources.database, conversation.stored, self._author
        await self.in_thread(lambda: add_mark(database, stored, stop.turn, mark, note, author))

    async def _origins(self, conversation_id: str, request_ids: Sequence[str]) -> tuple[str, ...]:
        """The first reply of each request's run, or nothing if one of them is unknown."""
        found = await self._read(
            lambda c: {read_origin(c, conversation_id, each) for each in request_ids}
        )
        return () if None in found else tuple(filter(None, found))

    @property
    def _author(self) -> str:
        return f"team {self.viewer.team}" if self.viewer.team else "operator"

    @property
    def _locks(self) -> Sequence[str]:
        """The operator's locks, which bind a team but not the operator."""
        return self.sources.teams.operator.locked if self.viewer.team else ()

    def _require_right_to_lift(
        self, conversation: RecordedConversation, stops: Sequence[Action]
    ) -> None:
        for detector in sorted(conversation.detectors_behind(stops)):
            if is_locked(self._locks, detector):
                raise HTTPException(
                    403,
                    f"This conversation was stopped by {detector}, which the operator has locked. "
                    "Only the operator may lift that.",
                )

    async def _write_to_ledger(self, entry: LedgerEntry) -> None:
        log.info("%s of %s at turn %d, by %s", entry.kind, entry.key, entry.turn, self._author)
        if not await self.sources.ledger.write(entry):
            raise HTTPException(
                503,
                f"The database has not taken the {entry.kind} yet, so it holds on this worker "
                "only. Try again.",
            )

    async def _read(self, query: Callable[[Connection], T]) -> T:
        def job() -> T:
            with self.sources.database.read() as connection:
                return query(connection)

        return await self.in_thread(job)


def _require_no_newer_stop(conversation: RecordedConversation, seen_stop: str | None) -> None:
    """`seen_stop` is the `request_id` of the latest stop that the viewer saw, if the viewer says.

    A client that retries gets the same stop under new request ids, and those are no newer stops.
    """
    latest = conversation.last_stop
    if seen_stop is None or latest is None:
        return
    same = {
        stop.request_id
        for stop in conversation.stops
        if (stop.turn, stop.detector, stop.fingerprint)
        == (latest.turn, latest.detector, latest.fingerprint)
    }
    if seen_stop not in same:
        raise HTTPException(
            409,
            f"Nothing was changed: the latest stop, at turn {latest.turn}, is not the one that you "
            "saw. Load the conversation again, and read that stop first.",
        )


async def _viewer_data_of(request: Request) -> ViewerData:
    return ViewerData(request.app.state.sources, request.scope["viewer"])


ViewerDataDependency = Annotated[ViewerData, Depends(_viewer_data_of)]
