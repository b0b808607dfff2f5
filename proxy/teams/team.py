"""A team, and the policy that judges each of its models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path

from detectors.judge import Judge
from proxy.teams.policy import Policy

DEFAULT = "default"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

_MODEL_CHARACTERS = 256
_MODELS_REMEMBERED = 256


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Ruling:
    policy: Policy
    version: str  # a hash of `policy`, the same on every replica
    judge: Judge


class Rulings:
    """One ruling, and those that take its place for some models."""

    def __init__(self, general: Ruling, by_model: Sequence[tuple[str, Ruling]]) -> None:
        self.general = general
        self._by_model = [(re.compile(translate(p), re.IGNORECASE), r) for p, r in by_model]
        self._remembered: dict[str, Ruling] = {}

    def for_model(self, model: str | None) -> Ruling:
        if not model or not self._by_model:
            return self.general
        model = model[:_MODEL_CHARACTERS]
        if (ruling := self._remembered.get(model)) is None:
            if len(self._remembered) >= _MODELS_REMEMBERED:
                self._remembered.clear()
            matches = (ruling for pattern, ruling in self._by_model if pattern.match(model))
            ruling = self._remembered[model] = next(matches, self.general)
        return ruling


@dataclass(frozen=True)
class Team:
    name: str
    rulings: Rulings = field(repr=False)
    path: Path | None = None
    needs_key: bool = False
    key_hashes: frozenset[str] = frozenset()  # of the keys that are not revoked
    errors: tuple[str, ...] = ()  # why its file, as saved, is not in force

    @property
    def policy(self) -> Policy:
        return self.rulings.general.policy

    def for_model(self, model: str | None) -> Ruling:
        return self.rulings.for_model(model)
