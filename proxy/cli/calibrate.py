"""`loopfuse calibrate`: the tightest thresholds that would have spared a team's healthy runs."""

import sys
import time

import typer

from proxy.calibration.candidates import candidates
from proxy.calibration.tally import Tally
from proxy.cli import calibrate_report, output
from proxy.cli.options import ConfigOption, DatabaseOption, JsonOption, TeamOption
from proxy.cli.stored import stored_conversations
from proxy.cli.time_range import SinceOption, UntilOption, period
from proxy.store import queries
from proxy.store.database import opened
from proxy.teams.registry import Teams

app = typer.Typer(add_completion=False)


@app.command()
def calibrate(
    config: ConfigOption = None,
    database: DatabaseOption = None,
    team: TeamOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay stored traffic under tighter and looser thresholds, and print the tightest safe ones.

    It changes no file.
    """
    began = time.monotonic()
    start, end = period(since, until)
    teams = Teams(config)
    tallies: dict[str, Tally] = {}
    with opened(database) as store:
        only = queries.Filter(team=team, since=start, until=end)
        for conversation, owner in stored_conversations(store, teams, only):
            name = conversation.summary.team
            if name not in tallies:
                tallies[name] = Tally(candidates(teams, owner))
            tallies[name].add(conversation)
    by_name = sorted(tallies.items())
    if as_json:
        output.print_json(
            {"teams": [calibrate_report.as_json(name, tally) for name, tally in by_name]}
        )
        return
    for name, tally in by_name:
        calibrate_report.print_report(name, tally, teams)
    if not tallies:
        whose = f" of team {team!r}" if team else ""
        calibrate_report.say(
            f"No conversation{whose} is stored for that time, so there is nothing to go by."
        )
    else:
        print(f"Took {time.monotonic() - began:.1f} s. No file was changed.", file=sys.stderr)
