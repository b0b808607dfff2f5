"""Leaves the middle out of a huge string, such as a log that a tool printed, before it is decoded.

Decoding ten megabytes takes eight times the memory, and holds up every other request meanwhile.
Detectors and rules read less than is kept at each end and hash the rest, as this does. The audit
log keeps less still. What goes upstream is never changed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Raw
from xxhash import xxh3_128_hexdigest

from proxy.dialects.decoding import load
from proxy.dialects.edits import Edit, apply

KEPT = 550_000  # characters at each end, at least
_LARGE_BYTES = 3 << 20
_PIECE_BYTES = 65536

_INSIDE = re.compile(rb'(?:[^"\\]++|\\u.{4}|\\[^u])*+')
# To the end of the line, so that noise of another length moves no cut, or else of the character.
_ONWARDS = re.compile(rb'(?:[^"\\]|\\u.{4}|\\[^un]){0,1000}+\\n|\\u[dD][c-fC-F]..|[\x80-\xbf]{0,3}')


def abridged(item: Raw) -> bytes | Raw:
    if len(item) <= _LARGE_BYTES:
        return item
    text, edits = bytes(item), []
    for cuts in _long_strings(text):
        start, end = _far_enough(text, cuts), _far_enough(text, reversed(cuts))
        if start < end:
            middle = xxh3_128_hexdigest(memoryview(text)[start:end])
            edits.append(Edit(start, end, rb"\n[left out: %b]\n" % middle.encode()))
    return apply(text, edits)


def _long_strings(text: bytes) -> Iterator[list[int]]:
    """For each, the places from its start to its end where it can be cut."""
    at = 0
    while at := text.find(b'"', at) + 1:
        cuts = [at]
        while not text.startswith(b'"', at):
            at = _past(_ONWARDS, text, _past(_INSIDE, text, at))
            if at == cuts[-1]:
                return  # it is not JSON
            cuts.append(at)
        if at - cuts[0] > 2 * KEPT:
            yield cuts
        at += 1


def _past(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start, start + _PIECE_BYTES)
    return found.end() if found else start


def _far_enough(text: bytes, cuts: Iterable[int]) -> int:
    """The first cut that is `KEPT` characters from where they begin, or else the last."""
    characters = 0
    for one, other in pairwise(cuts):
        characters += len(load(b'"%b"' % text[min(one, other) : max(one, other)]) or "")
        if characters >= KEPT:
            break
    return other
