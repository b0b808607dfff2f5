"""The ledger: each conversation's nudges, stops, releases, checkpoints and spending.

A change goes to this worker's memory first and then to the database, so no method raises or waits
for long when the database fails. Call all methods from one event loop.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, TypeVar

import xxhash
from cachetools import LRUCache
from sqlalchemy import Connection
from sqlalchemy.exc import DataError

from detectors.messages import Spent
from proxy import metrics
from proxy.store import ledger_rows, tables
from proxy.store.content import MOST_TOKENS
from proxy.store.database import Database
from proxy.store.db_threads import MAX_WAIT_SECONDS, DbThreads
from proxy.store.ledger_precheck import LedgerPrecheck
from proxy.store.ledger_rows import Changes, Checkpoint, Spending, StoredEntry
from proxy.store.records import LedgerEntry
from proxy.store.retention import PruneSchedule, prune_ledger

log = logging.getLogger(__name__)
T = TypeVar("T")

DAY = 86400
STOP_SECONDS = 3600
CHANCE_STOP_SECONDS = 300  # long enough to end a client's retries, which come quickly
ENTRY_SECONDS = 31 * DAY  # counted from the entry's last read, to within a day
CHECKPOINT_SECONDS = 7 * DAY
LONGEST_KEY = 200
# Changes that no request waits for, such as counts of runs, are written together, this often.
FLUSH_INTERVAL = 0.05
# `ledger_spending` holds several kinds of row, each under a prefix that ends in a space. These two
# are the ledger's own. A conversation's id, under which 0.1.0 summed, has no space in it.
_TOTAL = "total "
_RUNS = "runs "  # `tokens` holds the count

REMEMBERED_KEYS = 10_000
REMEMBERED_CHECKPOINT_BYTES = 16 << 20
UNWRITTEN_ROWS = 10_000
UNWRITTEN_CHECKPOINT_BYTES = 32 << 20
_LINK_OVERHEAD_BYTES = 300


class Ledger:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._clock = clock
        self._entries: LRUCache[str, dict[tuple[str, bool], StoredEntry]] = LRUCache(
            REMEMBERED_KEYS
        )
        self._spending: LRUCache[str, Spending] = LRUCache(REMEMBERED_KEYS)
        self._checkpoints: LRUCache[str, Checkpoint] = LRUCache(
            REMEMBERED_CHECKPOINT_BYTES, getsizeof=_bytes_in_memory
        )
        self._unwritten = Changes()
        self._flushed_at = 0.0
        self._lock = threading.Lock()
        self._pruning = PruneSchedule()
        self._precheck = LedgerPrecheck(database.file)
        self._reader = DbThreads("ledger reads", self._probe, threads=3)
        self._writer = DbThreads("ledger writes", self._maintain)

    async def read(self, keys: Sequence[str]) -> list[LedgerEntry]:
        """Returns the unexpired entries for `keys`, in that order, from the database and memory."""
        keys = list(keys)
        if not self._precheck.finds_none(tables.ledger, keys):
            for stored in await self._query(lambda c: ledger_rows.read_entries(c, keys)) or ():
                self._remember(stored)
        return self.cached(keys)

    def cached(self, keys: Sequence[str]) -> list[LedgerEntry]:
        """Like `read`, but from memory only. Reading extends the life of any entry but a stop."""
        now = self._clock()
        found = []
        for key in dict.fromkeys(filter(self._entries.__contains__, keys)):
            for stored in sorted(self._entries[key].values(), key=lambda stored: stored.written_at):
                if stored.expires_at <= now:
                    continue
                found.append(stored.entry)
                if stored.entry.kind != "stop" and stored.expires_at < now + ENTRY_SECONDS - DAY:
                    self._save_entry(
                        StoredEntry(stored.entry, stored.written_at, now + ENTRY_SECONDS)
                    )
                    self._writer.submit(self._flush)
        return found

    async def write(self, entry: LedgerEntry) -> bool:
        """Saves an entry, and returns whether the database has it yet.

        If not, the entry still applies on this worker, and the write is retried.
        """
        self._add_entry(entry)
        return bool(await self._writer.run(self._flush))

    def write_soon(self, entry: LedgerEntry) -> None:
        self._add_entry(entry)
        self._writer.submit(self._flush)

    async def save_checkpoint(self, keys: Sequence[str], state: bytes) -> None:
        self._add_checkpoint(keys, state)
        await self._writer.run(self._flush)

    def save_checkpoint_soon(self, keys: Sequence[str], state: bytes) -> None:
        self._add_checkpoint(keys, state)
        self._flush_soon()

    async def checkpoint(self, keys: Sequence[str]) -> tuple[str, bytes] | None:
        """Returns the first of `keys` that has a checkpoint, and that checkpoint's state."""
        now = self._clock()
        given = {_storable_key(key): key for key in keys}
        # Ask the database even about a key in memory: another replica may have saved a newer state.
        stored = None
        if not self._precheck.finds_none(tables.ledger_links, list(given)):
            stored = await self._query(lambda c: ledger_rows.read_checkpoint(c, list(given), now))
        for short, key in given.items():
            saved = self._checkpoints.get(short)
            if stored and stored[0] == short and (not saved or self._is_written(short)):
                return key, stored[1]
            if saved and saved.expires_at > now:
                return key, saved.state
        return None

    def add_spent(self, name: str, tokens: int, dollars: float) -> None:
        """Adds to the sum under a name. The database gets it within a second."""
        self._add_spending(name, self.plus(None, tokens, dollars))
        self._writer.start()

    def known_spent(self, name: str) -> Spent:
        """The sum under a name as of the last `sync`, with what this worker has added since."""
        return self.until_now(self._spending.get(name))

    async def sync(self, names: Sequence[str]) -> None:
        """Writes this worker's sums, and reads those of all workers under these names."""
        if names:
            await self._writer.run(self._flush)
            await self.sums(names)

    async def is_first(self, name: str) -> bool:
        """True for only one of the workers that ask about a name, or for all in an outage."""
        row = self.plus(None, 0, 0)

        def insert() -> bool:
            with self._database.write() as connection:
                return ledger_rows.insert_if_new(connection, name, row)

        return await self._writer.run(insert) is not False

    async def sums(self, names: Sequence[str]) -> dict[str, Spending]:
        stored, found = await self._read_spending(names), {}
        for name in names:
            if known := [each for each in (stored.get(name), self._spending.get(name)) if each]:
                found[name] = self._spending[name] = Spending(
                    max(each.tokens for each in known),
                    max(each.dollars for each in known),
                    min(each.started_at for each in known),
                    max(each.expires_at for each in known),
                )
        return found

    def count_run(self, key: str) -> None:
        """Counts one more run that got the reply with this key. It doesn't wait for the write."""
        self._add_spending(_RUNS + key, self.plus(None, 1, 0))
        self._flush_soon()

    async def runs(self, keys: Sequence[str]) -> list[int]:
        """For each key, how many runs were counted."""
        names = [_RUNS + key for key in keys]
        sums = await self.sums(names)
        return [sums[name].tokens if name in sums else 0 for name in names]

    async def save_total(self, keys: Sequence[str], total: Spending) -> None:
        """Saves what a run has spent up to the messages with these keys.

        Where several runs get to one message, the least is kept, so none pays for another.
        """
        totals = {_TOTAL + key: total.least(self._spending.get(_TOTAL + key)) for key in keys}
        self._spending.update(totals)
        self._queue_changes(Changes(totals=totals))
        await self._writer.run(self._flush)

    async def total(self, keys: Sequence[str]) -> tuple[str, Spending] | None:
        """Returns the first of `keys` that has a total, and that total."""
        stored = await self._read_spending([_TOTAL + key for key in keys])
        for key in keys:
            remembered = self._spending.get(_TOTAL + key)
            if found := stored.get(_TOTAL + key, remembered):
                return key, found.least(remembered)
        return None

    def plus(self, earlier: Spending | None, tokens: int, dollars: float) -> Spending:
        """Adds the cost of a reply. A figure that can't be true counts as zero."""
        now = self._clock()
        tokens = tokens if 0 <= tokens < MOST_TOKENS else 0
        more = Spending(tokens, dollars if math.isfinite(dollars) else 0, now, now + ENTRY_SECONDS)
        return earlier.plus(more) if earlier else more

    def until_now(self, spending: Spending | None) -> Spent:
        if spending is None:
            return Spent()
        return Spent(max(0, self._clock() - spending.started_at), spending.tokens, spending.dollars)

    def close(self) -> None:
        self._writer.close(self._flush if self._unwritten else None, seconds=2 * MAX_WAIT_SECONDS)
        self._reader.close(seconds=MAX_WAIT_SECONDS)
        self._precheck.close()
        self._report_loss(len(self._unwritten))

    def _is_written(self, link: str) -> bool:
        """Whether the database has this worker's latest checkpoint under `link`."""
        return link not in self._unwritten.checkpoints and not self._writer.outage

    async def _query(self, query: Callable[[Connection], T]) -> T | None:
        def job() -> T:
            with self._database.read() as connection:
                return query(connection)

        return await self._reader.run(job)

    async def _read_spending(self, keys: Sequence[str]) -> dict[str, Spending]:
        if self._precheck.finds_none(tables.ledger_spending, keys):
            return {}
        return await self._query(lambda c: ledger_rows.read_spending(c, keys)) or {}

    def _add_spending(self, name: str, more: Spending) -> None:
        known = self._spending.get(name)
        self._spending[name] = known.plus(more) if known else more
        with self._lock:
            self._unwritten.add_spending(name, more)
            # A team's spending is one row for a day, and losing it would reopen its budget.
            lost = _trim(self._unwritten.spending, UNWRITTEN_ROWS, first=_is_run_count)
        self._report_loss(lost)

    def _add_checkpoint(self, keys: Sequence[str], state: bytes) -> None:
        expires_at = self._clock() + CHECKPOINT_SECONDS
        saved = Checkpoint(xxhash.xxh3_128_hexdigest(state), state, expires_at)
        links = dict.fromkeys(map(_storable_key, keys), saved)
        if self._checkpoints.getsizeof(saved) <= self._checkpoints.maxsize:
            self._checkpoints.update(links)
        self._queue_changes(Changes(checkpoints=links))

    def _add_entry(self, entry: LedgerEntry) -> None:
        now = self._clock()
        earlier = self._entries.get(entry.key, {}).get((entry.kind, entry.shadow))
        # The new entry must replace the earlier one, even if that came from a replica whose clock
        # is ahead.
        written_at = max(now, earlier.written_at + 1e-3) if earlier else now
        self._save_entry(StoredEntry(entry, written_at, now + _life(entry)))

    def _save_entry(self, stored: StoredEntry) -> None:
        self._remember(stored)
        self._queue_changes(
            Changes(entries={(stored.entry.key, stored.entry.kind, stored.entry.shadow): stored})
        )

    def _remember(self, stored: StoredEntry) -> None:
        here = self._entries.setdefault(stored.entry.key, {})
        slot = (stored.entry.kind, stored.entry.shadow)
        known = here.get(slot, stored)
        if (stored.written_at, stored.expires_at) >= (known.written_at, known.expires_at):
            here[slot] = stored

    def _queue_changes(self, changes: Changes) -> None:
        with self._lock:
            unwritten = self._unwritten
            unwritten.add(changes)
            lost = _trim(unwritten.entries, UNWRITTEN_ROWS)
            lost += _trim(unwritten.totals, UNWRITTEN_ROWS)
            for saved in islice(changes.checkpoints.values(), 1):
                room = UNWRITTEN_CHECKPOINT_BYTES // _bytes_in_memory(saved)
                lost += _trim(unwritten.checkpoints, max(room, len(changes.checkpoints)))
        self._report_loss(lost)

    def _flush_soon(self) -> None:
        now = time.monotonic()
        if now >= self._flushed_at + FLUSH_INTERVAL:
            self._flushed_at = now
            self._writer.submit(self._flush)
        elif now >= self._flushed_at:  # No write is scheduled yet.
            self._flushed_at += FLUSH_INTERVAL
            delay = self._flushed_at - now
            asyncio.get_running_loop().call_later(delay, self._writer.submit, self._flush)

    def _flush(self) -> bool:
        with self._lock:
            changes, self._unwritten = self._unwritten, Changes()
        if not changes:
            return True
        durable = any(kind != "name" for _, kind, _ in changes.entries)
        try:
            with self._database.write(durable=durable) as connection:
                ledger_rows.write_changes(connection, changes)
        except (DataError, ValueError):  # retrying these rows would block every later write
            self._report_loss(len(changes))
            return False
        except Exception:
            with self._lock:
                changes.add(self._unwritten)
                self._unwritten = changes
            raise
        return True

    def _maintain(self) -> bool:
        """Retries unwritten changes and deletes some expired rows. True means more is left."""
        self._flush()
        return self._pruning.step(lambda: prune_ledger(self._database, self._clock()))

    def _probe(self) -> bool:
        """During an outage, tries a read to find out whether the database is back."""
        if self._reader.outage:
            with self._database.read() as connection:
                ledger_rows.read_entries(connection, [""])
        return False

    def _report_loss(self, count: int) -> None:
        if count:
            metrics.count("ledger_lost", count)
            log.warning("%d ledger rows could not be written and were given up", count)


