"""What a team may set. The defaults are in `config/default.yaml`."""

from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, Field, model_validator

from detectors.policy.settings import ResourceLimit, Settings, merge
from proxy.dialects.protocol import Placement, StopStyle
from proxy.store.records import Content, Mode
from proxy.teams.operator import NUMBER, Section

MAX_MODEL_PATTERNS = 32
ABOUT_THE_FILE = ("extends", "require_key", "models")
NOT_PER_MODEL = (*ABOUT_THE_FILE, "budget")

_FIRST_MATCH_WINS = (("models",), ("nudge", "by_model"), ("stop", "by_client"))
_OURS_FIRST = ("mode", "nudge", "pace", "rescue", "stop", "budget", "usage", "audit")

Pattern = Annotated[str, Field(max_length=200)]
Seconds = Annotated[float, Field(gt=0, le=300), NUMBER]


class Nudge(Section):
    placement: Literal["auto", Placement]
    """Where a nudge goes. `auto` is `system`, except for the models in `by_model`."""
    by_model: dict[Pattern, Placement]
    """Model pattern to placement, for `auto`. The first that matches wins."""


class Pace(Section):
    enabled: bool
    """Delay the requests of a poll that has been nudged, so that its job gets time to finish."""
    first_seconds: Seconds
    """The first delay. Each further one is twice as long."""
    longest_seconds: Seconds
    """No delay is longer than this."""


class Rescue(Section):
    steps: tuple[Literal["fold", "hold_tool"], ...]
    """How a request is changed to get the model out of its loop: `fold`, `hold_tool` or both."""
    model: Annotated[str, Field(min_length=1, max_length=200)] | None
    """Another model, which answers the last try. With no model and no steps, rescue is off."""
    tries: Annotated[int, Field(ge=0, le=10), NUMBER]
    """The most extra upstream calls for one loop."""


class Stop(Section):
    style: Literal["auto", StopStyle]
    """How a stop ends the reply: as `loop_detected`, in the ordinary way, or with HTTP 400."""
    by_client: dict[Pattern, StopStyle]
    """User agent pattern to style, for `auto`. The first that matches wins, over any default."""
    summary: bool
    """Ask the model what it got done and what blocks it, and end the stop's text with that."""


class Budget(Section):
    dollars_per_day: Annotated[float, Field(gt=0, allow_inf_nan=False), NUMBER] | None
    """The most that the team may spend in a UTC day, over all its conversations."""
    tokens_per_day: Annotated[int, Field(gt=0), NUMBER] | None
    """The same in tokens, input and output together."""

    @property
    def is_set(self) -> bool:
        return self.dollars_per_day is not None or self.tokens_per_day is not None


class Usage(Section):
    request: bool
    """Ask for usage on streams whose client didn't, so that token and dollar limits work."""


class Audit(Section):
    content: Content
    """How much of the agent's text is stored: all, all but secrets, or none."""
    keep_days: Annotated[int, Field(ge=1, le=36500), NUMBER]
    """Days until audit rows are deleted."""


class Policy(Settings, use_attribute_docstrings=True):
    mode: Mode
    """`shadow` records what would have happened and changes nothing. `off` only relays."""
    nudge: Nudge
    pace: Pace
    rescue: Rescue
    stop: Stop
    budget: Budget
    usage: Usage
    audit: Audit
    models: dict[Pattern, dict[str, Any]] = Field({}, max_length=MAX_MODEL_PATTERNS)
    """Model pattern to any of the other settings. The first that matches wins."""

    @property
    def limits_dollars(self) -> bool:
        limits = (rule.dollars for rule in self.rules if isinstance(rule, ResourceLimit))
        return self.budget.dollars_per_day is not None or any(limits)

    @model_validator(mode="after")
    def _normalize_tool_overrides(self) -> Self:
        for tool in self.entries():
            if tool.detectors:
                normalize_overrides(tool.detectors, self._overridden(tool.detectors))
        return self


class TeamFile(Policy):
    """A policy, and the two keys that are about its file."""

    extends: Literal["default", "strict"] = Field("default", exclude=True)
    """The policy that the file's settings are laid over."""
    require_key: bool | None = Field(None, exclude=True)
    """Refuse this team's requests that carry no key, even if `keys.yaml` is lost."""


def overlay(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merges `over` onto `base`.

    In tables where the first matching pattern wins, the patterns of `over` come first.
    """
    merged = merge(base, over)
    for *sections, table in _FIRST_MATCH_WINS:
        ours, theirs = merged, over
        for section in sections:
            ours, theirs = _mapping(ours, section), _mapping(theirs, section)
        if first := _mapping(theirs, table):
            ours[table] = first | ours[table]
    return merged


def normalize_overrides(overrides: dict[str, Any], result: BaseModel) -> None:
    """Replaces each value in `overrides` with its validated form from `result`, such as 8 for "8".

    Overrides are stored untyped, and policy versions and locks compare the stored values.
    """
    overrides |= _same_keys(result.model_dump(mode="json"), overrides)


def as_data(policy: Policy) -> dict[str, Any]:
    """Returns the whole policy as plain data. A tool's entry holds only what it changes."""
    data = policy.model_dump(mode="json")
    data["tools"] = policy.model_dump(mode="json", exclude_defaults=True)["tools"]
    return data


def as_yaml(policy: Policy) -> str:
    """Returns the whole policy as YAML that is valid as a team's file."""
    data = as_data(policy)
    ordered = {key: data[key] for key in (*_OURS_FIRST, *data)}
    return yaml.safe_dump(ordered, sort_keys=False, width=100)


def _same_keys(whole: Any, part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _same_keys(whole[key], value) for key, value in part.items()}
    return list(map(_same_keys, whole, part)) if isinstance(part, list) else whole


def _mapping(data: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := data.get(key), dict) else {}
