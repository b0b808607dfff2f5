"""Regular expressions that take linear time whatever the text, and whoever wrote them."""

from collections.abc import Iterator
from typing import Protocol

import re2


class Match(Protocol):
    def span(self) -> tuple[int, int]: ...

    def group(self, number: int = 0, /) -> bytes: ...


class Compiled(Protocol):
    def search(self, text: bytes, /) -> Match | None: ...

    def finditer(self, text: bytes, /) -> Iterator[Match]: ...


def compiled(pattern: str) -> Compiled:
    """Matches UTF-8 bytes. It captures no groups, which keeps RE2 on its fastest engine."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    regex: Compiled = re2.compile(pattern.encode(), options)
    return regex


def checked_pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except re2.error as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        raise ValueError(
            f"not a valid pattern: {cause} (RE2 has no lookaround and no backreferences)"
        ) from None
    return pattern
