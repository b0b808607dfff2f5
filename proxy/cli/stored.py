"""Reads the stored conversations that `replay` and `calibrate` judge again."""

import sys
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.progress import track

from proxy.logs import printable
from proxy.store import queries, tables
from proxy.store.database import Database
from proxy.teams.registry import Teams
from proxy.teams.team import DEFAULT, Team


def stored_conversations(
    store: Database, teams: Teams, only: queries.Filter
) -> Iterator[tuple[queries.Conversation, Team]]:
    """Yields each conversation with the team whose policy judges it, and shows the progress."""
    store.require_current()
    with store.read() as connection:
        query = queries.select_conversations(only).with_only_columns(tables.conversations.c.id)
        ids = connection.scalars(query).all()
    unknown = set()
    progress: dict[str, Any] = {"console": Console(stderr=True), "transient": True}
    for conversation_id in track(ids, "Judging", disable=not sys.stderr.isatty(), **progress):
        with store.read() as connection:
            conversation = queries.conversation(connection, conversation_id)
        if conversation is None:  # The conversation was pruned after its id was read.
            continue
        name = conversation.summary.team
        team = teams.get(name)
        if team is None and name not in unknown:
            unknown.add(name)
            note = f"warning: --config has no team {name!r}, so the default policy judges it"
            print(printable(note), file=sys.stderr)
        yield conversation, team or teams.named(DEFAULT)
