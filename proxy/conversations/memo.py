"""This worker's recent histories. Dropping any of them costs time and changes no verdict."""

from weakref import WeakValueDictionary

from cachetools import LRUCache

from proxy.conversations.history import History
from proxy.dialects.items import Items

BUDGET_BYTES = 64 * 1024 * 1024
_OVERHEAD_BYTES = 2048
# How far back from a request's end a known prefix is looked for.
_LOOKBACK_ITEMS = 256


class Memo:
    def __init__(self, budget_bytes: int = BUDGET_BYTES) -> None:
        self._budget = budget_bytes
        self._histories: LRUCache[tuple[str, int], History] = LRUCache(budget_bytes, _weight)
        self._links: WeakValueDictionary[str, History] = WeakValueDictionary()

    def keep(self, scope: str, prefix: int, history: History) -> None:
        if _weight(history) <= self._budget:
            self._histories[scope, prefix] = history

    def longest(self, scope: str, items: Items) -> tuple[History, int] | None:
        """The history that covers the most items, and how many it covers."""
        for count in range(len(items), max(len(items) - _LOOKBACK_ITEMS, 0), -1):
            if (key := (scope, items.prefix(count))) in self._histories:
                return self._histories[key], count
        return None

    def link(self, link: str, history: History) -> None:
        """Lasts for as long as the history is kept."""
        self._links[link] = history

    def linked(self, link: str) -> History | None:
        return self._links.get(link)


def _weight(history: History) -> int:
    return history.state.weight + _OVERHEAD_BYTES
