"""Leaves the middle out of a huge string, such as a log that a tool printed, before it is decoded.

Decoding ten megabytes takes eight times the memory, and holds up every other request meanwhile.
Detectors and rules read less than is kept at each end and hash the rest, as this does. The audit
log keeps less still. What goes upstream is never changed.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from msgspec import Raw
from xxhash import xxh3_128_hexdigest

from proxy.dialects.decoding import load
from proxy.dialects.edits import Edit, apply

_KEPT = 550_000  # characters at each end, at least
_LARGE_BYTES = 3 << 20
_PIECE_BYTES = 65536

_GAP = re.compile(r"\n\[left out: ([0-9]{1,12}) characters, [0-9a-f]{32}\]\n")
_INSIDE = re.compile(rb'(?:[^"\\]++|\\u.{4}|\\[^u])*+')
# To the end of the line, so that noise of another length moves no cut, or else of the character.
_ONWARDS = re.compile(rb'(?:[^"\\]|\\u.{4}|\\[^un]){0,1000}+\\n|\\u[dD][c-fC-F]..|[\x80-\xbf]{0,3}')


def abridged(item: Raw) -> bytes | Raw:
    if len(item) <= _LARGE_BYTES:
        return item
    text, edits = bytes(item), []
    for cuts in _long_strings(text):
        pieces = (load(b'"%b"' % text[start:end]) or "" for start, end in pairwise(cuts))
        before = list(accumulate(map(len, pieces), initial=0))  # characters, at each cut
        first, last = bisect_left(before, _KEPT), bisect_right(before, before[-1] - _KEPT) - 1
        if first < last:
            middle = xxh3_128_hexdigest(memoryview(text)[cuts[first] : cuts[last]]).encode()
            gap = rb"\n[left out: %d characters, %b]\n" % (before[last] - before[first], middle)
            edits.append(Edit(cuts[first], cuts[last], gap))
    return apply(text, edits)


def full_length(text: str) -> int:
    """With what was left out of it."""
    gaps = _GAP.finditer(text, _KEPT)
    return len(text) + sum(int(gap[1]) - len(gap[0]) for gap in gaps)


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
        if at - cuts[0] > 2 * _KEPT:
            yield cuts
        at += 1


def _past(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start, start + _PIECE_BYTES)
    return found.end() if found else start
