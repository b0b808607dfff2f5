"""`loopfuse mark`: say whether a stop was right."""

from typing import Annotated, Literal

import typer

from proxy.cli.lookup import named_conversation
from proxy.cli.options import DatabaseOption, TeamOption
from proxy.errors import SetupError
from proxy.store import queries
from proxy.store.database import opened
from proxy.store.marks import IN_WORDS, LONGEST_NOTE, add_mark, stops_of

app = typer.Typer(add_completion=False)


@app.command()
def mark(
    conversation_id: Annotated[str, typer.Argument(metavar="CONVERSATION")],
    what: Annotated[
        Literal["loop", "healthy"],
        typer.Argument(metavar="loop|healthy", help="The stop was right, or it was wrong."),
    ],
    turn: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Default: the turn of the latest stop."),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why.")] = "",
    database: DatabaseOption = None,
    team: TeamOption = None,
) -> None:
    """Mark a stop, also one of shadow mode, as right or wrong for `calibrate`. It lifts nothing."""
    if len(note) > LONGEST_NOTE:
        raise SetupError(f"--note has {len(note):,} characters; the most is {LONGEST_NOTE:,}")
    with opened(database) as store:
        store.require_current()
        with store.read() as connection:
            found = named_conversation(connection, conversation_id, team)
        turn = _turn_to_mark(found, turn)
        add_mark(store, found, turn, what, note, "command line")
    print(f"{IN_WORDS[what]} at turn {turn}.")
    if what == "healthy" and found.requests and found.requests[-1].verdict == "stop":
        print("A mark lifts no stop. To let the agent go on, release it in the console.")


def _turn_to_mark(found: queries.Conversation, asked_for: int | None) -> int:
    if asked_for is None:
        if stops := stops_of(found):
            return int(stops[-1].turn)
        raise SetupError("this conversation was never stopped; say which turn you mean with --turn")
    last = max((row.turn or 0 for row in found.requests), default=0)
    if asked_for > last:
        raise SetupError(f"--turn {asked_for}: this conversation's last turn is {last}")
    return asked_for
