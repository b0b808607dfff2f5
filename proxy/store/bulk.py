"""Many rows in one statement.

`executemany` gives up the GIL for each row, and has to win it back from a busy event loop each
time. One statement also takes a fraction of the CPU.
"""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, Table

from proxy.store.tables import Moment

Row = dict[str, Any]

SQLITE_ROWS = 64  # at most, in one statement
POSTGRES_ROWS = 256


def insert_all(
    connection: Connection, table: Table, rows: Sequence[Row], conflict: str = ""
) -> None:
    """All rows have the same keys in the same order, and their times in UTC. Uses them up."""
    if not rows:
        return
    columns = ", ".join(rows[0])
    insert = f"INSERT INTO {table.name} ({columns})"
    if connection.dialect.name == "postgresql":
        source = f"json_populate_recordset(NULL::{table.name}, %s::json)"
        for start in range(0, len(rows), POSTGRES_ROWS):
            document = msgspec.json.encode(rows[start : start + POSTGRES_ROWS]).decode()
            statement = f"{insert} SELECT {columns} FROM {source} {conflict}"
            connection.exec_driver_sql(statement, (document,))
        return
    for name, as_text in _text_columns(table):
        for row in rows:
            if row[name] is not None:
                row[name] = as_text(row[name])
    marks = f"({','.join('?' * len(rows[0]))})"
    while rows:
        # Powers of two make few enough statements for all of them to stay prepared.
        count = min(SQLITE_ROWS, 1 << len(rows).bit_length() - 1)
        values = tuple(chain.from_iterable(map(dict.values, rows[:count])))
        connection.exec_driver_sql(
            f"{insert} VALUES {','.join([marks] * count)} {conflict}", values
        )
        rows = rows[count:]


def on_conflict(table: Table, where: str = "", **updates: str) -> str:
    """In each expression, `{old}` and `{new}` stand for that column's two values."""
    key = ", ".join(column.name for column in table.primary_key)
    changes = ", ".join(
        f"{name} = " + expression.format(old=f"{table.name}.{name}", new=f"excluded.{name}")
        for name, expression in updates.items()
    )
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}" + (where and f" WHERE {where}")


NEW = "{new}"
SUM = "{old} + {new}"
LEAST = "CASE WHEN {new} < {old} THEN {new} ELSE {old} END"
GREATEST = "CASE WHEN {new} > {old} THEN {new} ELSE {old} END"


@cache
def _text_columns(table: Table) -> list[tuple[str, Callable[[Any], str]]]:
    """Those of a type that SQLite lacks."""
    as_text: dict[type, Callable[[Any], str]] = {Moment: _time_as_text, JSON: json.dumps}
    return [(c.name, as_text[type(c.type)]) for c in table.columns if type(c.type) in as_text]


@lru_cache(maxsize=1024)
def _time_as_text(moment: datetime) -> str:
    return moment.isoformat(" ", "microseconds").removesuffix("+00:00")
