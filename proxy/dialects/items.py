"""The items of a request's list, which are cut from its text only when someone asks."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import overload

from msgspec import Raw
from xxhash import xxh3_64_intdigest


def hashes_of(items: Sequence[Raw]) -> "array[int]":
    return array("Q", map(xxh3_64_intdigest, items))


class Items(Sequence[Raw]):
    def __init__(self, cut: Callable[[int], Raw], hashes: "array[int]", indexes: range) -> None:
        self._cut = cut
        self._hashes = hashes
        self._indexes = indexes

    @classmethod
    def of(cls, items: list[Raw]) -> "Items":
        return cls(items.__getitem__, hashes_of(items), range(len(items)))

    def prefix(self, count: int) -> int:
        """Stands for the exact bytes of the first `count` items."""
        start = self._indexes.start
        return xxh3_64_intdigest(self._hashes[start : start + count])

    def __len__(self) -> int:
        return len(self._indexes)

    def __iter__(self) -> Iterator[Raw]:
        return map(self._cut, self._indexes)

    @overload
    def __getitem__(self, index: int) -> Raw: ...

    @overload
    def __getitem__(self, index: slice) -> "Items": ...

    def __getitem__(self, index: int | slice) -> "Raw | Items":
        if isinstance(index, slice):
            return Items(self._cut, self._hashes, self._indexes[index])
        return self._cut(self._indexes[index])


NO_ITEMS = Items.of([])
