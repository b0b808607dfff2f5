"""Hashes that are the same in every process, and small sets of them."""

import re
from array import array
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest, xxh32_intdigest

_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")  # no spaces between words
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be but by can could current currently do does for from
        how i if in into is it its me my now of on or our please right s should so some t that the
        their them then there these this those to today us was we were what when where which who
        why will with would you your""",
    )
)


def digest(data: bytes | memoryview) -> int:
    """Never 0, which stands for "none". 60 bits make the smallest Python int that will do."""
    return xxh3_64_intdigest(data) >> 4 or 1


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def mixed(*parts: int) -> int:
    return digest(array("Q", parts).tobytes())


def with_media(key: int, media: tuple[int, ...]) -> int:
    return mixed(key, *(item % (1 << 64) for item in media)) if media else key


def shown(fingerprint: int) -> str:
    return f"{fingerprint:015x}"[:12]


def words_of(text: str) -> list[str]:
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", text)
    return _WORD.findall(text.lower())


def meaningful(words: Iterable[str]) -> list[str]:
    """Without stop words, and without the s of a plural."""
    return [
        word[:-1] if len(word) > 3 and word[-1] == "s" else word
        for word in words
        if word not in _STOP_WORDS
    ]


def sketch(items: Iterable[str], most: int) -> bytes:
    """The lowest hashes of a set: a sample that stays alike for sets that are alike."""
    hashes = sorted({xxh32_intdigest(utf8(item)) for item in items})
    return array("I", hashes[:most]).tobytes()


def members(sketched: bytes) -> frozenset[int]:
    return frozenset(memoryview(sketched).cast("I"))


def overlap(one: bytes, other: bytes) -> float:
    """The share of the larger set that the other has too."""
    size = max(len(one), len(other)) // 4
    return len(members(one) & members(other)) / size if size else 0.0
