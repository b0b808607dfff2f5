"""A look at the ledger's index from the event loop itself.

Nearly every reading of the ledger finds nothing, and handing it to a thread costs ten times what
SQLite takes to say so. In WAL mode a reader waits for no writer.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Table

MOST_KEYS = 256


class Glance:
    def __init__(self, file: Path | None) -> None:
        self._uri = file and f"{file.as_uri()}?mode=ro"
        self._connection: sqlite3.Connection | None = None

    def sees_none(self, table: Table, keys: Sequence[str]) -> bool:
        """False if any has a row, and also if it can't tell at once."""
        if not self._uri or len(keys) > MOST_KEYS:
            return False
        query = f"SELECT 1 FROM {table.name} WHERE key IN ({','.join('?' * len(keys))}) LIMIT 1"
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(
                    self._uri, uri=True, timeout=0, check_same_thread=False
                )
            return not self._connection.execute(query, keys).fetchall()
        except sqlite3.Error:
            return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
