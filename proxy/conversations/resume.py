"""Finds the snapshot from which a request's messages are judged.

Most requests repeat an earlier one and add a turn, so their snapshot is found by that prefix. If
the client trims its history or leaves it with the provider, a link leads to the snapshot. With
neither, only the messages in the request are judged.
"""

from dataclasses import dataclass

import msgspec

from detectors.features.results import is_elided
from proxy import metrics
from proxy.conversations.keys import Keyed, chain, digest
from proxy.conversations.links import (
    find_snapshot,
    fits,
    id_link,
    is_one_run,
    link_of,
    load_checkpoint,
    trail_after,
)
from proxy.conversations.names import Caller
from proxy.conversations.snapshot import Snapshot, Trail
from proxy.conversations.snapshot_cache import SnapshotCache
from proxy.dialects.protocol import Request
from proxy.large_requests import ColdQueue, in_thread_if_large
from proxy.store.ledger import Ledger
from proxy.teams.team import CompiledPolicy

_MOST_WARM_ITEMS = 32  # A request with more new items than this is a cold history.
_REPLIES_TRIED_IN_CACHE = 8
_REPLIES_TRIED_BY_LINK = 3  # Each of these may cost a lookup in the ledger.


@dataclass(slots=True)
class Start:
    """The snapshot that a request starts from, and the messages that it adds."""

    snapshot: Snapshot
    new: list[Keyed]
    # This worker knows the snapshot's ledger entries, so the ledger needs reading only if there are
    # findings.
    cached: bool
    already_logged: int = 0  # How many of the first messages in `new` the audit log already has.


