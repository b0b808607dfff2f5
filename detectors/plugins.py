"""Detectors and embeddings that the operator has installed. A policy names them, never code."""

from functools import cache
from importlib.util import find_spec
from typing import Any

DETECTORS = "loopfuse.detectors"
EMBEDDINGS = "loopfuse.embeddings"
MODEL2VEC = "model2vec"


def checked_name(group: str, name: str) -> str:
    """Imports nothing, so checking a policy runs no plug-in."""
    if (group, name) == (EMBEDDINGS, MODEL2VEC):
        if find_spec(MODEL2VEC) is None:
            raise ValueError("model2vec is not installed; install loopfuse[embeddings]")
    elif name not in (names := _installed(group).names):
        others = ", ".join(sorted(names)) or "none"
        raise ValueError(f'no plug-in "{name}" is installed under {group} (installed: {others})')
    return name


@cache
def load(group: str, name: str) -> Any:
    return _installed(group)[name].load()


def _installed(group: str) -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=group)
