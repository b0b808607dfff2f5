"""`--since` and `--until`: an age such as 7d, or a date and time."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from proxy.errors import SetupError

_AGE = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+)")
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")
_HELP = "An age (30m, 12h, 7d, 2w), or a date and time (2026-03-01 14:30), in UTC unless it says."

SinceOption = Annotated[str | None, typer.Option(metavar="WHEN", help=_HELP)]
UntilOption = Annotated[str | None, typer.Option(metavar="WHEN", help="The same, for the end.")]


def period(since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    now = datetime.now(UTC)
    start = None if since is None else _moment("--since", since, now)
    end = None if until is None else _moment("--until", until, now)
    if start and end and start >= end:
        raise SetupError(f"--since {since} is not before --until {until}")
    return start, end


def _moment(flag: str, text: str, now: datetime) -> datetime:
    try:
        moment = _read(text.strip(), now)
        if 1 < moment.year < 9999:  # leaves room to round it to the hour
            return moment
    except (ValueError, OverflowError):
        pass
    raise SetupError(
        f"{flag} {text!r} is no time; give an age such as 30m, 12h or 7d, "
        "or a date such as 2026-03-01 or 2026-03-01T14:30"
    )


def _read(text: str, now: datetime) -> datetime:
    if age := _AGE.fullmatch(text.lower()):
        for unit in _UNITS:
            if unit.startswith(age[2]):
                return now - timedelta(**{unit: float(age[1])})
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
