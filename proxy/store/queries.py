"""Queries on the audit log, for the commands and the console.

Pass them a connection from `Database.read()`. The rows that they return have the columns defined in
`tables`, as attributes or through `_asdict()`.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import (
    ColumnElement,
    Connection,
    Label,
    Row,
    Select,
    Table,
    case,
    exists,
    func,
    select,
)

from proxy.store import tables
from proxy.store.content import storable
from proxy.store.rows import TOTALS
from proxy.store.timeline import LoggedMessage, read_chains
from proxy.store.tool_filter import tool_matches

Rows = Sequence[Row[*tuple[Any, ...]]]
Query = Select[*tuple[Any, ...]]
Conditions = list[ColumnElement[bool]]

HOUR = timedelta(hours=1)


class Filter(Struct, frozen=True, kw_only=True):
    team: str | None = None
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # exclusive
    conversation: str | None = None
    tool: str | None = None  # see `tool_matches`
    detector: str | None = None
    kind: Literal["nudge", "stop"] | None = None
    shadow: bool | None = None  # True selects shadow mode's rows, False the real ones, None both
    # Leaves out what came later, and keeps the order of that moment, so that pages don't shift.
    as_of: datetime | None = None
    key_name: str | None = None
    end_user: str | None = None
    client: str | None = None
    trace_id: str | None = None


class Page(NamedTuple):
    rows: Rows
    more: bool


class Conversation(Struct, frozen=True):
    """All that the audit log holds about one conversation. Each list is oldest first."""

    summary: Row[*tuple[Any, ...]]
    requests: Rows
    findings: Rows
    actions: Rows
    stopped_calls: Rows
    attempts: Rows
    feedback: Rows
    chains: list[list[LoggedMessage]]  # see `timeline.read_chains`


class Totals(Struct):
    requests: int = 0
    nudges: int = 0
    stops: int = 0
    shadow_nudges: int = 0
    shadow_stops: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0  # None if any request's cost is unknown
    known_cost: float = 0
    unpriced_requests: int = 0
    rescues: int = 0
    rescues_held: int = 0
    failed_tries: int = 0  # tries at a rescue whose reply the client did not get
    summaries: int = 0
    delays: int = 0
    delay_seconds: float = 0
    known_extra_cost: float = 0  # the part of `known_cost` that tries and summaries took
    unpriced_extra_calls: int = 0


class Stats(Struct, frozen=True):
    total: Totals
    by_team: dict[str, Totals]
    by_detector: Rows  # detector, nudges, stops, shadow_nudges, shadow_stops; most stops first
    by_tool: Rows  # like `by_detector`, with tool as the first column


def conversations(connection: Connection, only: Filter, limit: int = 50, offset: int = 0) -> Page:
    return page(connection, select_conversations(only), limit, offset)


def select_stopped_calls(only: Filter) -> Query:
    """Selects stopped calls, newest first. With `shadow=False` they match `blocked_calls`.

    In a cycle, the blocked call need not be to the tool that its stop counts for, `loop_tool`. The
    filter's tool may be either.
    """
    table, stop, requests = tables.stopped_calls, tables.actions.alias("stop"), tables.requests
    its_stop = (stop.c.request_id == table.c.request_id) & (stop.c.kind == "stop")
    query = (
        select(table, stop.c.tool.label("loop_tool"), stop.c.repeated)
        .add_columns(*(requests.c[name] for name in tables.CALLER))
        .join_from(table, stop, its_stop)
        .outerjoin(requests, requests.c.id == table.c.request_id)
        .where(*matching(table, replace(only, tool=None)))
    )
    if only.tool is not None:
        of_call, of_loop = (tool_matches(t.c.tool, only.tool, only.team) for t in (table, stop))
        query = query.where(of_call | of_loop)
    return query.order_by(table.c.created_at.desc(), table.c.request_id, table.c.number)


def select_conversations(only: Filter) -> Query:
    """Selects the conversations that were active in the filter's period, the latest first.

    If the filter names a tool, detector or kind, a conversation must have a matching nudge or stop.
    With `shadow` alone, it must have had a request in that mode. One request from the filter's
    caller is enough.
    """
    table, requests, actions = tables.conversations, tables.requests, tables.actions
    query = select(*_conversation_columns(only))
    query = query.where(*_equal(table, team=only.team, id=only.conversation))
    its_requests = requests.c.conversation_id == table.c.id
    if only.since:
        query = query.where(table.c.last_seen_at >= only.since)
    if only.until:
        query = query.where(table.c.started_at < only.until)
    if caller := _from_caller(only):
        query = query.where(table.c.id.in_(select(requests.c.conversation_id).where(*caller)))
    if only.tool or only.detector or only.kind:
        acted_on = select(actions.c.conversation_id).where(*matching(actions, only))
        query = query.where(table.c.id.in_(acted_on.where(~actions.c.repeated)))
    elif only.shadow is not None:
        in_mode = requests.c.mode == ("shadow" if only.shadow else "enforce")
        in_period = _between(requests.c.created_at, only.since, only.until)
        query = query.where(exists().where(its_requests, in_mode, *in_period))
    last_seen: ColumnElement[Any] = table.c.last_seen_at
    if only.as_of:
        until_then = its_requests & (requests.c.created_at <= only.as_of)
        earlier = select(func.max(requests.c.created_at)).where(until_then).scalar_subquery()
        last_seen = case((last_seen > only.as_of, earlier), else_=last_seen)
        query = query.where(table.c.started_at <= only.as_of, last_seen.is_not(None))
    return query.order_by(last_seen.desc(), table.c.id)


def count(connection: Connection, query: Query) -> int:
    """Counts the rows of a list, on all of its pages."""
    rows = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    return connection.execute(rows).scalar_one()


def page(connection: Connection, query: Query, limit: int, offset: int) -> Page:
    rows = connection.execute(query.limit(limit + 1).offset(offset)).all()
    return Page(rows[:limit], more=len(rows) > limit)


def conversation(
    connection: Connection, conversation_id: str, team: str | None = None
) -> Conversation | None:
    """Reads a whole conversation. Returns None if it doesn't exist or belongs to another team."""
    found = conversations(connection, Filter(conversation=conversation_id, team=team)).rows
    if not found:
        return None

    def of_it(table: Table) -> Rows:
        query = select(table).where(table.c.conversation_id == conversation_id)
        return connection.execute(query.order_by(table.c.created_at, *table.primary_key)).all()

    return Conversation(
        summary=found[0],
        requests=of_it(tables.requests),
        findings=of_it(tables.findings),
        actions=of_it(tables.actions),
        stopped_calls=of_it(tables.stopped_calls),
        attempts=of_it(tables.attempts),
        feedback=of_it(tables.feedback),
        chains=read_chains(connection, conversation_id),
    )


