"""From a call to a step: what it is, what it acts on, and whether it edits or waits."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import Any

import msgspec

from detectors.embeddings import Embedder
from detectors.hashing import digest, meaningful, sketch, utf8, words_of
from detectors.masks import Masker
from detectors.messages import Call
from detectors.patterns import compiled
from detectors.tools import ToolSettings
from detectors.turns import Step

LONGEST = 256_000  # longer arguments are hashed but not read
_READ = 600  # characters of the arguments whose words are compared
_MOST_WORDS = 20

_COMMENTARY = re.compile(
    r"explanation|reasoning|rationale|thought|thinking|justification|progress|intent|purpose"
    r"|commentary|^why$|^reason$"
)
_BESIDE_A_COMMAND = {"description", "summary", "comment", "note", "title", "analysis", "plan"}
_COMMANDS = ("command", "cmd", "commands", "script", "code", "input", "keystrokes")
_NEW_CONTENT = re.compile(r"^(new|replace|patch|diff|edit|insert)|contents?$|file_text|_edit$")
_EDITING_TOOL = re.compile(r"(?<![a-z])(edit|write|patch|replace|insert|append)(?![a-z])")
_LOOKS = {"view", "read", "show", "list", "search", "find", "get", "grep", "glob", "ls", "lookup"}
_LOOKS |= {"fetch", "query", "retrieve", "think"}
_LOOKING_COMMAND = re.compile(
    r"(cd \S+ && )?(grep|rg|find|ls|cat|head|tail|sed -n|git (log|diff|show|status|grep))\b"
    r"(?!.*(&&|-delete|xargs (rm|sed))).*"
)
_EDITING_COMMAND = compiled(
    r"\b(sed|perl) +(-\w+ +)*-\w*i|\b(cat|echo|printf)\b[^\n|;&]*[^2&\n]>>? *([^&/\s]|/[^d])"
    r"|\bcat *>|\b(tee|patch|apply_patch|applypatch) |\bgit (apply|checkout|restore|stash|reset)\b"
    r"|\.write(_text|lines)?\(|^edit \d|<<<<<<< SEARCH|\*\*\* (Update|Add) File"
)
_OVERWRITING_COMMAND = compiled(r"\bcat\b[^\n>]*>[^>&]")
_IN_PART = re.compile(r"append|insert|add|old|line|range|offset|patch|diff|cell")
_SLEEP = r"(\w+\.)?(sleep|Start-Sleep)[ (]+(-\w+ )?\$?[\w.]+\)?"
_SLEEPS = compiled(rf"\b{_SLEEP}|--(wait|watch)\b|(^|[;&] *)wait\b")
_ONLY_SLEEPS = re.compile(rf"(import time[;\s]+)?{_SLEEP}")
_WAITING_TOOL = re.compile(r"(?<![a-z])(a?wait|sleep|pause|delay)(?![a-z])")
_WAITING_ARGUMENT = re.compile(r"wait|sleep|delay|block(ing)?$|long_?poll|backoff")
_DOES_NOTHING = re.compile(r"(true|:|(echo|printf|print)\b[^>|;&$`\n]*|#[^\n]*)")
_PATH = re.compile(r"(?<![\w./-])[\w./-]{0,200}\w\.[A-Za-z]{1,5}\b(?![(.])")
_SPECIFIC = re.compile(rb"(?<!\S)[^\s\d/@_.-]*+(?:[\d/@_]|[.-]\S)\S*")
_TOKEN = re.compile(rb"[^\s|,;\"'?()\\]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read_call(call: Call, tool: ToolSettings, masker: Masker, embed: Embedder | None) -> Step:
    name = utf8(call.name) + b"\0"
    if len(call.arguments) > LONGEST:
        return Step(tool.name, digest(name + utf8(call.arguments)), exempt=tool.exempt, edits=True)
    spelled = _CAMEL.sub("_", tool.name).lower()
    given = _parsed(call.arguments)
    arguments = _without_commentary(given, spelled, tool.ignore_args)
    command = next((" ".join(_texts(arguments[key])) for key in _COMMANDS if key in arguments), "")
    command = command.strip()
    # A tool may hold several, as an editor does that also views: then the argument says which.
    verb = str(arguments.get("action", command))[:40].lower()
    verb = verb if verb.isidentifier() else ""
    action = f"{spelled} {verb}"
    edits_itself = verb not in _LOOKS and _edits(action, arguments)
    runs = not edits_itself and bool(command and _EDITING_COMMAND.search(utf8(command)))
    edits = edits_itself or runs
    pairs = [masker.arguments(_written(key, value, edits)) for key, value in arguments.items()]
    texts = [masker.arguments(utf8(text[:_READ])) for text in _texts(arguments)]
    text = b" ".join(texts)[:_READ].decode(errors="ignore")
    words = words_of(text)
    identity = digest(name + b"\0".join(sorted(pairs)))
    target = _target(arguments, command, tool.detectors.same_target.arguments)
    waiting_tool = bool(_WAITING_TOOL.search(action))
    reworded = not edits and sum(map(len, texts)) < _READ
    return Step(
        tool=tool.name,
        call=identity,
        target=digest(masker.arguments(utf8(target))) if target else 0,
        wording=digest(name + _in_any_order(texts)) if reworded else identity,
        specifics=digest(name + _specifics(texts)) if reworded else identity,
        words=sketch(meaningful(words), _MOST_WORDS),
        arguments=sketch(pairs, _MOST_WORDS),
        vector=embed(text) if embed else b"",
        exempt=tool.exempt,
        edits=edits,
        runs=runs,
        looks=not edits and _looks(action, command),
        overwrites=edits and _overwrites(action, arguments, command),
        pauses=bool(_ONLY_SLEEPS.fullmatch(command[:80]))
        or (waiting_tool and "_" not in spelled and not any(map(bytes.isalpha, words))),
        idles=len(command) < 300 and bool(_DOES_NOTHING.fullmatch(command)),
        waits=tool.waits or waiting_tool or (not edits and _waits(given, command)),
    )


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(utf8(arguments)) if arguments.strip() else {}
    except (msgspec.DecodeError, RecursionError):
        return {"input": arguments}
    if not isinstance(value, dict):
        return {"input": value if isinstance(value, str) else arguments}
    return dict(sorted(value.items())) if len(value) <= 200 else {"input": arguments}


def _without_commentary(given: dict[str, Any], tool: str, ignored: list[str]) -> dict[str, Any]:
    arguments = _without(given, ignored) if ignored else given
    has_command = "command" in arguments or "cmd" in arguments

    def comments(key: str, value: Any) -> bool:
        if not isinstance(value, str) or " " not in value:
            return key.lower() in ("nonce", "idempotency_key")
        if has_command and key in _BESIDE_A_COMMAND:
            return True
        # A tool for thoughts or progress reports has them as its subject.
        found = _COMMENTARY.search(key.lower())
        return found is not None and found[0][:2] + "ink" not in tool and found[0][:5] not in tool

    return {key: value for key, value in arguments.items() if not comments(key, value)} or arguments


def _without(value: Any, ignored: list[str], depth: int = 0) -> Any:
    if depth < 4 and isinstance(value, list) and len(value) <= 200:
        return [_without(item, ignored, depth + 1) for item in value]
    if depth < 4 and isinstance(value, dict) and len(value) <= 200:
        return {
            key: _without(item, ignored, depth + 1)
            for key, item in value.items()
            if not any(fnmatchcase(key, pattern) for pattern in ignored)
        }
    return value


def _written(key: str, value: Any, edits: bool) -> bytes:
    """Spacing matters only where it may be the point: in an edit, and in indented lines."""
    if isinstance(value, str) and not edits:
        value = value.strip() if "\n" in value.strip() else " ".join(value.split())
    try:
        return msgspec.json.encode({key: value}, order="sorted")
    except (RecursionError, UnicodeError):
        return utf8(f"{key} {value}" if isinstance(value, str) else key)


def _texts(value: Any) -> list[str]:
    return list(islice(_leaves(value, 0), 64))


def _leaves(value: Any, depth: int) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield str(value)
    elif depth < 6:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth + 1)


def _in_any_order(texts: list[bytes]) -> bytes:
    """Words may change places. Numbers may not: 3 4 is not 4 3."""
    words = (sorted(_TOKEN.findall(text), key=_words_first) for text in texts)
    return b"\0".join(map(b" ".join, words))


def _words_first(token: bytes) -> bytes:
    return token if token.isalpha() else b"\xff"


def _specifics(texts: list[bytes]) -> bytes:
    found = (_SPECIFIC.findall(text) if b" " in text else [text] for text in texts)
    return b" ".join(sorted(set(chain.from_iterable(found))))


def _edits(action: str, arguments: dict[str, Any]) -> bool:
    has_content = (value and _NEW_CONTENT.search(key.lower()) for key, value in arguments.items())
    return bool(_EDITING_TOOL.search(action)) or any(has_content)


def _looks(action: str, command: str) -> bool:
    if " " not in command:
        return not _LOOKS.isdisjoint(re.split(r"[\W_]", action))
    return bool(_LOOKING_COMMAND.fullmatch(command[:400]))


def _overwrites(action: str, arguments: dict[str, Any], command: str) -> bool:
    names = " ".join(arguments).lower()
    if _IN_PART.search(f"{action} {names} {arguments.get('mode', '')!s:.20}"):
        return False
    whole = "content" in names or "file_text" in names
    return whole or bool(command and _OVERWRITING_COMMAND.search(utf8(command[:400])))


def _waits(arguments: dict[str, Any], command: str) -> bool:
    return bool(command and _SLEEPS.search(utf8(command))) or any(
        value not in (None, False, "", "0", "false") and _WAITING_ARGUMENT.match(key.lower())
        for key, value in arguments.items()
    )


def _target(arguments: dict[str, Any], command: str, names: list[str]) -> str:
    for name in names:
        if arguments.get(name):
            return " ".join(_texts(arguments[name]))
    first_line = command[:400].partition("\n")[0] if "patch" not in command[:30] else command[:400]
    paths = _PATH.findall(first_line)
    return str(paths[-1]) if paths else ""
