"""`loopfuse replay`: what another policy would have done with the stored conversations."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

import typer
from msgspec.structs import asdict

from proxy.cli import output
from proxy.cli.options import ConfigOption, CsvOption, DatabaseOption, JsonOption, TeamOption
from proxy.cli.output import Record, counted, dollars
from proxy.cli.stored import stored_conversations
from proxy.cli.time_range import SinceOption, UntilOption, period
from proxy.relay.rescue_plan import tries
from proxy.store import queries
from proxy.store.database import Database, opened
from proxy.store.what_if import Change, WhatIf, what_if
from proxy.teams.registry import Teams

app = typer.Typer(add_completion=False)

CHANGES = get_args(Change)


@app.command()
def replay(
    config: ConfigOption = None,
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Judge stored conversations with the policies in --config, and show what would change."""
    start, end = period(since, until)
    form = output.choose_format(as_json, as_csv)
    teams = Teams(config)
    counts: Counter[str] = Counter()
    listed = []
    with opened(database) as store:
        for result in _judged(store, teams, queries.Filter(team=team, since=start, until=end)):
            counts[result.change] += 1
            if (result.before, result.now) != ("pass", "pass"):
                listed.append(result)
    listed.sort(key=lambda result: (CHANGES.index(result.change), -result.known_cost_after))
    if form == "json":
        summary = {change.replace(" ", "_"): counts[change] for change in CHANGES}
        output.print_json({"summary": summary, "conversations": list(map(asdict, listed))})
    elif form == "csv":
        output.print_csv(WhatIf.__struct_fields__, map(asdict, listed))
    else:
        _print_report(listed, counts)


def _judged(store: Database, teams: Teams, only: queries.Filter) -> Iterator[WhatIf]:
    for conversation, team in stored_conversations(store, teams, only):
        compiled = team.for_model(conversation.summary.model)
        policy = compiled.policy
        rescues = bool(tries(policy.rescue))
        yield what_if(conversation, compiled.judge, policy.mode, rescues=rescues)


def _print_report(listed: list[WhatIf], counts: Counter[str]) -> None:
    judged = [result for result in listed if result.now]
    if judged:
        output.print_table(map(_row, judged))
        print()
    changes = ", ".join(f"{counts[change]:,} {change}" for change in CHANGES[:-1])
    print(f"{counted(counts.total(), 'conversation')}: {changes}.")
    if stopped := [result for result in judged if result.requests_after]:
        requests = counted(sum(result.requests_after for result in stopped), "request")
        tokens = counted(sum(result.tokens_after for result in stopped), "token")
        known = sum(result.known_cost_after for result in stopped)
        cost = dollars(known, sum(result.unpriced_requests_after for result in stopped))
        print(f"Recorded after these stops: {requests}, {tokens}, cost {cost}.")
    print(f"{counts['not judged']:,} could not be judged for lack of stored content.")
    for reason, count in Counter(result.reason for result in listed if not result.now).items():
        print(f"  {count:,}: {reason}")


def _row(result: WhatIf) -> Record:
    stopped = result.now == "stop"
    cost = dollars(result.known_cost_after, result.unpriced_requests_after)
    still = "still stopped" if stopped else "still nudged"
    if not stopped and result.first_rescue is not None:
        still = f"still rescued at {result.first_rescue}"
    return {
        "change": still if result.change == "same" else result.change,
        "team": result.team,
        "conversation": result.id,
        "nudge at": result.first_nudge,
        "stop at": result.first_stop,
        "requests after": result.requests_after if stopped else None,
        "cost after": cost if stopped else None,
        "reason": result.reason,
    }
