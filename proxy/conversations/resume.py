"""Finds the best known history for a request to go on from.

Most requests repeat an earlier one and add a turn, so they are found by prefix. Where the client
trims its history or leaves it with the provider, a link leads back. With neither, only what the
request carries is judged.
"""

from dataclasses import dataclass

import msgspec

from detectors.results import is_elided
from proxy import metrics
from proxy.conversations.history import History, Trail
from proxy.conversations.keys import Keyed, chain, digest
from proxy.conversations.links import first_known, first_stored, id_link, is_sure, link_of
from proxy.conversations.memo import Memo
from proxy.conversations.names import Caller
from proxy.dialects.protocol import Request
from proxy.pacing import sized
from proxy.store.ledger import Ledger
from proxy.teams.team import Ruling

_REPLIES_RECALLED = 8  # in this worker's memory
_REPLIES_TRIED = 3  # in the ledger


@dataclass(slots=True)
class Start:
    history: History
    new: list[Keyed]  # the messages that follow it
    cached: bool  # this worker was there, so the ledger has no news unless there are findings
    stored: int = 0  # how many of `new` the audit log has already


@dataclass(slots=True)
class Resumer:
    memo: Memo
    ledger: Ledger
    caller: Caller
    ruling: Ruling
    request: Request
    size: int  # of the body, in bytes

    async def start(self) -> Start:
        if self.request.parent:
            return await self._from_parent(self.request.parent)
        base, covered = self.memo.longest(self._scope, self.request.items) or (self._fresh(), 0)
        new = await self._read(base, covered)
        replies = [n for n, keyed in enumerate(new) if keyed.located.message.role == "assistant"]
        if not replies:
            return Start(base, new, cached=True)
        served = self._served(new, replies)
        if served and not self._is_rewritten(base, new, served[0], replies[-1]):
            return Start(served[1], new[served[0] :], cached=True, stored=1)
        linked = await self._from_link(base, new, replies[::-1][:_REPLIES_TRIED])
        return linked or Start(base, new, cached=False)

    def keep(self, history: History, items: int | None) -> None:
        """Remembers a history: as that of the first `items` items, or only for its links."""
        if items and not self.request.parent and history.state.turns:
            self.memo.keep(self._scope, self.request.items.prefix(items), history)
        else:
            self.memo.keep("", id(history), history)

    @property
    def _scope(self) -> str:
        return f"{self.caller.scope} {self.caller.own_id} {self.ruling.version}"

    def _served(self, new: list[Keyed], replies: list[int]) -> tuple[int, History] | None:
        """The latest reply that this worker relayed after these very messages, and that history."""
        found = []
        for reply in replies[-_REPLIES_RECALLED:]:
            history = self.memo.linked(new[reply].key)
            if history and self._is_current(history):
                found.append((reply, history))
                # The client has re-spelled a message, as when a cache marker moves on.
                if reply and new[reply - 1].located.message.role != "assistant":
                    self.keep(history, new[reply - 1].located.item + 1)
        return found[-1] if found else None

    def _is_rewritten(self, base: History, new: list[Keyed], served: int, last: int) -> bool:
        """Whether other requests told more about the turns since `served` than this one does."""
        if served == last:
            return False
        since = [keyed.located for keyed in new[served:]]
        return bool(self.memo.linked(link_of(self.caller, base, new, last) or "")) or any(
            located.references or is_elided(located.message) for located in since
        )

    async def _from_parent(self, parent: str) -> Start:
        link = id_link(self.caller, parent)
        # Another replica may have added to a shared history since this one saw it.
        history = None if self.request.shared_history else self.memo.linked(link)
        cached = history is not None and self._is_current(history)
        if not cached:
            found = await first_stored([link], self.ledger, self.ruling)
            history = found[1] if found else None
        if history is None:
            metrics.count("unknown_parent")
            history = self._fresh(parent)
        return Start(history, await self._read(history, 0), cached)

    async def _from_link(self, base: History, new: list[Keyed], replies: list[int]) -> Start | None:
        links = {link: n for n in replies if (link := link_of(self.caller, base, new, n))}
        found = await first_known(list(links), self.memo, self.ledger, self.ruling)
        if found is None:
            return None
        link, history, remembered = found
        reply = links[link]
        if not is_sure(history, base, new, reply):
            return None
        carried = self._is_carried(history, base, new, reply)
        cached = remembered and reply == replies[0]
        history = history.copy()
        history.uncarried |= not carried
        if new[reply].located.references:  # then the history has the reply in it
            anchor = new[reply].identity
            history.trail = msgspec.structs.replace(history.trail, turn_identity=anchor)
            rest = [keyed.located for keyed in new[reply + 1 :]]
            return Start(history, chain(history.trail.key, rest), cached)
        turns_carried = base.state.turns + sum(
            keyed.located.message.role == "assistant" for keyed in new[:reply]
        )
        if (carried and not self._is_current(history)) or history.state.turns < turns_carried:
            return None  # the request itself tells more
        rest = [keyed.located for keyed in new[reply:]]
        return Start(history, chain(history.trail.key, rest), cached, stored=1)

    def _is_carried(self, history: History, base: History, new: list[Keyed], reply: int) -> bool:
        return history.trail.key == (new[reply - 1].key if reply else base.trail.key)

    def _is_current(self, history: History) -> bool:
        return history.policy == self.ruling.version

    def _fresh(self, parent: str = "") -> History:
        key = digest(self.caller.root, parent) if parent else self.caller.root
        return History(self.ruling.judge.start(), Trail(key, news_key=key), self.ruling.version)

    async def _read(self, base: History, start: int) -> list[Keyed]:
        return await sized(self.size, lambda: chain(base.trail.key, self.request.messages(start)))
