"""`loopfuse audit`: what was blocked, for whom, and why."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from msgspec import to_builtins
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from proxy.cli import audit_tables, output
from proxy.cli.lookup import named_conversation
from proxy.cli.options import CsvOption, DatabaseOption, JsonOption, TeamOption, command_group
from proxy.cli.output import Format, Record
from proxy.cli.time_range import SinceOption, UntilOption, period
from proxy.store import queries
from proxy.store.coverage import coverage
from proxy.store.database import opened
from proxy.store.events import Event, events
from proxy.store.ledger_rows import read_entries
from proxy.store.queries import Filter, Totals

app = command_group("Read the audit log. Times are in UTC.")

Tool = Annotated[str | None, typer.Option(metavar="NAME", help="A tool, or a part of its name.")]
Detector = Annotated[str | None, typer.Option(metavar="NAME", help="Only what this one found.")]
Key = Annotated[str | None, typer.Option(metavar="NAME", help="Only this team key's requests.")]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Only requests with this `user`.")]
Client = Annotated[str | None, typer.Option(metavar="NAME", help="Only this program's requests.")]
Trace = Annotated[str | None, typer.Option(metavar="ID", help="Only requests in this trace.")]
Limit = Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="Rows on a page.")]
Page = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="Which page to print.")]
All = Annotated[bool, typer.Option("--all", help="Print every row, not one page.")]


@app.command()
def blocked(
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: Tool = None,
    detector: Detector = None,
    key: Key = None,
    user: User = None,
    client: Client = None,
    trace: Trace = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="List what shadow mode would have blocked instead.")
    ] = False,
    limit: Limit = 50,
    page: Page = 1,
    every: All = False,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """List the calls that were blocked, newest first."""
    only = _filter(team, since, until, tool, detector, shadow=shadow)
    only = replace(only, key_name=key, end_user=user, client=client, trace_id=trace)
    form = output.choose_format(as_json, as_csv)
    query = queries.select_stopped_calls(only)
    _list(database, query, None if every else limit, page, form, audit_tables.print_blocked)


@app.command()
def conversations(
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: Tool = None,
    detector: Detector = None,
    key: Key = None,
    user: User = None,
    client: Client = None,
    trace: Trace = None,
    stopped: Annotated[
        bool, typer.Option("--stopped", help="Only those with a stop, in shadow mode too.")
    ] = False,
    limit: Limit = 50,
    page: Page = 1,
    every: All = False,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """List conversations with their totals, the latest first."""
    only = _filter(team, since, until, tool, detector, kind="stop" if stopped else None)
    only = replace(only, key_name=key, end_user=user, client=client, trace_id=trace)
    form = output.choose_format(as_json, as_csv)
    query = queries.select_conversations(only)
    _list(database, query, None if every else limit, page, form, audit_tables.print_conversations)


@app.command()
def show(
    conversation_id: Annotated[str, typer.Argument(metavar="ID", help="A conversation's id.")],
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="Only this tool.")] = None,
    detector: Detector = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Show one conversation: its turns, nudges, rescues, stops and releases."""
    only = _filter(team, since, until, tool, detector)
    form = output.choose_format(as_json, as_csv)
    with _connected(database) as connection:
        found = named_conversation(connection, conversation_id, team)
        ledger = read_entries(connection, [conversation_id])
    happened = [asdict(event) for event in events(found) if _matches(event, only)]
    if form == "json":
        lists = ("requests", "findings", "actions", "stopped_calls", "attempts", "feedback")
        tables = {name: [row._asdict() for row in getattr(found, name)] for name in lists}
        output.print_json({"conversation": found.summary._asdict(), "events": happened, **tables})
    elif form == "csv":
        output.print_csv(Event.__struct_fields__, happened)
    else:
        audit_tables.print_conversation(found, happened, ledger)


@app.command()
def stats(
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tool: Tool = None,
    detector: Detector = None,
    key: Key = None,
    user: User = None,
    client: Client = None,
    trace: Trace = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Count requests, cost, nudges, rescues and stops, by team, detector and tool."""
    only = _filter(team, since, until, tool, detector)
    only = replace(only, key_name=key, end_user=user, client=client, trace_id=trace)
    form = output.choose_format(as_json, as_csv)
    with _connected(database) as connection:
        found = queries.stats(connection, only)
    total = to_builtins(found.total)
    groups: dict[str, list[dict[str, Any]]] = {
        "team": [{"team": name, **asdict(totals)} for name, totals in found.by_team.items()],
        "detector": [row._asdict() for row in found.by_detector],
        "tool": [row._asdict() for row in found.by_tool],
    }
    if form == "json":
        output.print_json(total | {f"by_{by}": rows for by, rows in groups.items()})
    elif form == "csv":
        blank = dict.fromkeys(Totals.__struct_fields__)
        rows = [blank | r | {"by": by, "name": r[by]} for by, rows in groups.items() for r in rows]
        output.print_csv(["by", "name", *blank], [total | {"by": "all", "name": None}, *rows])
    else:
        audit_tables.print_stats(found.total, groups)


@app.command("coverage")
def show_coverage(
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    key: Key = None,
    client: Client = None,
    as_json: JsonOption = False,
) -> None:
    """Count each team's and client's requests that were judged, and say why others were not."""
    only = _filter(team, since, until, None, None, key_name=key, client=client)
    with _connected(database) as connection:
        found = coverage(connection, only)
    if as_json:
        output.print_json(to_builtins(found))
    else:
        audit_tables.print_coverage(found)


def _filter(
    team: str | None,
    since: str | None,
    until: str | None,
    tool: str | None,
    detector: str | None,
    **more: Any,
) -> Filter:
    start, end = period(since, until)
    return Filter(team=team, since=start, until=end, tool=tool, detector=detector, **more)


@contextmanager
def _connected(url: str | None) -> Iterator[Connection]:
    with opened(url) as database:
        database.require_current()
        with database.read() as connection:
            yield connection


def _list(
    url: str | None,
    query: queries.Query,
    limit: int | None,
    page: int,
    form: Format,
    print_table: Callable[[Iterable[Record]], None],
) -> None:
    with _connected(url) as connection:
        found: Iterable[Any]
        if limit is None:
            found, more = connection.execute(query.execution_options(yield_per=500)), False
        else:
            found, more = queries.page(connection, query, limit, (page - 1) * limit)
        rows = (row._asdict() for row in found)
        if form == "json":
            output.print_json_rows(rows)
        elif form == "csv":
            output.print_csv(query.selected_columns.keys(), rows)
        else:
            print_table(rows)
    if more:
        print(f"There are more: add --page {page + 1}, or --all.", file=sys.stderr)


def _matches(event: Event, only: Filter) -> bool:
    return (
        only.tool in (None, event.tool)
        and only.detector in (None, event.detector)
        and (only.since is None or event.created_at >= only.since)
        and (only.until is None or event.created_at < only.until)
    )
