import re
import sqlite3
from contextlib import closing, contextmanager

import pytest

from proxy import metrics
from proxy.store import lane
from proxy.store.database import Database


@pytest.fixture
def outage(database, request, monkeypatch):
    """Within it nothing can be written: SQLite is locked, or Postgres is stopped."""
    monkeypatch.setattr(lane, "CHORE_INTERVAL", 0.05)
    if not database.file:
        return request.getfixturevalue("postgres").away
    # The engine's pool is emptied so that new connections give up on the lock at once.
    monkeypatch.setattr("proxy.store.database.SQLITE_BUSY_SECONDS", 0.05)
    database.close()
    database.engine = Database(database.shown_url).engine

    @contextmanager
    def locked():
        with closing(sqlite3.connect(database.file)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            yield

    return locked


@pytest.fixture
def counted():
    """How often an event has been counted since the test began."""

    def totals():
        found = re.findall(r'events_total\{event="(\w+)"\} (\S+)', metrics.render()[0].decode())
        return {event: float(count) for event, count in found}

    before = totals()
    return lambda event: totals().get(event, 0) - before.get(event, 0)
