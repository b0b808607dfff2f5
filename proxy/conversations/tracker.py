"""Tracks one request: folds in its new messages, and saves what the next request will need."""

import secrets
import time
from collections.abc import Sequence
from contextlib import nullcontext

from msgspec.structs import replace

from detectors.findings import Finding
from detectors.ladder import NUDGES
from detectors.messages import Message
from proxy.conversations.keys import Keyed, chain, digest
from proxy.conversations.links import id_link, reply_link
from proxy.conversations.meter import Meter
from proxy.conversations.names import Forks
from proxy.conversations.packed.journals import Journal
from proxy.conversations.resume import Resumer, Start
from proxy.conversations.snapshot import Snapshot
from proxy.dialects.protocol import Located, Reply
from proxy.large_requests import ColdQueue, TimeSlice, in_thread_if_large
from proxy.store.records import LedgerEntry, StoredMessage


class Tracker:
    snapshot: Snapshot  # The conversation after the request's last message.
    findings: list[Finding]  # What the detectors find in that snapshot.
    _start: Start

    def __init__(
        self, resumer: Resumer, forks: Forks, cold: ColdQueue, journal: Journal | None = None
    ) -> None:
        self._journal = journal
        self._resumer = resumer
        self._forks = forks
        self._cold = cold
        self._ledger = resumer.ledger
        self._caller = resumer.caller
        self._judge = resumer.compiled.judge
        self._ledger_read = False
        self._first_name = ""
        self.messages: list[StoredMessage] = []  # Messages that the audit log may lack.
        self.head = ""  # The key of the latest message, which may be the reply.
        self.meter: Meter | None = None  # None unless the policy limits spending.
        self.stops_before = 0  # The stops in a row that were known when the request came.
        # How many runs began like this one, or 0 if unknown. It is read only if it matters.
        self.runs = 0

    @property
    def conversation(self) -> str:
        trail = self.snapshot.trail
        origin = trail.origin or self._first_name or trail.key
        return self._caller.conversation(origin, self.snapshot.entries)

    @property
    def answers_an_unseen_call(self) -> bool:
        """Whether the request ends with a result whose call the judge never got."""
        state = self.snapshot.state
        if state.open or self.snapshot.reset_at == state.turns:  # A reset forgets the open turn.
            return False
        return bool(self.messages) and self.messages[-1].message.role == "tool"

    async def read_request(self) -> None:
        """Brings `snapshot`, `findings` and `messages` up to the end of the request."""
        await self.find_snapshot()
        start, trail = self._start, self.snapshot.trail
        if self._ledger_read:
            await self._complete_entries()
        if self._judge.needs_spent:
            keys = [start.snapshot.trail.key, *(keyed.key for keyed in start.new)]
            answered_call = self._resumer.request.last_answered_call()
            self.meter = Meter(self._ledger, self.snapshot, self._caller.scope)
            await self.meter.read(keys, answered_call, self.conversation)
        self.stops_before = max((stop.count for stop in self._stops_since_news()), default=0)
        # If the request ends with an assistant message, a later request may extend that message.
        # Such a snapshot must not be found by prefix.
        items = None if trail.key == trail.turn_key else len(self._resumer.request.items)
        self._resumer.keep(self.snapshot, items)
        self.head = self.snapshot.trail.key
        rows = await in_thread_if_large(
            self._resumer.size, lambda: _audit_messages(start.snapshot, start.new)
        )
        self.messages = rows[start.already_logged :]
        self._fork_if_another_run_was_here()
        # The reply may take minutes, so free the parsed messages while we wait.
        self._start = Start(self.snapshot, [], start.cached, start.already_logged)

    async def find_snapshot(self) -> None:
        """Sets `snapshot` and `findings`, without remembering the request."""
        is_cold = await self._resumer.is_cold(self._cold)
        async with self._cold.slot(self._resumer.size) if is_cold else nullcontext():
            self._start = start = await self._resumer.start()
            entries = start.snapshot.entries if start.cached else await self._read_ledger()
            if await self._fold(entries) and not self._ledger_read:
                reset = _last_reset(entries)
                entries = await self._read_ledger()
                if _last_reset(entries) != reset:
                    await self._fold(entries)
        self.snapshot.entries = entries

    async def ensure_ledger_read(self) -> None:
        """Reads the ledger, unless this request already has. Call it before deciding on a stop."""
        if not self._ledger_read:
            self.snapshot.entries = await self._read_ledger()
            await self._complete_entries()

    async def read_runs(self) -> None:
        (self.runs,) = await self._ledger.runs([self.snapshot.trail.run_key])

    def remembered_stops(self) -> list[LedgerEntry]:
        """The stops of this very request that the worker knows of, however recent."""
        entries = self._ledger.cached(self.snapshot.stop_keys[-1:])
        return [entry for entry in entries if entry.kind == "stop"]

    async def write_entry(self, entry: LedgerEntry) -> None:
        self.snapshot.note(entry)
        await self._ledger.write(entry)

    async def read_for_turn(self) -> list[LedgerEntry]:
        """The entries that were stored for this turn, up to this moment and by any replica."""
        return await self._ledger.read([self.snapshot.trail.results_key])

    async def write_for_reply(self, entry: LedgerEntry, reply: Reply) -> None:
        """Stores an entry that applies only to requests that carry this reply."""
        for choice in reply.choices:
            await self._ledger.write(replace(entry, key=self._keyed(choice).key))

    def note_reply_time(self, reply: Reply) -> None:
        for choice in reply.choices:
            key, turn = _reply_time_key(self._keyed(choice).key), self.snapshot.state.turns
            self._ledger.write_soon(LedgerEntry(kind="poll", key=key, turn=turn, at=time.time()))

    async def seconds_since_reply(self) -> float:
        """How long the client took to send this request, or 0 if that was not noted."""
        entries = await self._ledger.read([_reply_time_key(self.snapshot.trail.turn_key)])
        return max(time.time() - entries[-1].at, 0) if entries else 0

    def name_before_first_reply(self) -> None:
        """Gives a new conversation a random name.

        A conversation is usually named after its first reply, but a stream's headers need the
        name before that reply exists.
        """
        if not self.snapshot.trail.origin and not self._caller.own_id:
            self._first_name = secrets.token_hex(16)

    async def replied(self, reply: Reply) -> None:
        """Saves the links and checkpoints by which the next request finds this snapshot.

        Call it before the client has the whole reply, because the next request may come at once.
        """
        snapshot, snapshots = self.snapshot, self._resumer.snapshots
        choices = [self._keyed(choice) for choice in reply.choices]
        if not choices:
            if reply.ids and reply.complete:  # The reply only paused for the model's program.
                await self._save_under_provider_ids(reply.ids, None)
            return
        for choice in filter(snapshot.trail.is_counted_at, choices):
            self._ledger.count_run(choice.key)
        self.head = choices[0].key
        self.messages += _audit_messages(snapshot, choices[:1])
        if not snapshot.trail.origin:
            self._first_name = self._first_name or choices[0].key
            if self._first_name != choices[0].key:
                await self._save_first_name(choices[0])
        found = (reply_link(self._caller, snapshot.trail.last, choice) for choice in choices)
        links = [link for link in found if link]
        for link in (*links, *(choice.key for choice in choices)):
            snapshots.link(link, snapshot)
        # If the client trims its history, another worker can resume only from a checkpoint.
        if links and (snapshot.has_trimmed_turns or not self._start.cached or self.findings):
            await self._ledger.save_checkpoint(links, snapshot.dump())
        if ids := reply.ids + (await self._journal.replied(reply) if self._journal else ()):
            await self._save_under_provider_ids(ids, choices[0])

    async def stopped(self) -> None:
        """Saves what a journal's next request needs, as that won't carry the stopped one whole."""
        if self._journal and (ids := await self._journal.stopped()):
            await self._save_under_provider_ids(ids, None)

    def _keyed(self, reply: Message) -> Keyed:
        return chain(self.snapshot.trail.key, [Located(reply, 0)])[0]

    async def _fold(self, entries: Sequence[LedgerEntry]) -> bool:
        """Folds in the new messages.

        Returns True if a finding or an earlier stop means that the ledger must be read.
        """
        start, judge, time_slice = self._start, self._judge, TimeSlice()
        self.snapshot = snapshot = start.snapshot.copy()
        snapshot.policy = self._resumer.compiled.version
        reset = _last_reset(entries)
        needs_ledger = any(
            e.kind == "stop" and e.position >= snapshot.state.news_at for e in entries
        )
        for n, keyed in enumerate(start.new):
            if _is_reply(keyed.located.message):
                snapshot.reset(judge, reset)
                # If there were findings before this reply, then another worker may have written a
                # nudge or a stop, and after a warning any worker may have rescued the turn.
                if (n or entries) and start.cached and not needs_ledger:
                    needs_ledger = bool(judge.findings(snapshot.state))
            snapshot.advance(judge, keyed)
            await time_slice.yield_if_due()
        snapshot.reset(judge, reset)
        self.findings = judge.findings(snapshot.state)
        return needs_ledger or bool(self.findings or self._ledger.cached(snapshot.stop_keys))

    async def _read_ledger(self) -> tuple[LedgerEntry, ...]:
        self._ledger_read = True
        base, new = self._start.snapshot, self._start.new
        replies = (keyed.key for keyed in new if _is_reply(keyed.located.message))
        origin = base.trail.origin or next(replies, base.trail.key)
        name = self._caller.conversation(origin, base.entries)
        keys = {name, base.trail.key, base.trail.results_key, base.trail.news_key}
        keys.update(key for keyed in new for key in (keyed.key, keyed.bare_key))
        keys.update(entry.key for entry in base.entries if entry.kind == "stop")
        found = await self._ledger.read(list(keys))
        new_name = self._caller.conversation(origin, [*base.entries, *found])
        if new_name != name:
            found = [entry for entry in found if entry.key != name]
            found += await self._ledger.read([new_name])
        # Stops expire, so take them from the ledger alone and not from the snapshot.
        known = [entry for entry in base.entries if entry.kind != "stop"]
        latest = {(e.key, e.kind, e.shadow): e for e in (*known, *found)}.values()
        return tuple(entry for entry in latest if not entry.origins or origin in entry.origins)

    async def _complete_entries(self) -> None:
        """Does the part of reading the ledger that needs the folded messages."""
        snapshot = self.snapshot
        if later_keys := snapshot.stop_keys[1:]:
            for entry in await self._ledger.read(later_keys):
                snapshot.note(entry)
        doubtful = list(filter(self._may_be_another_runs, snapshot.entries))
        if doubtful or self._stops_since_news():
            await self.read_runs()
        if self.runs > 1:
            snapshot.entries = tuple(e for e in snapshot.entries if e not in doubtful)

    def _may_be_another_runs(self, entry: LedgerEntry) -> bool:
        """Whether an entry is more likely another run's, given that several began alike."""
        if entry.kind in NUDGES:
            is_other_model = entry.model != digest(self._resumer.request.model)
            return is_other_model and entry.policy != self.snapshot.policy
        return entry.kind in ("release", "reset") and entry.turn > self.snapshot.state.turns

    def _stops_since_news(self) -> list[LedgerEntry]:
        news_at = self.snapshot.state.news_at
        return [e for e in self.snapshot.entries if e.kind == "stop" and e.position >= news_at]

    def _fork_if_another_run_was_here(self) -> None:
        """Gives this run a name of its own if another run with the same opening uses its name."""
        snapshot, start = self.snapshot, self._start
        if self._caller.own_id or not snapshot.trail.origin:
            return
        names = [entry.key for entry in snapshot.entries if entry.kind == "name"]
        if snapshot.trail.key in names:
            return
        keys = (start.snapshot.trail.key, *(keyed.key for keyed in start.new))
        if not self._forks.belongs_to_another_run(self.conversation, snapshot, keys):
            return
        entry = self._name_entry(snapshot.trail.key, snapshot.trail.key, snapshot.state.position)
        snapshot.note(entry)
        self._ledger.write_soon(entry)
        if not snapshot.has_trimmed_turns and not self._resumer.request.parent:
            self.messages = _audit_messages(
                None, chain(self._caller.root, self._resumer.request.messages())
            )

    async def _save_first_name(self, reply: Keyed) -> None:
        entry = self._name_entry(reply.key, self._first_name, self.snapshot.state.position + 1)
        self.snapshot.note(entry)
        if reply.located.message.calls:
            await self._ledger.write(entry)
        else:
            self._ledger.write_soon(entry)

    def _name_entry(self, key: str, name: str, position: int) -> LedgerEntry:
        turn = self.snapshot.state.turns
        return LedgerEntry(kind="name", key=key, text=name, turn=turn, position=position)

    async def _save_under_provider_ids(self, ids: Sequence[str], reply: Keyed | None) -> None:
        request = self._resumer.request
        if reply:
            after = self.snapshot.after_reply(self._judge, reply)
            for entry in self._ledger.cached([reply.key]):
                after.note(entry)
        else:
            after = self.snapshot.copy()
        if request.shared_history and request.parent:
            ids = [*ids, request.parent]
        links = [id_link(self._caller, provider_id) for provider_id in ids]
        self._resumer.keep(after, None)
        for link in links:
            self._resumer.snapshots.link(link, after)
        is_healthy = not self.findings and all(entry.kind == "name" for entry in after.entries)
        # A client that carries its own history is not kept waiting for ids that it ignores.
        if self._carries_its_history and is_healthy:
            self._ledger.save_checkpoint_soon(links, after.dump())
        else:
            await self._ledger.save_checkpoint(links, after.dump())

    @property
    def _carries_its_history(self) -> bool:
        """Whether the client sent our last reply back whole, when it could have sent its id."""
        in_part = self._resumer.request.parent or self.snapshot.has_trimmed_turns or self._journal
        return bool(self._start.already_logged and self._start.cached and not in_part)


def _reply_time_key(reply_key: str) -> str:
    """A key of its own keeps these entries out of snapshots, which would grow with each poll."""
    return digest("poll", reply_key)


def _is_reply(message: Message) -> bool:
    return message.role == "assistant"


def _last_reset(entries: Sequence[LedgerEntry]) -> int:
    return max((entry.turn for entry in entries if entry.kind == "reset"), default=-1)


def _audit_messages(before: Snapshot | None, messages: Sequence[Keyed]) -> list[StoredMessage]:
    position, turn = (before.state.position, before.state.turns - 1) if before else (0, -1)
    parent = before.trail.key if before and position else ""
    rows = []
    for offset, keyed in enumerate(messages):
        message = keyed.located.message
        turn += _is_reply(message)
        rows.append(StoredMessage(keyed.key, parent, position + offset, turn, message))
        parent = keyed.key
    return rows
