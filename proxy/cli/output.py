"""Prints rows as a table, JSON or CSV.

Text from agents is escaped, so it can't control a terminal or run as a spreadsheet formula.
"""

import csv
import io
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from rich.cells import cell_len, set_cell_size

from proxy.errors import SetupError
from proxy.logs import printable

if TYPE_CHECKING:
    from proxy.store.queries import Totals

Format = Literal["table", "json", "csv"]
Record = Mapping[str, Any]


LONGEST_CELL = 200
# A spreadsheet treats a cell that starts with one of these signs as a formula, and may skip spaces
# and quotes before it. In locales with a decimal comma it splits on semicolons and misses our
# quoting, so a semicolon or a line break also starts a cell.
_FORMULA = re.compile(r'(^|;)(?=(?:[^\S\n]|")*[=+\-@\uff1d\uff0b\uff0d\uff20])', re.MULTILINE)
_GAP = "  "
_BELOW_IF_NARROW = ("arguments", "reason")


def choose_format(as_json: bool, as_csv: bool) -> Format:
    if as_json and as_csv:
        raise SetupError("give --json or --csv, not both")
    return "json" if as_json else "csv" if as_csv else "table"


def print_json(document: object) -> None:
    print(json.dumps(document, default=_iso_time, indent=2))


def print_json_rows(rows: Iterable[Record]) -> None:
    """Prints the rows as one JSON array, without holding them all in memory."""
    opening = "["
    for row in rows:
        print(opening, json.dumps(dict(row), default=_iso_time), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_csv(columns: Sequence[str], rows: Iterable[Record]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_csv_cell(row[column]) for column in columns] for row in rows)


def print_table(rows: Iterable[Record], if_empty: str = "", optional: Iterable[str] = ()) -> None:
    """Prints a table whose headings are the rows' keys.

    A terminal gets a layout that fits its width. A pipe gets one line for each row. An `optional`
    column is left out if it has no value.
    """
    rows = list(rows)
    if not rows:
        print(if_empty)
        return
    unused = {heading for heading in optional if all(row.get(heading) is None for row in rows)}
    rows = [{heading: row[heading] for heading in row if heading not in unused} for row in rows]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    cells = [{heading: _table_cell(value) for heading, value in row.items()} for row in rows]
    cells.insert(0, {heading: heading for heading in rows[0]})
    widths = {heading: max(cell_len(row[heading]) for row in cells) for heading in rows[0]}
    too_wide = sum(widths.values()) + len(_GAP) * (len(widths) - 1) > room
    below = [heading for heading in widths if too_wide and heading in _BELOW_IF_NARROW]
    for heading in below:
        del widths[heading]
    if too_wide and "text" in widths:
        widths["text"] += max(
            20 - widths["text"], room - sum(len(_GAP) + w for w in widths.values())
        )
    right = {h for h in widths if "cost" in h or any(isinstance(row[h], int) for row in rows)}
    for row in cells:
        print(_GAP.join(_fit(row[h], width, h in right) for h, width in widths.items()).rstrip())
        for heading in below if row is not cells[0] else ():
            print(textwrap.fill(row[heading], room, initial_indent=_GAP, subsequent_indent=_GAP))


def dollars(known: float, unpriced: int) -> str:
    """Formats a cost. If some requests have no price, the text says "at least" or "unknown"."""
    amount = f"${known:,.2f}" if known >= 1 or not known else f"${known:.4f}"
    if not unpriced:
        return amount
    return f"at least {amount}" if known else "unknown"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def attempts(total: "Totals", *, held_is_known: bool = True) -> str:
    """Lists the rescues, failed tries, summaries and delays. Empty if there were none."""
    held = f" ({total.rescues_held:,} held)" if held_is_known else ""
    parts = [
        (total.rescues, counted(total.rescues, "rescue") + held),
        (total.failed_tries, counted(total.failed_tries, "failed try", "failed tries")),
        (total.summaries, counted(total.summaries, "summary", "summaries")),
        (total.delays, f"{counted(total.delays, 'delay')} ({total.delay_seconds:,.0f} s)"),
    ]
    return ", ".join(text for count, text in parts if count)


def _iso_time(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds").replace("+00:00", "Z")
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return _iso_time(value)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    lines = value.replace("\r\n", "\n").split("\n")
    return _FORMULA.sub(r"\1'", "\n".join(map(printable, lines)))


def _table_cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, int):
        return f"{value:,}"
    text = "-" if value is None else str(value)
    return printable(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}...")


def _fit(cell: str, width: int, right: bool) -> str:
    spare = width - cell_len(cell)
    if spare < 0:
        return f"{set_cell_size(cell, width - 3)}..."
    return " " * spare + cell if right else cell + " " * spare
