"""What is kept of a conversation between two messages. It is bounded and holds no message text.

Checkpoints store `State`, `Ongoing` and `Stopped` by field position. Never reorder or remove a
field. Add a new one at the end, with a default.
"""

import zlib
from typing import Any

import msgspec
from msgspec import Raw, Struct

from detectors.findings import Finding
from detectors.primitives import novelty
from detectors.turns import Open, Turn, packed_calls

_VERSION = b"\x01"
_LARGEST = 8 << 20


class Ongoing(Struct, frozen=True, array_like=True):
    """A loop found earlier. It keeps `since` fixed after the loop's first turns are dropped."""

    detector: str
    fingerprint: str
    since: int
    last: int
    stoppable: bool


class Stopped(Struct, frozen=True, array_like=True):
    """The loop that was stopped, or about to be, when a person last spoke."""

    finding: Finding
    actions: tuple[int, ...]
    outcomes: tuple[int, ...]


class State(Struct, array_like=True):
    """One conversation's state. Every field's value is immutable, so a shallow copy is enough."""

    turns: int = 0  # This field and the next two are explained in `ladder.Progress`.
    position: int = 0
    news_at: int = 0
    calls: int = 0
    repeated_calls: int = 0
    past: tuple[Turn, ...] = ()  # The completed turns since a person last spoke.
    open: Open | None = None
    ongoing: tuple[Ongoing, ...] = ()
    recent: tuple[int, ...] = ()  # The hashes of the last calls. A person's message keeps them.
    seen: bytes = b""  # The `novelty` table of the lines and words seen so far.
    # The hash and the turn of each recent user message.
    user_messages: tuple[tuple[int, int], ...] = ()
    last_user_text: int = 0  # A hash of the last user message, with nothing masked.
    clock: int = 0  # The time of day that the last user message showed, in seconds.
    repeats_asked: int = 0  # The 12 of "play it 12 times" in the person's last message.
    things_asked: int = 0  # The 12 of "start 12 workers" in the person's last message.
    polite_turns: int = 0  # How many turns in a row only exchanged thanks or goodbyes.
    stop_was_last: bool = False  # The last reply was Loopfuse's stop.
    stopped: Stopped | None = None
    # The next two fields are caches. They are saved empty, and computed again after loading.
    assessment: Any = None  # The `Assessment` of this state.
    past_calls: bytes = b""  # `packed_calls(past)`, which is much faster to search than `past`.
    # A person's message keeps the next three fields.
    vocabulary: bytes = b""  # The `novelty` table of the words in user messages and prose replies.
    exchanges: bytes = b""  # The hashes of recent prose replies, each with the message after it.
    handles: bytes = b""  # The hashes of the ids that recent actions returned.
    tries_asked: int = 0  # Like `repeats_asked`, if it also holds for a call that fails.
    tags_people: bool = False  # The client wraps a person's words in tags.
    user_numbers: tuple[int, ...] = ()  # The first number of each of the last user messages.
    # A cache that is saved empty: `past` as of the last dump, and each of those turns encoded.
    dumped_past: Any = None

    def copy(self) -> "State":
        return msgspec.structs.replace(self)

    def dump(self, *, compress: bool = True) -> bytes:
        saved = msgspec.structs.replace(
            self, past=self._encoded_past(), assessment=None, past_calls=b"", dumped_past=None
        )
        return _VERSION + zlib.compress(msgspec.msgpack.encode(saved), 1 if compress else 0)

    def _encoded_past(self) -> list[Raw]:
        """Encodes only the turns that are new, as some conversations are dumped on every turn."""
        turns, encoded = self.dumped_past or ((), ())
        known = dict(zip(map(id, turns), encoded, strict=True))
        encoded = [known.get(id(turn)) or Raw(msgspec.msgpack.encode(turn)) for turn in self.past]
        self.dumped_past = self.past, encoded
        return encoded

    @property
    def size_in_bytes(self) -> int:
        """An estimate of the state's size in memory, in bytes."""
        steps = len(self.past) * min(8, -(-self.calls // max(self.turns, 1)))
        tables = sum(map(len, (self.seen, self.vocabulary, self.exchanges, self.past_calls)))
        turns = (500 if self.dumped_past else 250) * len(self.past)
        return 2000 + tables + 100 * len(self.user_messages) + turns + 500 * steps


def load(dumped: bytes) -> State:
    if dumped[:1] != _VERSION:
        raise ValueError("not a state that this release can read")
    try:
        packed = zlib.decompressobj().decompress(dumped[1:], _LARGEST)
        state = msgspec.msgpack.decode(packed, type=State)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"a damaged state: {error}") from None
    if not {len(state.seen), len(state.vocabulary)} <= {0, novelty.SLOTS}:
        raise ValueError("a damaged state: its table of lines has the wrong size")
    state.past_calls = packed_calls(state.past)
    return state
