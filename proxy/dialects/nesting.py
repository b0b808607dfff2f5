"""How deep a JSON text nests, without parsing it.

A scan costs as much as several parses. But an agent's request begins as its last one did, so the
text is scanned in blocks, and what a block does to the depth is remembered by its hash.
"""

from itertools import accumulate
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

_BLOCK = 8192
_MOST_REMEMBERED = 16384  # about 3 MB, for 128 MB of text

_UP, _DOWN = b"\x01", b"\xff"  # 1 and -1 as signed bytes
_STEPS = bytes.maketrans(b"[{]}", _UP * 2 + _DOWN * 2)
_FILLER = bytes(set(range(256)) - set(b'[{]}"'))

_OUTSIDE, _IN_STRING, _IN_ESCAPE = range(3)


class _Effect(NamedTuple):
    peak: int
    rise: int
    ends: int  # outside a string, in one, or in an escape


_remembered: dict[int, _Effect] = {}


def deeper_than(body: bytes, limit: int) -> bool:
    """Whether arrays and objects nest more than `limit` deep. `[]` is one deep."""
    view = memoryview(body)
    depth, place = 0, _OUTSIDE
    for start in range(0, len(body), _BLOCK):
        block = view[start : start + _BLOCK]
        if len(block) < _BLOCK and depth + sum(map(body[start:].count, b"[{")) <= limit:
            return False  # the last block is never seen again, and counting is quicker
        key = xxh3_64_intdigest(block) + place
        if (effect := _remembered.get(key)) is None:
            effect = _scan(bytes(block), place)
            if len(block) == _BLOCK:
                if len(_remembered) >= _MOST_REMEMBERED:
                    _remembered.clear()
                _remembered[key] = effect
        peak, rise, place = effect
        if depth + peak > limit:
            return True
        depth += rise
    return False


def _scan(block: bytes, place: int) -> _Effect:
    if place == _IN_ESCAPE:
        block = block[1:]
    block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
    quoted = place != _OUTSIDE
    pieces = [b""]
    if not quoted or b'"' in block:
        pieces = block.translate(_STEPS, _FILLER).split(b'"')
    # A step down and up again reaches no new height.
    steps = memoryview(b"".join(pieces[quoted::2]).replace(_DOWN + _UP, b"")).cast("b")
    ends = _OUTSIDE
    if quoted == len(pieces) % 2:
        ends = _IN_ESCAPE if block.endswith(b"\\") else _IN_STRING
    return _Effect(max(accumulate(steps, initial=0)), sum(steps), ends)
