"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="LOOPFUSE_CONFIG",
        metavar="DIR",
        help="A folder of policy files that override the packaged defaults.",
    ),
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        envvar="LOOPFUSE_DATABASE",
        metavar="URL",
        help="sqlite:///PATH or postgresql://... Default: a SQLite file in your data folder.",
    ),
]
