"""The `--policy` flag of the commands that judge without a server."""

from pathlib import Path
from typing import Annotated

import typer

from proxy.teams.documents import SUFFIXES
from proxy.teams.policy import Policy
from proxy.teams.registry import Teams

PolicyOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="default, strict, a team under --config, or a YAML file."),
]


def chosen_policy(config: Path | None, name: str, model: str | None = None) -> Policy:
    teams = Teams(config)
    is_file = name.lower().endswith(SUFFIXES)
    team = teams.from_file(Path(name)) if is_file else teams.named(name)
    return team.for_model(model).policy
