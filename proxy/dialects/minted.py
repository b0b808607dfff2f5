"""The ids of our own replies. Clients send them back, and no provider knows them."""

from secrets import token_hex
from typing import Any

MARK = "loopfuse_stop_"


def mint(prefix: str) -> str:
    return f"{prefix}{MARK}{token_hex(12)}"


def is_minted(value: Any) -> bool:
    return type(value) is str and MARK in value
