"""What differs between a call or result and its earlier repeat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Indel, Prefix

_WORDS = re.compile(r"\w+(?:[-.:]\w+)*|\s+|.", re.DOTALL)
_COMPARED = 4000  # characters, from the first difference on; the cost is quadratic
_CONTEXT = 24
_LONGEST_CHANGE = 160
_MOST_CHANGES = 6
_SLIGHT = 100  # characters removed and added


@dataclass(frozen=True)
class Piece:
    kind: Literal["same", "removed", "added", "gap"]
    text: str = ""


def differences(before: str, after: str) -> list[Piece]:
    """The first few changed words with a little context. Empty if the texts are equal."""
    if before == after:
        return []
    start = max(Prefix.similarity(before, after) - 4 * _CONTEXT, 0)
    old, new = (_WORDS.findall(text[start : start + _COMPARED]) for text in (before, after))
    stretches = _stretches(old, new)
    pieces = [Piece("gap")] if start else []
    changes = 0
    for number, (removed, added) in enumerate(stretches):
        if removed == added:
            pieces += _context(added, opens=number == 0, closes=number == len(stretches) - 1)
        elif (changes := changes + 1) > _MOST_CHANGES:
            break
        else:
            pieces += _change("removed", removed)
            pieces += _change("added", added)
    if changes > _MOST_CHANGES or max(len(before), len(after)) > start + _COMPARED:
        pieces.append(Piece("gap"))
    return [p for n, p in enumerate(pieces) if p.kind != "gap" or pieces[n - 1 : n] != [p]]


def is_slight(before: str, after: str) -> bool:
    """Whether the differences are few enough to take in at a glance, and more than spacing."""
    start = Prefix.similarity(before, after)
    old, new = ("".join(text[start : start + _COMPARED].split()) for text in (before, after))
    return 0 < Indel.distance(old, new, score_cutoff=_SLIGHT) <= _SLIGHT


def _stretches(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Pairs of (old, new) text, equal and changed in turn. A lone space doesn't split a change."""
    stretches: list[tuple[str, str]] = []
    steps = Indel.opcodes(old, new).as_list()
    for number, (tag, old_start, old_end, new_start, new_end) in enumerate(steps):
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        joins = tag != "equal" or (len(added) <= 1 and number < len(steps) - 1)
        if joins and stretches and stretches[-1][0] != stretches[-1][1]:
            stretches[-1] = (stretches[-1][0] + removed, stretches[-1][1] + added)
        else:
            stretches.append((removed, added))
    return stretches


def _context(text: str, *, opens: bool, closes: bool) -> list[Piece]:
    if len(text) <= 2 * _CONTEXT:
        return [Piece("same", text)]
    head = [] if opens else [Piece("same", text[:_CONTEXT])]
    tail = [] if closes else [Piece("same", text[-_CONTEXT:])]
    return [*head, Piece("gap"), *tail]


def _change(kind: Literal["removed", "added"], text: str) -> Iterator[Piece]:
    if text:
        yield Piece(kind, text[:_LONGEST_CHANGE])
    if len(text) > _LONGEST_CHANGE:
        yield Piece("gap")