@dataclass(slots=True)
class Resumer:
    snapshots: SnapshotCache
    ledger: Ledger
    caller: Caller
    compiled: CompiledPolicy
    request: Request
    size: int  # of the body, in bytes

    async def is_cold(self, queue: ColdQueue) -> bool:
        """Whether so much of the request has to be folded that it must wait for a slot."""
        items, most = self.request.items, _MOST_WARM_ITEMS
        if len(items) <= most or self.snapshots.longest(self._scope, items, most):
            return False
        if not queue.is_busy:
            return True
        # A client that trims its history has a new prefix on every turn. A link spares it the wait.
        await queue.wait_to_parse(self.size)
        return len((await self.start()).new) > most

    async def start(self) -> Start:
        if self.request.parent:
            return await self._from_parent(self.request.parent)
        base, covered = await self._from_prefix()
        new = await self._keyed_messages(base, covered)
        replies = [n for n, keyed in enumerate(new) if keyed.located.message.role == "assistant"]
        if not replies:
            return Start(base, new, cached=True)
        relayed = self._latest_relayed(new, replies)
        if relayed and not self._is_rewritten(base, new, relayed[0], replies[-1]):
            return Start(relayed[1], new[relayed[0] :], cached=True, already_logged=1)
        linked = await self._from_link(base, new, replies[::-1][:_REPLIES_TRIED_BY_LINK])
        return linked or Start(base, new, cached=False)

    def keep(self, snapshot: Snapshot, items: int | None) -> None:
        """Caches a snapshot under the request's first `items` items.

        Without `items`, only a link can find the snapshot again.
        """
        if items and not self.request.parent and snapshot.state.turns:
            self.snapshots.keep(self._scope, self.request.items.prefix(items), snapshot)
        else:
            self.snapshots.keep("", id(snapshot), snapshot)

    @property
    def _scope(self) -> str:
        return f"{self.caller.scope} {self.caller.own_id} {self.compiled.version}"

    def _latest_relayed(self, new: list[Keyed], replies: list[int]) -> tuple[int, Snapshot] | None:
        """Finds the latest reply that this worker relayed after exactly the same messages.

        Returns the reply's index in `new`, and the snapshot before it.
        """
        found = []
        for reply in replies[-_REPLIES_TRIED_IN_CACHE:]:
            snapshot = self.snapshots.linked(new[reply].key)
            if snapshot and self._has_current_policy(snapshot):
                found.append((reply, snapshot))
                # The prefix lookup missed because the client changed a message's bytes, as when it
                # moves a cache marker. Cache the snapshot under the new bytes too.
                if reply and new[reply - 1].located.message.role != "assistant":
                    self.keep(snapshot, new[reply - 1].located.item + 1)
        return found[-1] if found else None

    def _is_rewritten(self, base: Snapshot, new: list[Keyed], relayed: int, last: int) -> bool:
        """Whether a link may lead to a fuller record of the turns since `new[relayed]`.

        That is so if the last reply has a cached link, or if the client has replaced some of the
        content by references or placeholders.
        """
        if relayed == last:
            return False
        since = [keyed.located for keyed in new[relayed:]]
        return bool(self.snapshots.linked(link_of(self.caller, base, new, last) or "")) or any(
            located.references or is_elided(located.message) for located in since
        )

    async def _from_prefix(self) -> tuple[Snapshot, int]:
        """The cached snapshot for the request's first items, and how many of them it covers."""
        found = self.snapshots.longest(self._scope, self.request.items)
        if found is None:
            return self._fresh(), 0
        # One run's trimmed history may be another's whole history.
        carried, linked = found[0].carried_run_key, found[0].trail.run_key
        if carried and not await is_one_run(self.ledger, carried, linked):
            return self._fresh(), 0
        return found

    async def _from_parent(self, parent: str) -> Start:
        link = id_link(self.caller, parent)
        # Another replica may have added to a history that the provider keeps, so the cached
        # snapshot may be stale.
        snapshot = None if self.request.shared_history else self.snapshots.linked(link)
        cached = snapshot is not None and self._has_current_policy(snapshot)
        if not cached:
            found = await load_checkpoint([link], self.ledger, self.compiled)
            snapshot = found[1] if found else None
        if snapshot is None:
            metrics.count("unknown_parent")
            snapshot = self._fresh(parent)
        return Start(snapshot, await self._keyed_messages(snapshot, 0), cached)

    async def _from_link(
        self, base: Snapshot, new: list[Keyed], replies: list[int]
    ) -> Start | None:
        links = {link: n for n in replies if (link := link_of(self.caller, base, new, n))}
        found = await find_snapshot(list(links), self.snapshots, self.ledger, self.compiled)
        if found is None:
            return None
        link, snapshot, was_cached = found
        reply = links[link]
        if not fits(snapshot, base, new, reply):
            return None
        whole_history = self._has_whole_history(snapshot, base, new, reply)
        cached = was_cached and reply == replies[0]
        snapshot = snapshot.copy()
        snapshot.has_trimmed_turns |= not whole_history
        # A snapshot that is found by a provider's id already includes the reply.
        if new[reply].located.references:
            anchor = new[reply].identity
            snapshot.trail = msgspec.structs.replace(snapshot.trail, turn_identity=anchor)
            rest = [keyed.located for keyed in new[reply + 1 :]]
            return Start(snapshot, chain(snapshot.trail.key, rest), cached)
        turns_in_request = base.state.turns + sum(
            keyed.located.message.role == "assistant" for keyed in new[:reply]
        )
        if (
            whole_history and not self._has_current_policy(snapshot)
        ) or snapshot.state.turns < turns_in_request:
            return None  # Judging the request's own messages gives a better snapshot.
        tail = chain(snapshot.trail.key, [keyed.located for keyed in new[reply:]])
        if not whole_history:
            carried = base.carried_run_key or trail_after(base.trail, new).run_key
            if not await is_one_run(
                self.ledger, carried, trail_after(snapshot.trail, tail).run_key
            ):
                return None
            snapshot.carried_run_key = carried
        return Start(snapshot, tail, cached, already_logged=1)

    def _has_whole_history(
        self, snapshot: Snapshot, base: Snapshot, new: list[Keyed], reply: int
    ) -> bool:
        return snapshot.trail.key == (new[reply - 1].key if reply else base.trail.key)

    def _has_current_policy(self, snapshot: Snapshot) -> bool:
        return snapshot.policy == self.compiled.version

    def _fresh(self, parent: str = "") -> Snapshot:
        key = digest(self.caller.root, parent) if parent else self.caller.root
        return Snapshot(
            self.compiled.judge.start(), Trail(key, news_key=key), self.compiled.version
        )

    async def _keyed_messages(self, base: Snapshot, start: int) -> list[Keyed]:
        return await in_thread_if_large(
            self.size, lambda: chain(base.trail.key, self.request.messages(start))
        )
