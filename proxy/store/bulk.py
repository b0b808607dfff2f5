"""Inserts many rows with one statement.

`executemany` releases the GIL for each row, and must then wait for a busy event loop to give it
back. One statement avoids that, and takes a fraction of the CPU.
"""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, LargeBinary, Table

from proxy.store.tables import UtcDateTime

Row = dict[str, Any]

SQLITE_ROWS = 64  # the most rows in one statement
POSTGRES_ROWS = 256


def insert_all(
    connection: Connection, table: Table, rows: Sequence[Row], conflict: str = ""
) -> None:
    """Inserts the rows, and may change them in place.

    All rows must have the same keys in the same order, and their times must be in UTC.
    """
    if not rows:
        return
    for name, as_text in _text_columns(table, connection.dialect.name):
        for row in rows:
            if row[name] is not None:
                row[name] = as_text(row[name])
    columns = ", ".join(rows[0])
    insert = f"INSERT INTO {table.name} ({columns})"
    if connection.dialect.name == "postgresql":
        source = f"json_populate_recordset(NULL::{table.name}, %s::json)"
        for start in range(0, len(rows), POSTGRES_ROWS):
            document = msgspec.json.encode(rows[start : start + POSTGRES_ROWS]).decode()
            statement = f"{insert} SELECT {columns} FROM {source} {conflict}"
            connection.exec_driver_sql(statement, (document,))
        return
    marks = f"({','.join('?' * len(rows[0]))})"
    while rows:
        # Row counts are powers of two, so there are few distinct statements and SQLite can keep
        # them all prepared.
        count = min(SQLITE_ROWS, 1 << len(rows).bit_length() - 1)
        values = tuple(chain.from_iterable(map(dict.values, rows[:count])))
        connection.exec_driver_sql(
            f"{insert} VALUES {','.join([marks] * count)} {conflict}", values
        )
        rows = rows[count:]


def on_conflict(table: Table, where: str = "", **updates: str) -> str:
    """Builds an ON CONFLICT clause that sets each named column to an SQL expression.

    In an expression, `{old}` is the column's stored value and `{new}` is the inserted one.
    """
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
def _text_columns(table: Table, dialect: str) -> list[tuple[str, Callable[[Any], str]]]:
    """Lists the columns that are sent as text, each with a function that converts its values.

    SQLite has no type for times or JSON. Postgres gets its rows as JSON, which has none for bytes.
    """
    as_text: dict[type, Callable[[Any], str]] = {UtcDateTime: _time_as_text, JSON: json.dumps}
    if dialect == "postgresql":
        as_text = {LargeBinary: lambda data: "\\x" + data.hex()}
    return [(c.name, as_text[type(c.type)]) for c in table.columns if type(c.type) in as_text]


@lru_cache(maxsize=1024)
def _time_as_text(moment: datetime) -> str:
    return moment.isoformat(" ", "microseconds").removesuffix("+00:00")
