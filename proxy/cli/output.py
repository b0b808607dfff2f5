"""Rows as a table, JSON or CSV. An agent's text stays text in a terminal and in a spreadsheet."""

import csv
import io
import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

import typer

from proxy.errors import SetupError
from proxy.logs import printable

Format = Literal["table", "json", "csv"]
Record = Mapping[str, Any]

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]

LONGEST_CELL = 160
# A spreadsheet runs a cell that starts like this. Where the comma is the decimal sign, a
# semicolon starts a cell too.
_FORMULA = re.compile(r"(^(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20])|;(?=[=+\-@]))")
_NEVER_WRAPPED = ("time", "conversation", "last seen")


def help_if_bare(context: typer.Context) -> None:
    """The callback of a group of commands."""
    if context.invoked_subcommand is None:
        print(context.get_help())


def choose_format(as_json: bool, as_csv: bool) -> Format:
    if as_json and as_csv:
        raise SetupError("give --json or --csv, not both")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
        if as_csv:
            sys.stdout.reconfigure(encoding="utf-8", newline="")
    return "json" if as_json else "csv" if as_csv else "table"


def print_json(document: object) -> None:
    print(json.dumps(document, default=_exact, indent=2))


def print_json_rows(rows: Iterable[Record]) -> None:
    """One array, written as the rows come."""
    opening = "["
    for row in rows:
        print(opening, json.dumps(dict(row), default=_exact), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_csv(columns: Sequence[str], rows: Iterable[Record]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_csv_cell(row[column]) for column in columns] for row in rows)


def print_table(rows: Iterable[Record], if_empty: str = "") -> None:
    """The keys are its headings. It is wrapped for a terminal, but not for a pipe."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    if not rows:
        print(if_empty, end=if_empty and "\n")
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in rows[0]:
        counts = all(isinstance(row[heading], int | None) for row in rows)
        right = heading.startswith("cost") or (counts and any(r[heading] is not None for r in rows))
        table.add_column(
            heading,
            justify="right" if right else "left",
            overflow="fold",
            no_wrap=heading in _NEVER_WRAPPED,
        )
    for row in rows:
        table.add_row(*(Text(_table_cell(h, value)) for h, value in row.items()))
    console = Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000)
    with console.capture() as rendered:
        console.print(table)
    print(*(line.rstrip() for line in rendered.get().splitlines()), sep="\n")


def dollars(known: float, unpriced: int) -> str:
    """Never passes a part of the cost off as all of it."""
    amount = f"${known:,.2f}" if known >= 1 or not known else f"${known:.4f}"
    if not unpriced:
        return amount
    return f"at least {amount}" if known else "unknown"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _exact(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds").replace("+00:00", "Z")
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return _exact(value)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    lines = value.replace("\r\n", "\n").split("\n")
    return _FORMULA.sub(r"\1'", "\n".join(map(printable, lines)))


def _table_cell(heading: str, value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, int):
        return f"{value:,}"
    text = "-" if value is None else str(value)
    if len(text) > LONGEST_CELL and heading not in ("reason", *_NEVER_WRAPPED):
        text = text[:LONGEST_CELL] + "..."
    return printable(text)