def stats(connection: Connection, only: Filter) -> Stats:
    """Adds up requests, cost, nudges, stops, rescues and delays.

    A tool or detector in the filter does not narrow the requests and their cost.
    """
    counts: dict[str, Counter[str]] = {}
    for query in _traffic(only):
        for row in connection.execute(query).mappings():
            counts.setdefault(row["team"], Counter()).update(
                {name: _number(row[name]) for name in TOTALS if name in row}
            )
    for query in (_actions_by("team", only), _attempts_by_team(only)):
        for row in connection.execute(query).mappings():
            counts.setdefault(row["team"], Counter()).update(
                {name: count for name, count in row.items() if name != "team"}
            )
    total: Counter[str] = Counter()
    for of_team in counts.values():
        total.update(of_team)
    return Stats(
        total=_totals(total),
        by_team={team: _totals(counts[team]) for team in sorted(counts)},
        by_detector=connection.execute(_actions_by("detector", only)).all(),
        by_tool=connection.execute(_actions_by("tool", only)).all(),
    )


def rescues_held(connection: Connection, request_ids: Sequence[str]) -> int:
    """Counts those of these requests whose rescue has held."""
    attempts = tables.attempts
    held = select(func.count()).where(attempts.c.held, attempts.c.request_id.in_(request_ids))
    return connection.execute(held).scalar_one()


def matching(table: Table, only: Filter) -> Conditions:
    """Turns a filter into SQL conditions on a table.

    The table needs a column for each field that is set, except that `kind` is ignored if it has no
    such column, and the caller is looked up in `requests`.
    """
    conditions = _between(table.c.created_at, only.since, only.until) + _equal(
        table,
        team=only.team,
        conversation_id=only.conversation,
        detector=only.detector,
        kind=only.kind if "kind" in table.c else None,
    )
    if only.tool is not None:
        conditions.append(tool_matches(table.c.tool, only.tool, only.team))
    if only.as_of:
        conditions.append(table.c.created_at <= only.as_of)
    caller = _from_caller(only)
    if table is tables.requests:
        conditions += caller
    elif caller:
        same = tables.requests.c.id == table.c.request_id
        conditions.append(exists().where(same, *caller).correlate(table))
    return conditions if only.shadow is None else [*conditions, table.c.shadow == only.shadow]


def action_counts() -> list[Label[int]]:
    """Returns SQL aggregates for nudges and stops, named as in `Totals`."""
    column = tables.actions.c
    return [
        func.count()
        .filter(column.kind == kind, column.shadow == shadow, ~column.repeated)
        .label(f"shadow_{kind}s" if shadow else f"{kind}s")
        for shadow in (False, True)
        for kind in ("nudge", "stop")
    ]


