"""The flags and other typer declarations that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
ModeOption = Annotated[
    Literal["shadow", "off"] | None,
    typer.Option(
        "--mode",
        envvar="LOOPFUSE_MODE",
        case_sensitive=False,
        help="Overrides every policy's mode.",
    ),
]
TeamOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this team.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


def command_group(help: str) -> typer.Typer:
    """Makes a command with subcommands. Run without one, it prints its help and exits with 0."""
    group = typer.Typer(add_completion=False, help=help)

    @group.callback(invoke_without_command=True)
    def help_without_subcommand(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            print(context.get_help())

    return group


def upstream_option(variables: str | list[str]) -> Any:
    """Declares `--upstream`, with the environment variables that can set it.

    `run` also reads the clients' variables, such as OPENAI_BASE_URL. `serve` must not, because they
    may point at Loopfuse itself.
    """
    meaning = "The provider's base URL, as clients know it. Default: OpenAI."
    return typer.Option(envvar=variables, metavar="URL", help=meaning)


def anthropic_upstream_option(variables: str | list[str]) -> Any:
    meaning = "The same for Anthropic's clients, without /v1. Default: Anthropic."
    return typer.Option(envvar=variables, metavar="URL", help=meaning)


GeminiUpstreamOption = Annotated[
    str | None,
    typer.Option(
        envvar="LOOPFUSE_GEMINI_UPSTREAM",
        metavar="URL",
        help="The same for Gemini's and Vertex's clients, without a version. Default: Google.",
    ),
]
OllamaUpstreamOption = Annotated[
    str | None,
    typer.Option(
        envvar="LOOPFUSE_OLLAMA_UPSTREAM",
        metavar="URL",
        help="The same for Ollama's clients, without /api. Default: http://127.0.0.1:11434.",
    ),
]
