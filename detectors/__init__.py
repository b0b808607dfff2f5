"""What a loop is. Pure: no network, no clock, and no import of `proxy`.

The names in `__all__` are the public API (docs/python.md); `guard` has them. Inside:

messages, bare     a transcript without its wire format, and plain steps as one
judge              the fold over messages, and the findings on where it stands
assessment         the list of detectors, each of which has a file of its own
ladder, replay     from findings to a nudge or a stop, live and over a finished run
settings, presets  the detection part of a policy
graph, export      a run as a picture and as plain values
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detectors.findings import Finding
    from detectors.guard import Analysis, Guard, Status, analyze

__all__ = ["Analysis", "Finding", "Guard", "Status", "analyze"]


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that importing one small module stays cheap."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("detectors.guard"), name)
