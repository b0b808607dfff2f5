"""Suggests the policy YAML that would have let a stopped loop pass."""

import glob
import json
import re
from typing import Any

import yaml

from detectors.features.call_kinds import shape_of
from detectors.findings import CONTEXT_BUDGET, RULE_PREFIX
from detectors.policy import rules
from detectors.policy.settings import Detectors
from detectors.primitives.hashing import short_hex
from detectors.primitives.tool_names import safe_name
from proxy.console.recorded_conversation import RecordedConversation
from proxy.console.schemas import Action, Call, Exemption
from proxy.store.secrets import MASK

_QUOTED_NAME = re.compile("`([^`]+)`")
# A policy takes 64 entries for a tool and 1,000 characters for a pattern. Escaping may triple one.
_MOST_ENTRIES = 64
_LONGEST_COMMAND = 330


def exemption_for(conversation: RecordedConversation, stop: Action) -> Exemption:
    team = conversation.summary.team
    if stop.detector.startswith(RULE_PREFIX):
        settings, effect = _without_the_rule(conversation, stop)
    elif calls := _calls_in_the_loop(conversation, stop):
        settings, effect = _exempting(calls)
    else:
        settings, effect = _without_the_detectors(conversation, stop)
    return Exemption(
        file=f"teams/{team}.yaml",
        yaml=yaml.safe_dump(settings, sort_keys=False),
        effect=effect,
    )


def _calls_in_the_loop(conversation: RecordedConversation, stop: Action) -> list[Call]:
    if stop.tool is None:
        return []
    part = conversation.part(conversation.part_of(stop.request_id))
    turns = [turn for turn in part.turns if turn.turn in stop.turns]
    calls = [call for turn in turns for call in turn.calls] + stop.blocked
    if any(not (turn.content_kept or turn.calls) for turn in turns):
        # A call that was written as text is lost if no text is stored. The findings name its tool.
        for row in conversation.stored.findings:
            if row.tool and row.turn in (*stop.turns, stop.turn):
                named = [row.tool, *_QUOTED_NAME.findall(row.reason)]
                calls += [Call(tool=name) for name in named]
    return [call for call in calls if call.tool] or [Call(tool=stop.tool)]


def _exempting(calls: list[Call]) -> tuple[dict[str, Any], str]:
    """Exempts each tool, or only the loop's commands if the tool runs commands.

    Names are normalised as policies match them. Such a name holds no wildcard, so it can't exempt
    other tools by accident.
    """
    conditions: dict[str, list[tuple[str, str] | None]] = {}
    for call in calls:
        conditions.setdefault(safe_name(call.tool or ""), []).append(_command(call))
    tools: dict[str, Any] = {}
    for tool, found in conditions.items():
        commands = list(dict.fromkeys(filter(None, found)))[-_MOST_ENTRIES:]
        entries = [{"when": {key: pattern}, "exempt": True} for key, pattern in commands]
        tools[tool] = entries if entries[1:] else entries[0] if entries else {"exempt": True}
    effect = "No loop of the calls that it covers is then nudged or stopped, not even a real one."
    if all(call.arguments is None for call in calls):
        effect += " No arguments were stored, so add `when` for a tool as broad as a shell."
    return {"tools": tools}, effect


def _command(call: Call) -> tuple[str, str] | None:
    """The argument that holds a call's command, and a pattern for that command."""
    try:
        arguments = json.loads(call.arguments or "")
        key = shape_of(call.tool or "", arguments).command_key or ""
        words = arguments[key]
        command = (words if isinstance(words, str) else " ".join(words)).strip()
    except (ValueError, AttributeError, KeyError, TypeError, RecursionError):
        return None
    start = command[:_LONGEST_COMMAND]
    pattern = "*".join(map(glob.escape, start.split(MASK)))
    return key, pattern if start == command else f"{pattern}*"


def _without_the_rule(
    conversation: RecordedConversation, stop: Action
) -> tuple[dict[str, Any], str]:
    others = [
        {"kind": rule.kind} | rule.model_dump(mode="json", exclude_defaults=True)
        for rule in conversation.judge.settings.rules
        if short_hex(rules.Check(rule, among=1).key) != stop.fingerprint
    ]
    name = stop.detector.removeprefix(RULE_PREFIX)
    return {"rules": others}, f"It replaces the list of rules with one that lacks {name}."


def _without_the_detectors(
    conversation: RecordedConversation, stop: Action
) -> tuple[dict[str, Any], str]:
    at_the_stop = (row for row in conversation.stored.findings if row.request_id == stop.request_id)
    names = {stop.detector, *(row.detector for row in at_the_stop if row.tool is None)}
    detectors: dict[str, Any] = {}
    for name in sorted(names - {CONTEXT_BUDGET}):
        if name in Detectors.model_fields:
            detectors[name] = {"enabled": False}
        elif name in conversation.judge.settings.detectors.plugins:
            detectors.setdefault("plugins", {})[name] = {"enabled": False}
    effect = "No tool was part of this loop, so it switches off what found it, for the whole team."
    return {"detectors": detectors}, effect
