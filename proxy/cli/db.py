"""`loopfuse db`: upgrade the schema, show its version, delete what has expired."""

import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import select

from proxy.cli.options import ConfigOption, DatabaseOption, command_group
from proxy.cli.output import counted
from proxy.errors import SetupError
from proxy.store.database import REVISIONS, Database, opened
from proxy.store.db_threads import MAINTENANCE_PAUSE
from proxy.store.records import NO_TEAM
from proxy.store.retention import AuditPruner, prune_ledger
from proxy.store.tables import hourly_totals

app = command_group("Look after the database.")


@app.command()
def upgrade(database: DatabaseOption = None) -> None:
    """Create the schema or bring it up to date, as `loopfuse serve` does when it starts."""
    with opened(database) as store:
        before = store.version()
        store.migrate()
    done = "was already at" if before == REVISIONS[-1] else "is now at"
    print(f"{store.shown_url} {done} schema {REVISIONS[-1]}.")


@app.command()
def version(database: DatabaseOption = None) -> None:
    """Show the version of the schema."""
    with opened(database) as store:
        found = store.version()
    if found == REVISIONS[-1]:
        print(f"{store.shown_url} is at schema {found}, which is current.")
    else:
        state = f"is at schema {found}" if found else "has no schema"
        print(f"{store.shown_url} {state}; `loopfuse db upgrade` takes it to {REVISIONS[-1]}.")


@app.command()
def prune(database: DatabaseOption = None, config: ConfigOption = None) -> None:
    """Delete what is older than each team's audit.keep_days, as a running server does."""
    from proxy.teams.registry import Teams

    keep_days = Teams(config).keep_days()
    with opened(database) as store:
        store.require_current()
        if config is None:
            _refuse_other_teams(store)
        requests = _prune_in_batches(partial(AuditPruner(store).prune, keep_days, time.time()))
        entries = _prune_in_batches(partial(prune_ledger, store, time.time()))
    print(f"Deleted {counted(requests, 'request')} and {counted(entries, 'ledger row')}.")


def _refuse_other_teams(store: Database) -> None:
    """Refuses to prune without --config if the database holds other teams' rows.

    The default `keep_days` would delete rows that those teams' policies keep for longer.
    """
    team = hourly_totals.c.team
    with store.read() as connection:
        other = connection.scalar(select(team).where(team.not_in(("default", NO_TEAM))).limit(1))
    if other:
        raise SetupError(
            f"the database has rows of team {other!r}, whose keep_days only its policy knows; "
            "give the server's --config DIR"
        )


def _prune_in_batches(step: Callable[[], int | None]) -> int:
    deleted = 0
    for count in iter(step, None):
        deleted += count
        time.sleep(MAINTENANCE_PAUSE)
    return deleted