def _life(entry: LedgerEntry) -> int:
    if entry.kind != "stop":
        return ENTRY_SECONDS
    return CHANCE_STOP_SECONDS if entry.finding and entry.finding.by_chance else STOP_SECONDS


def _bytes_in_memory(saved: Checkpoint) -> int:
    return len(saved.state) + _LINK_OVERHEAD_BYTES


def _storable_key(key: str) -> str:
    """Hashes a key that is long or not printable ASCII.

    A checkpoint's key may hold a provider's id, which can be any text.
    """
    if len(key) <= LONGEST_KEY and key.isascii() and key.isprintable():
        return key
    return xxhash.xxh3_128_hexdigest(key.encode(errors="surrogatepass"))


def _is_run_count(name: str) -> bool:
    return name.startswith(_RUNS)


def _trim(rows: dict[Any, Any], most: int, first: Callable[[Any], bool] = lambda key: True) -> int:
    """Drops the oldest rows if there are more than `most`, and returns how many it dropped.

    Those whose key passes `first` go before any other. It frees an extra tenth, so that rows are
    dropped and logged less often.
    """
    if len(rows) <= most:
        return 0
    oldest = sorted(rows, key=first, reverse=True)[: len(rows) - most + most // 10]
    for key in oldest:
        del rows[key]
    return len(oldest)
