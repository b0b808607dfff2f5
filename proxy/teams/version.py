"""A policy's version: a hash of its effective settings, the same on every replica."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from detectors.policy.presets import preset
from proxy.teams.policy import Policy

# Keys that the first release lacked; `*` stands for any name. A stop holds only under the version
# that made it, so these are hashed only when they are changed, and an upgrade keeps the version.
ADDED_KEYS = (
    "rescue",
    "pace",
    "stop.summary",
    "budget",
    "tools.*.when",
    "patience.unsure",
    "nudge.by_model.*smollm2*",
    "nudge.by_model.*smollm3*",
)


def version_of(policy: Policy) -> str:
    """The hash follows the order of the fields, so reordering them changes every version."""
    settings, defaults = policy.model_dump(mode="json"), preset("default")
    unchanged: dict[str, Any] = {}
    for key in ADDED_KEYS:
        for *sections, name in _at_default(key.split("."), settings, defaults):
            parent = unchanged
            for section in sections:
                parent = parent.setdefault(section, {})
            parent[name] = True
    return hashlib.sha256(policy.model_dump_json(exclude=unchanged).encode()).hexdigest()[:12]


def _at_default(path: Sequence[str], value: Any, default: Any) -> Iterator[tuple[str, ...]]:
    """Yields each setting that `path` matches, if it has the packaged value or none."""
    if not path:
        if value == default:
            yield ()
        return
    members = value if isinstance(value, dict) else {}
    for name in members.keys() if path[0] == "*" else members.keys() & {path[0]}:
        for rest in _at_default(path[1:], members[name], (default or {}).get(name)):
            yield name, *rest
