"""What the threshold flags of `loopfuse scan` do to a policy."""

from typing import Any

from msgspec import Struct

from detectors.builtin.registry import DETECTORS
from detectors.policy.settings import MOST_TURNS, Settings, listed

# A detector with these settings acts at exactly the count that a flag gives.
_LITERAL = {"enabled": True, "patient": False, "adaptive": False}


class Thresholds(Struct, frozen=True, kw_only=True):
    consecutive: int | None = None
    no_progress: int | None = None
    cycle_repeats: int | None = None
    max_period: int | None = None
    ignore_args: tuple[str, ...] = ()

    def over(self, policy: Settings) -> Settings:
        settings = policy.model_dump(include=set(Settings.model_fields))
        detectors = settings["detectors"]
        asked = {
            "repeat": self.consecutive,
            "no_progress": self.no_progress,
            "cycle": self.cycle_repeats,
        }
        counts = {name: count for name, count in asked.items() if count}
        raised = {name: n for name, n in counts.items() if n > detectors[name]["nudge_at"]}
        if self.cycle_repeats:
            # A detector that counts one call's repeats reaches N as the last lap begins, so it gets
            # N + 1. `no_progress` and `wasted_turns` count every step of a lap, so they are off.
            raised["cycle"] = self.cycle_repeats + 1
            detectors["no_progress"]["enabled"] = detectors["wasted_turns"]["enabled"] = False

        # Any detector that sees plain repeats could act before the count that a flag asks for.
        for name in (name for name, builtin in DETECTORS.items() if builtin.sees_plain_repeats):
            if name in counts:
                _move(detectors[name], counts[name])
                detectors[name] |= _LITERAL
                for entries in settings["tools"].values():
                    for entry in listed(entries):
                        entry["detectors"].pop(name, None)
            elif raised:
                _move(detectors[name], max(detectors[name]["nudge_at"], *raised.values()))
                detectors[name]["adaptive"] = False  # or a long run would undercut the count
        if self.consecutive:
            detectors["repeat"] |= {"signature": "call", "window": None}
        if self.no_progress:
            window = max(detectors["no_progress"]["window"], 4 * self.no_progress)
            detectors["no_progress"]["window"] = min(window, MOST_TURNS)
        if self.cycle_repeats:
            detectors["cycle"]["signature"] = "call"
        if self.max_period:
            shortest = min(detectors["cycle"]["min_period"], self.max_period)
            detectors["cycle"] |= {"min_period": shortest, "max_period": self.max_period}
        if self.ignore_args:
            every_tool = listed(settings["tools"].get("*", []))
            settings["tools"]["*"] = [*every_tool, {"ignore_args": list(self.ignore_args)}]
        return Settings.model_validate(settings)


def _move(detector: dict[str, Any], nudge_at: int) -> None:
    """The stop keeps its distance from the nudge."""
    if detector["stop_at"] is not None:
        detector["stop_at"] += nudge_at - detector["nudge_at"]
    detector["nudge_at"] = nudge_at
