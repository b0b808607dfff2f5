"""The settings that hold for one tool."""

import re

from msgspec import Struct

from detectors.settings import Detectors, Settings

_UNPLAIN = re.compile(r"[^A-Za-z0-9_.:/-].*", re.S)
_LONGEST_NAME = 64


class ToolSettings(Struct, frozen=True):
    name: str  # safe to show, also to the model in a system message
    exempt: bool
    waits: bool
    ignore_args: list[str]
    detectors: Detectors


def tool_settings(settings: Settings, name: str) -> ToolSettings:
    exempt = waits = False
    ignore_args = []
    for entry in settings.tool_entries(name):
        exempt = exempt if entry.exempt is None else entry.exempt
        waits = waits if entry.waits is None else entry.waits
        ignore_args += entry.ignore_args
    plain = _UNPLAIN.sub("", name[:_LONGEST_NAME]) or "tool"
    return ToolSettings(plain, exempt, waits, ignore_args, settings.detectors_for(name))
