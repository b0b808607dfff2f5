"""A conversation as it stood after some message."""

from dataclasses import dataclass, field

import msgspec

from detectors.judge import Judge, State
from proxy.conversations.keys import Keyed, digest
from proxy.store.records import LedgerEntry

_MOST_STOP_KEYS = 16


class Trail(msgspec.Struct, frozen=True):
    """The keys of a snapshot's notable messages, by which ledger entries and links are found.

    Checkpoints store these fields by name, so the stored names can never change.
    """

    key: str  # The key of the last message.
    last: str = ""  # The identity of the last message.
    opening: str = ""  # The identity of the first message.
    # The bare key of the last message that was news: neither a stop by Loopfuse nor an automatic
    # prompt to go on.
    news_key: str = ""
    origin: str = ""  # The key of the first assistant message.
    turn_key: str = ""  # The key of the latest assistant message.
    turn_identity: str = ""  # The identity of the latest assistant message.
    results_key: str = ""  # The key of the message after which the latest turn's nudge goes.
    # Some call so far had a random id from the provider.
    has_random_ids: bool = msgspec.field(default=False, name="issued")
    # The key of the reply at which runs are counted: the first with a random id, else the first.
    run_key: str = ""

    def is_counted_at(self, reply: Keyed) -> bool:
        return not self.origin or (reply.has_random_id and not self.has_random_ids)

    def after(self, keyed: Keyed, is_news: bool) -> "Trail":
        message, key, identity = keyed.located.message, keyed.key, keyed.identity
        news_key = keyed.bare_key if is_news else self.news_key
        ends = (key, identity, self.opening or identity, news_key)
        if message.role == "assistant":
            has_random_ids = self.has_random_ids or keyed.has_random_id
            run_key = key if self.is_counted_at(keyed) else self.run_key
            return Trail(*ends, self.origin or key, key, identity, key, has_random_ids, run_key)
        is_result = message.role == "tool" or self.key == self.turn_key or not self.origin
        turn = (self.turn_key, self.turn_identity, key if is_result else self.results_key)
        return Trail(*ends, self.origin, *turn, self.has_random_ids, self.run_key)


class Place(msgspec.Struct, frozen=True):
    """Where a nudge or a rescue goes in any request that begins with the same items."""

    after: int
    drops: tuple[int, ...]
    prefix_length: int  # How many items must be the same.
    prefix_hash: int


class FoldedReply(msgspec.Struct, frozen=True):
    """The state after a reply, kept so that the request that carries it need not fold it again."""

    message_hash: str  # Of the whole message, since keys ignore what clients reformat.
    state: State


class _Checkpoint(msgspec.Struct):
    """A snapshot as the ledger stores it. The stored field names can never change."""

    state: bytes
    trail: Trail
    policy: str
    entries: tuple[LedgerEntry, ...]
    reset_at: int
    has_trimmed_turns: bool = msgspec.field(name="uncarried")
    total_key: str = ""


@dataclass(slots=True, weakref_slot=True)
class Snapshot:
    """The judge's state and the ledger's entries, as they stood after some message.

    Requests share a cached snapshot, so once it is in the cache only `entries`, `total_key`,
    `places` and `folded_reply` may change.
    """

    state: State
    trail: Trail
    policy: str  # The version of the policy under which `state` was built.
    entries: tuple[LedgerEntry, ...] = ()
    reset_at: int = -1  # The turn of the last reset by an operator that `state` reflects.
    # The snapshot covers turns that the client has since dropped or rewritten.
    has_trimmed_turns: bool = False
    total_key: str = ""  # The key of the latest message under which the run's spending was found.
    # If a link led here: the run key that the request's own messages have. It is not stored.
    carried_run_key: str = ""
    places: dict[LedgerEntry, Place] = field(default_factory=dict)  # These are not stored either.
    folded_reply: FoldedReply | None = None  # Nor is this.

    @property
    def stop_keys(self) -> list[str]:
        """The keys of the stops since the last news. A stop of this request gets the last one.

        A request that has grown by a stop or a prod has a key of its own, so that its stops don't
        count against a run that has only just got to the news.
        """
        news, grown = self.trail.news_key, self.state.position - self.state.news_at
        return [news, *(digest(news, n) for n in range(min(grown, _MOST_STOP_KEYS)))]

    def copy(self) -> "Snapshot":
        unstored = self.carried_run_key, self.places, self.folded_reply
        return Snapshot(self.state.copy(), *self._stored(), *unstored)

    def advance(self, judge: Judge, keyed: Keyed) -> None:
        message, references = keyed.located.message, keyed.located.references
        if references and not message.text and not message.calls:
            # A reference hides the reply's content. Its identity is used as the text, so that
            # different references don't look like repeated empty replies.
            message = msgspec.structs.replace(message, text=keyed.identity)
        folded, self.folded_reply = self.folded_reply, None
        if folded and folded.message_hash == digest(message):
            self.state = folded.state.copy()
        else:
            judge.advance(self.state, message)
        self.trail = self.trail.after(keyed, self.state.news_at == self.state.position)

    def after_reply(self, judge: Judge, reply: Keyed) -> "Snapshot":
        """A copy that ends with the reply. This snapshot keeps its state as `folded_reply`."""
        after = self.copy()
        after.advance(judge, reply)
        self.folded_reply = FoldedReply(digest(reply.located.message), after.state)
        return after

    def reset(self, judge: Judge, turn: int) -> None:
        """Applies an operator's reset at `turn`, unless it is still ahead or already applied."""
        if self.reset_at < turn <= self.state.turns:
            judge.forget(self.state)
            self.reset_at, self.folded_reply = turn, None

    def note(self, entry: LedgerEntry) -> None:
        """Adds a ledger entry, replacing any with the same key, kind and shadow flag."""
        slot = (entry.key, entry.kind, entry.shadow)
        self.entries = (*(e for e in self.entries if (e.key, e.kind, e.shadow) != slot), entry)

    def dump(self) -> bytes:
        state = self.state.dump(compress=False)  # The ledger compresses it, and far faster.
        return msgspec.msgpack.encode(_Checkpoint(state, *self._stored()))

    @classmethod
    def load(cls, judge: Judge, checkpoint: bytes) -> "Snapshot":
        state, *rest = msgspec.structs.astuple(msgspec.msgpack.decode(checkpoint, type=_Checkpoint))
        return cls(judge.load(state), *rest)

    def _stored(self) -> tuple[Trail, str, tuple[LedgerEntry, ...], int, bool, str]:
        trimmed = self.has_trimmed_turns
        return self.trail, self.policy, self.entries, self.reset_at, trimmed, self.total_key
