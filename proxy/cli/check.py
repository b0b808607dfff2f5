"""`loopfuse check`: validate a config folder, or print a policy or a schema."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from proxy.cli import BAD_INPUT
from proxy.cli.options import ConfigOption
from proxy.errors import SetupError
from proxy.logs import printable
from proxy.teams.documents import SUFFIXES, BadDocument, suggestion
from proxy.teams.folder import TEAMS, TOP_LEVEL, yaml_files
from proxy.teams.key_editing import stored_keys
from proxy.teams.policy import as_yaml
from proxy.teams.registry import Teams
from proxy.teams.schemas import json_schema
from proxy.teams.team import DEFAULT
from proxy.upstream.routes import check_upstreams, unknown_providers

app = typer.Typer(add_completion=False)


@app.command()
def check(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A config folder, or one policy file.")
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
        bool, typer.Option("--operator-schema", help="Print the JSON Schema of operator.yaml.")
    ] = False,
) -> None:
    """Validate a config folder. Exits 2 if a server would not start with it."""
    if schema or operator_schema:
        print(json.dumps(json_schema("policy" if schema else "operator"), indent=2))
        return
    file = path if path and path.is_file() else None
    folder = config if file else path or config
    if file and not _is_a_policy(file):
        # The operator, keys and upstreams files can be checked only with their whole folder.
        folder, file = file.parent, None
    try:
        if team or model:
            teams = Teams(folder)
            chosen = teams.from_file(file) if file else teams.named(team or DEFAULT)
            compiled = chosen.for_model(model)
            print(f"# version {compiled.version}\n{as_yaml(compiled.policy)}", end="")
        elif file:
            version = Teams(folder).from_file(file).for_model(None).version
            print(f"{file} is a valid policy, version {version}.")
        elif folder:
            _check_folder(folder)
        else:
            raise SetupError("nothing to check; give --config DIR or LOOPFUSE_CONFIG")
    except BadDocument as error:
        print(*map(printable, error.problems), sep="\n", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


def _is_a_policy(file: Path) -> bool:
    in_teams = file.absolute().parent.name == TEAMS
    return in_teams or file.stem not in ("operator", "keys", "upstreams")


def _check_folder(folder: Path) -> None:
    try:
        teams = Teams(folder)
    except BadDocument as error:
        raise BadDocument([*error.problems, *check_upstreams(folder)]) from None
    if problems := check_upstreams(folder):
        raise BadDocument(problems)
    unread = (*_unread_files(folder), *_unread_teams(folder))
    unknown = (*_unknown_teams(folder, teams), *unknown_providers(folder))
    for warning in (*teams.errors, *unread, *unknown):
        print(printable(f"warning: {warning}"), file=sys.stderr)
    _summarise(teams)
    print(f"{folder} is valid.")


def _unknown_teams(folder: Path, teams: Teams) -> list[str]:
    named = {("keys.yaml", key.team) for key in stored_keys(folder) if not key.revoked}
    named |= {
        ("operator.yaml", name) for hook in teams.operator.webhooks for name in hook.teams or ()
    }
    return [
        f'{folder / file}: names team "{name}", which has no file'
        for file, name in sorted(named)
        if not teams.get(name)
    ]


def _unread_files(folder: Path) -> list[str]:
    known = (*TOP_LEVEL, "upstreams")
    return [
        f"{path}: is not read (a team's file goes in teams/){suggestion(stem, known)}"
        for stem, path in yaml_files(folder)
        if stem not in known
    ]


def _unread_teams(folder: Path) -> list[str]:
    paths = (*folder.glob(f"{TEAMS}/[!.]*"), *folder.glob("team/*"))
    return [
        f"{path}: is not read (a team's file is teams/NAME.yaml)"
        for path in sorted(paths)
        if path.parent.name != TEAMS or path.suffix.lower() not in (*SUFFIXES, ".md")
    ]


def _summarise(teams: Teams) -> None:
    width = max(len(team.name) for team in teams.all())
    for team in teams.all():
        access = f"needs a key, has {len(team.key_hashes)}" if team.needs_key else "needs no key"
        version = team.for_model(None).version
        print(f"{team.name:{width}}  {team.policy.mode:7}  version {version}  {access}")
