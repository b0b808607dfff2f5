"""Parses a request, less the items that an earlier one began with.

An agent's list of items begins as its last one did. So the list's bytes are hashed in blocks, which
takes a twentieth of the time of parsing them, and each hash remembers the items up to there. Those
are cut out, and only the rest is checked for depth and parsed. Forgetting them costs only time.
"""

import re
import secrets
import threading
from array import array
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache
from msgspec import DecodeError, Raw
from msgspec.json import Decoder
from xxhash import xxh3_64_intdigest

from proxy.dialects.decoding import read_request
from proxy.dialects.edits import located
from proxy.dialects.items import Items, hashes_of
from proxy.dialects.nesting import check_depth, deeper_than

T = TypeVar("T")

_BLOCK = 8192
_BUDGET_BYTES = 8 << 20
_SEED = secrets.randbits(32)
# Takes the place of what was cut out. If the parser finds it first in the list, the cut was there.
_STAND_IN = b'"%b"' % secrets.token_hex(8).encode()


class _Known(NamedTuple):
    """The first items of a list. Offsets count from just inside its bracket."""

    starts: "array[int]"
    ends: "array[int]"
    hashes: "array[int]"


_NOTHING = _Known(array("Q"), array("Q"), array("Q"))
_known: LRUCache[int, _Known] = LRUCache(_BUDGET_BYTES, lambda known: 600 + 24 * len(known.ends))
_lock = threading.Lock()  # large bodies are read in threads


class Skimmer(Generic[T]):
    """Reads bodies of the shape `kind`, whose `field` is a list of `Raw` items."""

    def __init__(self, kind: type[T], field: str) -> None:
        self._decoder = Decoder(kind, float_hook=float)
        self._field = field
        self._opening = re.compile(rb'"%b"\s*:\s*\[' % field.encode())

    def read(self, body: bytes, max_depth: int) -> tuple[T, bytes, Items | None]:
        """The body's fields, the text that they are from (see `read_request`), and its items."""
        opening = self._opening.search(body) if len(body) > _BLOCK else None
        if opening is None:
            head, text, new = self._parse(body, max_depth)
            return head, text, None if new is None else Items.of(new)
        origin = opening.end()
        view = memoryview(body)[origin:]
        keys = _block_keys(view, max_depth)
        known, blocks = _recall(keys)
        if known.ends and (skimmed := self._skim(body, origin, known, max_depth)):
            (head, new), text = skimmed, body
        else:
            head, text, new = self._parse(body, max_depth)
            known, blocks = _NOTHING, 0
        if new is None:
            return head, text, None
        hashes, skipped = known.hashes + hashes_of(new), len(known.ends)
        if text is body and blocks < len(keys):
            _remember(keys, body, origin, known, new, hashes)

        def cut(index: int) -> Raw:
            if index >= skipped:
                return new[index - skipped]
            return Raw(view[known.starts[index] : known.ends[index]])

        return head, text, Items(cut, hashes, range(len(hashes)))

    def _parse(self, body: bytes, max_depth: int) -> tuple[T, bytes, list[Raw] | None]:
        check_depth(body, max_depth)
        head, text = read_request(self._decoder, body)
        listed = getattr(head, self._field)
        return head, text, listed if type(listed) is list else None

    def _skim(
        self, body: bytes, origin: int, known: _Known, max_depth: int
    ) -> tuple[T, list[Raw]] | None:
        """None if anything is amiss. Parsing the whole body then tells what."""
        view = memoryview(body)
        rest = b"".join((view[:origin], _STAND_IN, view[origin + known.ends[-1] :]))
        if deeper_than(rest, max_depth):
            return None
        try:
            head = self._decoder.decode(rest)
        except (DecodeError, UnicodeError, RecursionError):
            return None
        listed = getattr(head, self._field)
        cut_there = type(listed) is list and listed[:1] == [Raw(_STAND_IN)]
        return (head, listed[1:]) if cut_there else None


def _block_keys(view: memoryview, max_depth: int) -> list[int]:
    """Element n stands for the first n + 1 blocks, as checked against this depth."""
    key, ends = _SEED + max_depth, range(_BLOCK, len(view) + 1, _BLOCK)
    return [key := xxh3_64_intdigest(view[end - _BLOCK : end], key) for end in ends]


def _recall(keys: list[int]) -> tuple[_Known, int]:
    """What is known of the most blocks, and how many those are."""
    with _lock:
        for blocks in range(len(keys), 0, -1):
            if known := _known.get(keys[blocks - 1]):
                return known, blocks
    return _NOTHING, 0


def _remember(
    keys: list[int], body: bytes, origin: int, known: _Known, new: list[Raw], hashes: "array[int]"
) -> None:
    """Keeps the items that end within the list's whole blocks, if `new` adds any."""
    end = known.ends[-1] if known.ends else 0
    starts, ends = array("Q"), array("Q")
    for item, span in zip(new, located(body, origin + end, new), strict=True):
        if not body.startswith(item, span.start):
            return  # what looked like the list's opening was another's
        end = span.end - origin
        starts.append(span.start - origin)
        ends.append(end)
    blocks = end // _BLOCK
    if count := sum(end <= blocks * _BLOCK for end in ends):
        total = len(known.ends) + count
        more = _Known(known.starts + starts[:count], known.ends + ends[:count], hashes[:total])
        with _lock:
            if _known.getsizeof(more) <= _known.maxsize:
                _known[keys[blocks - 1]] = more
