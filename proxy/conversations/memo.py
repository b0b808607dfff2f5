"""This worker's recent histories. Dropping any of them costs time and changes no verdict."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

from cachetools import LRUCache
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from proxy.conversations.history import History

BUDGET_BYTES = 64 * 1024 * 1024
_OVERHEAD_BYTES = 2048
# How far back from a request's end a known prefix is looked for.
_LOOKBACK_ITEMS = 256


def prefix_hashes(items: Sequence[Raw]) -> list[int]:
    """Element n stands for the exact bytes of `items[: n + 1]`."""
    seed = 0
    return [seed := xxh3_64_intdigest(item, seed) for item in items]


class Memo:
    def __init__(self, budget_bytes: int = BUDGET_BYTES) -> None:
        self._budget = budget_bytes
        self._histories: LRUCache[tuple[str, int], History] = LRUCache(budget_bytes, _weight)
        self._links: WeakValueDictionary[str, History] = WeakValueDictionary()

    def keep(self, scope: str, prefix: int, history: History) -> None:
        if _weight(history) <= self._budget:
            self._histories[scope, prefix] = history

    def longest(self, scope: str, prefixes: list[int]) -> tuple[History, int] | None:
        """The history that covers the most items, and how many it covers."""
        for count in range(len(prefixes), max(len(prefixes) - _LOOKBACK_ITEMS, 0), -1):
            if (scope, prefixes[count - 1]) in self._histories:
                return self._histories[scope, prefixes[count - 1]], count
        return None

    def link(self, link: str, history: History) -> None:
        """Lasts for as long as the history is kept."""
        self._links[link] = history

    def linked(self, link: str) -> History | None:
        return self._links.get(link)


def _weight(history: History) -> int:
    return history.state.weight + _OVERHEAD_BYTES
