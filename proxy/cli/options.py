"""Flags that several commands share."""

from enum import StrEnum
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


class Override(StrEnum):
    SHADOW = "shadow"
    OFF = "off"


ModeOption = Annotated[
    Override | None,
    typer.Option(
        "--mode",
        envvar="LOOPFUSE_MODE",
        case_sensitive=False,
        help="Overrides every policy's mode.",
    ),
]
