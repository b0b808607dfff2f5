"""This worker's latest requests that had no assistant message, and the reply to each."""

from bisect import bisect_left, insort
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from detectors.messages import Message
from proxy.conversations.packed.pieces import Pieces
from proxy.conversations.packed.replies import Traces, probes_of, traces_of
from proxy.conversations.packed.sighting import Sighting
from proxy.dialects.protocol import Located

_MOST_KEPT = 4096
_MOST_CHARACTERS = 8_000_000
_NEIGHBOURS = 3  # on each side, in the order of the texts
_LATEST = 3
_LONGEST_STEP = 20_000  # A longer reply with no call is a document, and no step of an agent.
_SAMPLES, _SAMPLE_LENGTH = 5, 16

_Key = tuple[str, str, str]  # the root, the text and the reply's id


@dataclass(eq=False)
class Answered:
    """Most are one-shot prompts, so nothing is worked out until a later request needs it."""

    root: str
    text: str
    reply_id: str
    reply: Message | None  # None if the request was stopped.
    opening: list[Located] | None = None  # Its messages, if it is not known to be a journal.
    known: Sighting | None = None  # Set if it is.
    runs: int = 1  # The runs that got this reply and have not come back yet.

    @cached_property
    def _traces(self) -> Traces:
        return traces_of(self.reply) if self.reply else Traces([], [])

    @cached_property
    def _probes(self) -> dict[str, int]:
        """How often the request's own text had each probe of its reply."""
        if self.reply is None or len(self.reply.text) > _LONGEST_STEP:
            return {}
        return {probe: self.text.count(probe) for probe in probes_of(self.reply)}

    @cached_property
    def may_be_copied(self) -> bool:
        """Whether the reply is no action and stood in its own prompt, as labels and quotes do."""
        lines = [line for line in self.text.splitlines() if any(p in line for p in self._probes)]
        return not self._traces.calls and bool(self._traces.found_in("\n".join(lines)))

    def may_precede(self, text: str) -> bool:
        """A quick test, which nearly all unrelated requests fail."""
        if self.known:
            return self.reply is None or any(probe in text for probe in self._probes)
        return _shares_text(self.text, text) and any(
            text.count(probe) > count for probe, count in self._probes.items()
        )

    def sighting(self) -> Sighting:
        if self.known:
            return self.known
        pieces = Pieces(self.text)
        return Sighting(self.reply_id, pieces.exact, pieces.shapes, self._traces)


class Recent:
    def __init__(self) -> None:
        self._by_age: OrderedDict[_Key, Answered] = OrderedDict()
        self._keys: list[_Key] = []  # in the order of the texts
        self._characters = 0

    def add(self, answered: Answered) -> None:
        key = answered.root, answered.text, answered.reply_id
        if key in self._by_age:
            self._by_age[key].runs += 1
            return
        self._by_age[key] = answered
        insort(self._keys, key)
        self._characters += _weight(answered)
        while len(self._by_age) > _MOST_KEPT or self._characters > _MOST_CHARACTERS:
            key, oldest = self._by_age.popitem(last=False)
            del self._keys[bisect_left(self._keys, key)]
            self._characters -= _weight(oldest)

    def near(self, root: str, text: str) -> list[Answered]:
        """The caller's requests that begin most like `text`, and its latest.

        The latest serve where a prompt opens with a time or a counter.
        """
        first = bisect_left(self._keys, (root, text, ""))
        last = bisect_left(self._keys, (root, text, "~"), first)  # "~" sorts after every id.
        found = [
            *islice(reversed(self._by_age), _LATEST),
            *self._keys[max(first - _NEIGHBOURS, 0) : min(last, first + _NEIGHBOURS)],
            *self._keys[last : last + _NEIGHBOURS],
        ]
        return [self._by_age[key] for key in dict.fromkeys(found) if key[0] == root]


def _shares_text(earlier: str, later: str) -> bool:
    """Whether any of a few samples of `earlier` is in `later`. A journal keeps most of its text."""
    last = max(len(earlier) - _SAMPLE_LENGTH, 0)
    starts = range(0, last + 1, max(last // _SAMPLES, 1))
    return any(earlier[start : start + _SAMPLE_LENGTH] in later for start in starts)


def _weight(answered: Answered) -> int:
    reply = answered.reply or Message("assistant")
    said = len(reply.text) + len(reply.reasoning) + sum(len(c.arguments) for c in reply.calls)
    hashes = 80 * len(answered.known.exact) if answered.known else 0
    return len(answered.text) + said + hashes
