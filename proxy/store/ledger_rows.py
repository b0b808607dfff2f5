"""The ledger's rows, and the statements that read and write them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Self

import msgspec
import zstandard
from msgspec import Struct
from sqlalchemy import Connection, bindparam, select, text

from proxy.store.bulk import GREATEST, LEAST, NEW, SUM, insert_all, on_conflict
from proxy.store.compression import compress
from proxy.store.records import LedgerEntry
from proxy.store.tables import ledger, ledger_checkpoints, ledger_links, ledger_spending

KEYS_AT_ONCE = 5000


class StoredEntry(Struct, frozen=True):
    entry: LedgerEntry
    written_at: float  # of two entries with the same key, kind and shadow, the later wins
    expires_at: float


class Checkpoint(Struct, frozen=True):
    id: str  # a hash of the state, so that the same state is stored once
    state: bytes
    expires_at: float


class Spending(Struct, frozen=True):
    tokens: int
    dollars: float
    started_at: float
    expires_at: float

    def plus(self, later: Self) -> "Spending":
        tokens, dollars = self.tokens + later.tokens, self.dollars + later.dollars
        return Spending(tokens, dollars, self.started_at, later.expires_at)

    def least(self, other: "Spending | None") -> "Spending":
        """What each of two runs has surely spent."""
        other = other or self
        return Spending(
            min(self.tokens, other.tokens),
            min(self.dollars, other.dollars),
            max(self.started_at, other.started_at),
            max(self.expires_at, other.expires_at),
        )


class Changes(Struct):
    """Changes to the ledger that the database does not have yet."""

    entries: dict[tuple[str, str, bool], StoredEntry] = {}
    checkpoints: dict[str, Checkpoint] = {}
    spending: dict[str, Spending] = {}  # to add to what is stored
    totals: dict[str, Spending] = {}  # to store, unless what is stored is less

    def __len__(self) -> int:
        return len(self.entries) + len(self.checkpoints) + len(self.spending) + len(self.totals)

    def add(self, later: Self) -> None:
        self.entries |= later.entries
        self.checkpoints |= later.checkpoints
        for name, more in later.spending.items():
            self.add_spending(name, more)
        for key, total in later.totals.items():
            self.totals[key] = total.least(self.totals.get(key))

    def add_spending(self, name: str, more: Spending) -> None:
        earlier = self.spending.get(name)
        self.spending[name] = earlier.plus(more) if earlier else more


_LATER_ENTRY = on_conflict(
    ledger,
    where="excluded.written_at >= ledger.written_at",
    entry=NEW,
    written_at=NEW,
    expires_at=NEW,
)
_LATER_EXPIRY = on_conflict(ledger_checkpoints, expires_at=GREATEST)
_LATER_LINK = on_conflict(ledger_links, checkpoint_id=NEW, expires_at=NEW)
_MORE_SPENDING = on_conflict(
    ledger_spending, tokens=SUM, dollars=SUM, started_at=LEAST, expires_at=GREATEST
)
_LEAST_SPENDING = on_conflict(
    ledger_spending, tokens=LEAST, dollars=LEAST, started_at=GREATEST, expires_at=GREATEST
)
_NEW_SPENDING = text(
    "INSERT INTO ledger_spending (conversation_id, tokens, dollars, started_at, expires_at) "
    "VALUES (:conversation_id, :tokens, :dollars, :started_at, :expires_at) "
    "ON CONFLICT DO NOTHING RETURNING conversation_id"
)
_ENTRIES = select(ledger.c.entry, ledger.c.written_at, ledger.c.expires_at).where(
    ledger.c.key.in_(bindparam("keys"))
)
_LINKS = select(ledger_links.c.key, ledger_links.c.checkpoint_id).where(
    ledger_links.c.key.in_(bindparam("keys")), ledger_links.c.expires_at > bindparam("now")
)
_STATE = select(ledger_checkpoints.c.state).where(ledger_checkpoints.c.id == bindparam("id"))
_SPENDING = select(
    ledger_spending.c.conversation_id,
    *(ledger_spending.c[name] for name in Spending.__struct_fields__),
).where(ledger_spending.c.conversation_id.in_(bindparam("keys")))


def write_changes(connection: Connection, changes: Changes) -> None:
    """Writes rows in the order of their keys, so that replicas can't deadlock."""
    entries = [
        {
            "key": key,
            "kind": kind,
            "shadow": shadow,
            "entry": _encode(stored.entry),
            "written_at": stored.written_at,
            "expires_at": stored.expires_at,
        }
        for (key, kind, shadow), stored in sorted(changes.entries.items())
    ]
    insert_all(connection, ledger, entries, _LATER_ENTRY)
    _write_checkpoints(connection, changes.checkpoints)
    for rows, conflict in ((changes.spending, _MORE_SPENDING), (changes.totals, _LEAST_SPENDING)):
        spending = [
            {"conversation_id": key, **msgspec.structs.asdict(row)}
            for key, row in sorted(rows.items())
        ]
        insert_all(connection, ledger_spending, spending, conflict)


def _write_checkpoints(connection: Connection, by_link: dict[str, Checkpoint]) -> None:
    # One statement can't update a row twice, so only the latest save of each state is written.
    latest = {one.id: one for one in sorted(by_link.values(), key=attrgetter("id", "expires_at"))}
    states = [
        {"id": saved.id, "expires_at": saved.expires_at, "state": compress(saved.state)}
        for saved in latest.values()
    ]
    insert_all(connection, ledger_checkpoints, states, _LATER_EXPIRY)
    links = [
        {"key": key, "checkpoint_id": saved.id, "expires_at": saved.expires_at}
        for key, saved in sorted(by_link.items())
    ]
    insert_all(connection, ledger_links, links, _LATER_LINK)


def read_entries(connection: Connection, keys: Sequence[str]) -> list[StoredEntry]:
    found = []
    for some in _in_parts(keys):
        for entry, written_at, expires_at in connection.execute(_ENTRIES, {"keys": some}):
            with suppress(ValueError):  # skip a kind of entry that only a newer replica knows
                found.append(StoredEntry(_decode(entry), written_at, expires_at))
    return found


def read_checkpoint(
    connection: Connection, keys: Sequence[str], now: float
) -> tuple[str, bytes] | None:
    for some in _in_parts(keys):
        links = dict(connection.execute(_LINKS, {"keys": some, "now": now}).all())
        for key in some:
            if key in links and (state := connection.scalar(_STATE, {"id": links[key]})):
                with suppress(zstandard.ZstdError):
                    return key, zstandard.decompress(state)
    return None


def read_spending(connection: Connection, keys: Sequence[str]) -> dict[str, Spending]:
    return {key: Spending(*row) for key, *row in connection.execute(_SPENDING, {"keys": keys})}


def insert_if_new(connection: Connection, name: str, spending: Spending) -> bool:
    row = {"conversation_id": name, **msgspec.structs.asdict(spending)}
    return connection.execute(_NEW_SPENDING, row).first() is not None


def _in_parts(keys: Sequence[str]) -> list[Sequence[str]]:
    return [keys[start : start + KEYS_AT_ONCE] for start in range(0, len(keys), KEYS_AT_ONCE)]


# The standard library's JSON escapes a NUL or a lone surrogate and reads it back, so a nudge
# returns exactly as it was sent.
def _encode(entry: LedgerEntry) -> str:
    return json.dumps(msgspec.to_builtins(entry), separators=(",", ":"))


def _decode(entry: str) -> LedgerEntry:
    return msgspec.convert(json.loads(entry), LedgerEntry)
