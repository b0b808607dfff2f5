"""Enforces the operator's locks: each locked setting keeps its value from default.yaml."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from detectors.findings import RULE_PREFIX
from detectors.policy.settings import Detectors, Settings, listed
from proxy.teams.documents import Data, suggestion
from proxy.teams.policy import Policy, as_data

Setting = tuple[str, ...]

_ANY_TOOL = ("tools", "*")
_ABSENT = object()


class Locks:
    def __init__(self, locked: Sequence[str], default: Policy) -> None:
        self._default = as_data(default)
        self._locks = {
            setting: lock for lock in locked for setting in _ways_to_change(tuple(lock.split(".")))
        }

    def broken_by(self, policy: Policy) -> dict[Setting, str]:
        """Maps each locked setting that the policy changes to the lock that covers it."""
        data = as_data(policy) if self._locks else {}
        return {
            changed: lock
            for setting, lock in self._covered(data)
            for changed in _differences(setting, _get(self._default, setting), _get(data, setting))
        }

    def imposed_on(self, data: Data) -> Data:
        """Returns a copy of a valid policy with every locked setting reset, for every model."""
        data = deepcopy(data)
        for setting, _ in list(self._covered(data)):
            _put(data, setting, _get(self._default, setting))
        for overrides in data.get("models", {}).values():
            for setting, _ in list(self._covered(overrides)):
                _put(overrides, setting, _ABSENT)
        return data

    def _covered(self, data: Data) -> Iterator[tuple[Setting, str]]:
        for setting, lock in self._locks.items():
            if setting[:2] == _ANY_TOOL:
                for tool in self._default["tools"] | data.get("tools", {}):
                    both = [_get(each, ("tools", tool)) for each in (self._default, data)]
                    if not any(isinstance(e, list) or _has(e, ("when",)) for e in both):
                        yield ("tools", tool, *setting[2:]), lock
                    # A new `when` or a new order changes which calls the setting covers.
                    elif any(_has(entries, setting[2:]) for entries in both):
                        yield ("tools", tool), lock
            else:
                yield setting, lock


def is_locked(locked: Sequence[str], detector: str) -> bool:
    """Whether a lock covers any setting of the detector or rule that a finding names."""
    if detector.startswith(RULE_PREFIX):
        return "rules" in locked
    section = detector if detector in Detectors.model_fields else "plugins"
    return any(lock.split(".")[:2] in (["detectors"], ["detectors", section]) for lock in locked)


def locked_detectors(locked: Sequence[str], settings: Settings) -> list[str]:
    names = (Detectors.model_fields.keys() - {"plugins"}) | settings.plugin_names()
    return sorted(name for name in names if is_locked(locked, name))


def why_unlockable(lock: str) -> str | None:
    model: Any = Policy
    for part in lock.split("."):
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return f'can\'t lock "{lock}"; a list or a table of patterns is locked as a whole'
        if part not in model.model_fields:
            return (
                f'can\'t lock "{lock}": no setting "{part}"{suggestion(part, model.model_fields)}'
            )
        model = model.model_fields[part].annotation
    return None


def _ways_to_change(setting: Setting) -> Iterator[Setting]:
    """Yields the setting, and every other one that could override it, scale it or switch it off."""
    yield setting
    match setting:
        case ("nudge", "placement"):
            yield ("nudge", "by_model")
        case ("stop", "style"):
            yield ("stop", "by_client")
        case ("masks",) | ("masks", "keys"):
            yield (*_ANY_TOOL, "ignore_args")
        case ("rules",):
            yield (*_ANY_TOOL, "exempt")
        case ("detectors", *rest):
            yield from ((*_ANY_TOOL, *setting), (*_ANY_TOOL, "exempt"))
            threshold = rest[1:] in (["nudge_at"], ["stop_at"])
            if threshold or len(rest) < 2:
                yield from (("adaptive",), ("patience",), (*_ANY_TOOL, "waits"))
            for switch in ("enabled", "patient", "adaptive") if threshold else ():
                yield from ((*setting[:2], switch), (*_ANY_TOOL, *setting[:2], switch))


def _differences(setting: Setting, locked: Any, value: Any) -> Iterator[Setting]:
    if isinstance(value, dict) and (isinstance(locked, dict) or locked is _ABSENT):
        locked = {} if locked is _ABSENT else locked
        for key in locked | value:
            ours, theirs = locked.get(key, _ABSENT), value.get(key, _ABSENT)
            yield from _differences((*setting, key), ours, theirs)
    elif value != locked:
        yield setting


def _get(data: Any, setting: Setting) -> Any:
    for part in setting:
        data = data.get(part, _ABSENT) if isinstance(data, dict) else _ABSENT
    return data


def _has(entries: Any, setting: Setting) -> bool:
    return any(_get(entry, setting) not in (_ABSENT, None, [], {}) for entry in listed(entries))


def _put(data: Data, setting: Setting, value: Any) -> None:
    if value is _ABSENT:
        if isinstance(section := _get(data, setting[:-1]), dict):
            section.pop(setting[-1], None)
        return
    for part in setting[:-1]:
        data = data.setdefault(part, {})
    data[setting[-1]] = deepcopy(value)
