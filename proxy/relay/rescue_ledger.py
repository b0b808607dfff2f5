"""What the ledger keeps of rescues: how many tries a loop has had, and the laps to leave out."""

import time

from msgspec.structs import replace

from detectors.findings import Finding
from detectors.judge import Judge
from detectors.ladder import Entry, Kind, tries_before_relapse, tries_used
from detectors.notices import fold_note
from detectors.turns import History
from proxy.conversations.laps import Laps
from proxy.conversations.splices import removable
from proxy.conversations.tracker import Tracker
from proxy.dialects.protocol import Placement, Reply, Request
from proxy.relay.ledger_view import LedgerView
from proxy.store.ledger import STOP_SECONDS
from proxy.store.records import LedgerEntry


class RescueLedger:
    def __init__(self, tracker: Tracker, view: LedgerView, judge: Judge, finding: Finding) -> None:
        self._tracker = tracker
        self._view = view
        self._judge = judge
        self._finding = finding
        self._snapshot = tracker.snapshot
        self._turn = tracker.snapshot.state.turns
        self._tries_made = 0

    @property
    def history(self) -> History:
        return self._judge.history(self._snapshot.state)

    @property
    def folded(self) -> set[int]:
        """The turns that earlier rescues leave out of this request."""
        rescues = (e for e in self._snapshot.entries if e.kind == "rescued" and e.placement)
        return {turn for entry in rescues for turn, _ in entry.left_out}

    async def tries_before_relapse(self) -> int:
        return tries_before_relapse(self._finding, self._earlier_tries(await self._view.runs()))

    async def take_try(self, most: int) -> bool:
        """Counts one more try, or returns False if the loop has had `most` already."""
        runs, at_this_request = await self._view.runs(), await self._tries_at_this_request()
        left = most - tries_used(self._finding, self._earlier_tries(runs))
        if self._tries_made >= left or at_this_request >= left * runs:
            return False
        self._tries_made += 1
        entry = replace(self._entry("tries"), count=at_this_request + 1, at=time.time())
        await self._tracker.write_entry(entry)
        return True

    def fold(self, request: Request, placement: Placement, laps: Laps) -> LedgerEntry | None:
        """The entry that leaves out these laps, or None if the request needs them all."""
        left_out = removable(laps.left_out, self._snapshot, request)
        note = fold_note(self._finding.tool, laps.calls, failing=laps.failing)
        entry = replace(
            self._entry("rescued"), text=note, placement=placement, left_out=tuple(left_out.items())
        )
        return entry if left_out else None

    async def store_success(self, reply: Reply, fold: LedgerEntry | None) -> None:
        entry = replace(fold or self._entry("rescued"), count=self._tries_made)
        await self._tracker.write_for_reply(entry, reply)

    def _entry(self, kind: Kind) -> LedgerEntry:
        return self._view.for_this_request(Entry(kind=kind, turn=self._turn, finding=self._finding))

    def _earlier_tries(self, runs: int) -> list[Entry]:
        # If other runs may have sent the same requests, each has tries of its own. Earlier ones are
        # this run's if it got their reply, or was stopped after them.
        kind = "tries" if runs == 1 or self._snapshot.state.stopped else "rescued"
        return [e for e in self._view.entries() if e.kind == kind and e.turn < self._turn]

    async def _tries_at_this_request(self) -> int:
        """Like a stop, tries count against a request for an hour, and then it is judged anew."""
        since, entries = time.time() - STOP_SECONDS, await self._tracker.read_for_turn()
        return sum(entry.count for entry in entries if entry.kind == "tries" and entry.at > since)
