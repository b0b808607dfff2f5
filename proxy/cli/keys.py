"""`loopfuse keys`: make, list and revoke team keys."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from proxy.cli.options import ConfigOption, command_group
from proxy.cli.output import print_table
from proxy.errors import SetupError
from proxy.logs import printable
from proxy.teams import key_editing
from proxy.teams.documents import suggestion
from proxy.teams.registry import Teams

app = command_group("Make, list and revoke team keys.")


@app.command()
def create(
    team: Annotated[str, typer.Argument(help="The team that the key is for.")],
    name: Annotated[str, typer.Option(help="A note on who holds it.")] = "",
    config: ConfigOption = None,
) -> None:
    """Print a new key, once. From then on, the team can't be used without a key."""
    folder = _required(config)
    teams = Teams(folder)
    if not (owner := teams.get(team)):
        known = suggestion(team, (other.name for other in teams.all()))
        raise SetupError(f"no team {team!r} in {folder / 'teams'}{known}")
    key, stored = key_editing.create(folder, team, printable(name))
    print(key)
    print(f"Key {stored.id} for team {team}. Only its hash is stored.", file=sys.stderr)
    if key_editing.mark_as_keyed(folder, owner):
        print("The team's file says `require_key: true`.", file=sys.stderr)
    else:
        advice = "Set `require_key: true` in the team's file, in case keys.yaml is ever lost."
        print(advice, file=sys.stderr)


@app.command("list")
def list_keys(
    team: Annotated[str | None, typer.Option(help="Only this team's keys.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object per line.")] = False,
    config: ConfigOption = None,
) -> None:
    """Show each key's id, team and dates."""
    stored = [key for key in key_editing.stored_keys(_required(config)) if team in (None, key.team)]
    rows = [{"id": key.id, **key.model_dump(exclude={"sha256"})} for key in stored]
    if as_json:
        for row in rows:
            print(json.dumps(row))
    else:
        print_table(rows, "No keys. `loopfuse keys create TEAM` makes one.")


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`, or the key.")],
    config: ConfigOption = None,
) -> None:
    """Withdraw a key. Running servers refuse it within two seconds."""
    revoked = key_editing.revoke(_required(config), key_id)
    print(printable(f"Key {revoked.id} of team {revoked.team} is revoked."))


def _required(config: Path | None) -> Path:
    if config is None:
        raise SetupError("keys are kept in a config folder; give --config DIR or LOOPFUSE_CONFIG")
    return config