def spend_of_requests() -> list[ColumnElement[Any]]:
    """Returns SQL aggregates for requests, tokens and cost, named as in `Totals`."""
    requests = tables.requests
    return [
        func.count().label("requests"),
        func.coalesce(func.sum(requests.c.input_tokens), 0).label("input_tokens"),
        func.coalesce(func.sum(requests.c.output_tokens), 0).label("output_tokens"),
        func.coalesce(func.sum(requests.c.cost), 0).label("known_cost"),
        (func.count() - func.count(requests.c.cost)).label("unpriced_requests"),
    ]


def _conversation_columns(only: Filter) -> list[ColumnElement[Any]]:
    """The filter narrows each conversation's nudges and stops, as in `stats`."""
    table, actions = tables.conversations, tables.actions
    columns: dict[str, ColumnElement[Any]] = dict(table.c.items())
    if only.since or only.until or only.tool or only.detector or _from_caller(only):
        its_own = actions.c.conversation_id == table.c.id
        narrowed = matching(actions, replace(only, kind=None, shadow=None))
        for figure in action_counts():
            counted = select(figure).where(its_own, *narrowed).scalar_subquery()
            columns[figure.name] = counted.label(figure.name)
    return list(columns.values())


def _from_caller(only: Filter) -> Conditions:
    return _equal(tables.requests, **{name: getattr(only, name) for name in tables.CALLER})


def _equal(table: Table, **values: str | None) -> Conditions:
    return [table.c[name] == storable(value) for name, value in values.items() if value is not None]


def _between(
    column: ColumnElement[Any], since: datetime | None, until: datetime | None
) -> Conditions:
    return ([column >= since] if since else []) + ([column < until] if until else [])


def _actions_by(name: str, only: Filter) -> Query:
    actions, counts = tables.actions, action_counts()
    query = select(actions.c[name], *counts).where(*matching(actions, only), ~actions.c.repeated)
    return query.group_by(name).order_by(counts[1].desc(), func.count().desc(), name)


def _attempts_by_team(only: Filter) -> Query:
    column = tables.attempts.c
    is_delay = column.kind == "pace"
    figures = {
        "rescues": func.count(column.held),
        "rescues_held": func.count().filter(column.held),
        "failed_tries": func.count().filter(column.kind == "rescue", column.held.is_(None)),
        "summaries": func.count().filter(column.kind == "summary"),
        "delays": func.count().filter(is_delay),
        "delay_seconds": func.coalesce(func.sum(column.seconds).filter(is_delay), 0),
        "known_extra_cost": func.coalesce(func.sum(column.cost), 0),
        "unpriced_extra_calls": func.count() - func.count(column.cost),
    }
    query = select(column.team, *(figure.label(name) for name, figure in figures.items()))
    return query.where(*matching(tables.attempts, replace(only, kind=None))).group_by("team")


def _traffic(only: Filter) -> list[Query]:
    """Returns the queries that together count the period's requests, tokens and cost.

    Whole hours are read from `hourly_totals`, and only the partial hour at each end from
    `requests`. Those totals know no callers.
    """
    if caller := _from_caller(only):
        return [_from_requests(only.team, only.since, only.until).where(*caller)]
    first = only.since and _hour_of(only.since - timedelta.resolution) + HOUR
    last = only.until and _hour_of(only.until)
    if first and last and first > last:
        return [_from_requests(only.team, only.since, only.until)]
    hours = tables.hourly_totals
    names = ("requests", "input_tokens", "output_tokens", "known_cost", "unpriced_requests")
    whole = select(hours.c.team, *(func.sum(hours.c[name]).label(name) for name in names))
    whole = whole.where(*_equal(hours, team=only.team), *_between(hours.c.hour, first, last))
    ends = [(only.since, first), (last, only.until)]
    return [whole.group_by("team"), *(_from_requests(only.team, *end) for end in ends if end[0])]


def _from_requests(team: str | None, since: datetime | None, until: datetime | None) -> Query:
    requests = tables.requests
    return (
        select(requests.c.team, *spend_of_requests())
        .where(*_equal(requests, team=team), *_between(requests.c.created_at, since, until))
        .group_by("team")
    )


def _hour_of(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _number(value: Any) -> Any:
    """Converts the `Decimal` that Postgres returns for a sum of integers to an `int`."""
    return value if isinstance(value, float) else int(value)


def _totals(counts: Counter[str]) -> Totals:
    return Totals(**counts, cost=None if counts["unpriced_requests"] else counts["known_cost"])
