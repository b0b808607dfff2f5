"""`loopfuse mcp`: tools with which an agent checks itself."""

import os
from typing import Annotated

import typer

from proxy.cli.options import ConfigOption
from proxy.cli.policy import PolicyOption, chosen_policy
from proxy.errors import SetupError

app = typer.Typer(add_completion=False)


@app.command()
def mcp(
    proxy: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Also read what this proxy records, with LOOPFUSE_KEY or LOOPFUSE_ADMIN_TOKEN.",
        ),
    ] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="The agent's conversation at that proxy.")
    ] = None,
    config: ConfigOption = None,
    policy: PolicyOption = "default",
) -> None:
    """Run an MCP server on standard input and output."""
    from proxy.mcp_server.remote import Remote
    from proxy.mcp_server.server import create_server
    from proxy.mcp_server.session import Session

    if conversation and not proxy:
        raise SetupError("--conversation needs --proxy")
    remote = Remote(proxy, _credential(), conversation) if proxy else None
    create_server(Session(chosen_policy(config, policy)), remote).run("stdio")


def _credential() -> str:
    credential = (os.getenv("LOOPFUSE_KEY") or os.getenv("LOOPFUSE_ADMIN_TOKEN") or "").strip()
    if not credential or not credential.isprintable():
        raise SetupError("--proxy needs a team key in LOOPFUSE_KEY, or LOOPFUSE_ADMIN_TOKEN")
    return credential
