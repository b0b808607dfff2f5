"""`loopfuse check`: validate a config folder, or print a policy or a schema."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from proxy.cli import BAD_INPUT
from proxy.cli.options import ConfigOption
from proxy.errors import SetupError
from proxy.logs import printable
from proxy.teams.documents import BadDocument, suggestion
from proxy.teams.folder import TOP_LEVEL, yaml_files
from proxy.teams.policy import as_yaml
from proxy.teams.registry import Teams
from proxy.teams.schemas import json_schema
from proxy.upstream.routes import check_upstreams

app = typer.Typer(add_completion=False)


@app.command()
def check(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="The same as --config.")
    ] = None,
    config: ConfigOption = None,
    team: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this team's effective policy.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print the policy for this model.")
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of a policy file.")
    ] = False,
    operator_schema: Annotated[
        bool, typer.Option("--operator-schema", help="Print that of operator.yaml.")
    ] = False,
) -> None:
    """Validate a config folder. Exits 2 if a server would not start with it."""
    if schema or operator_schema:
        kind: Literal["policy", "operator"] = "policy" if schema else "operator"
        print(json.dumps(json_schema(kind), indent=2))
        return
    folder = folder or config
    if team or model:
        ruling = _load(folder, []).named(team or "default").for_model(model)
        print(f"# version {ruling.version}\n{as_yaml(ruling.policy)}", end="")
        return
    if folder is None:
        raise SetupError("nothing to check; give --config DIR or LOOPFUSE_CONFIG")
    teams = _load(folder, check_upstreams(folder))
    for warning in (*teams.errors, *_unread_files(folder)):
        print(printable(f"warning: {warning}"), file=sys.stderr)
    _summarise(teams)
    print(f"{folder} is valid.")


def _load(folder: Path | None, problems: list[str]) -> Teams:
    try:
        teams = Teams(folder)
    except BadDocument as error:
        problems = [*error.problems, *problems]
    if problems:
        print(*map(printable, problems), sep="\n", file=sys.stderr)
        raise typer.Exit(BAD_INPUT)
    return teams


def _unread_files(folder: Path) -> list[str]:
    known = (*TOP_LEVEL, "upstreams")
    return [
        f"{path}: is not read (a team's file goes in teams/){suggestion(stem, known)}"
        for stem, path in yaml_files(folder)
        if stem not in known
    ]


def _summarise(teams: Teams) -> None:
    width = max(len(team.name) for team in teams.all())
    for team in teams.all():
        keyed = team.needs_key or teams.operator.require_key
        access = f"needs a key, has {len(team.key_hashes)}" if keyed else "needs no key"
        version = team.for_model(None).version
        print(f"{team.name:{width}}  {team.policy.mode:7}  version {version}  {access}")
