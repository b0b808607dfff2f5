"""A YAML file checked against a pydantic model. Errors give the file, the line and a suggestion."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from proxy.errors import SetupError
from proxy.logs import printable
from proxy.teams.yaml_text import MAX_BYTES, BadYaml, Node, decode, parse

SUFFIXES = (".yaml", ".yml")
MAX_PROBLEMS = 20  # the most problems that are reported for one file

Model = TypeVar("Model", bound=BaseModel)
Data = dict[str, Any]
Location = tuple[str | int, ...]

_LISTS = ("list_type", "tuple_type", "set_type", "frozen_set_type")
_MAPPINGS = ("dict_type", "model_type", "model_attributes_type", "dataclass_type")
_CHOICES = ("literal_error", "enum")


class BadDocument(SetupError):
    """A file is invalid. The message is its first problem, and `problems` lists them all."""

    def __init__(self, problems: Sequence[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems[0])


class Document:
    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        try:
            self._root = parse(content)
        except BadYaml as error:
            raise BadDocument([printable(f"{name}:{error.line}: {error}")]) from None
        if not isinstance(self._root.value, dict):
            problem = 'expected lines of "key: value", with a space after the colon'
            raise BadDocument([self.problem((), problem)])
        self.data: Data = self._root.data()
        self._blank = not decode(content).strip()
        self.size = self._root.values + self._root.characters // 32

    def problem(self, location: Location, text: str) -> str:
        """Prefixes `text` with the file's name and the line that is nearest to `location`."""
        return printable(f"{self.name}:{self._find(location)[0].line}: {text}")

    def has(self, location: Location) -> bool:
        """Whether the file itself sets this key, rather than inheriting it."""
        return self._find(location)[1] == location

    def refuse_if_blank(self, advice: str = "write {} for no settings") -> None:
        """Raises if the file is blank. Use it where losing the settings would lift a limit."""
        if self._blank:
            raise BadDocument([printable(f"{self.name}: is empty; restore it, or {advice}")])

    def validate(
        self,
        model: type[Model],
        complete: Callable[[Data], Data] = lambda data: data,
        at: Location = (),
    ) -> Model:
        """Returns the file's data as a `model`, or raises `BadDocument`.

        `complete` adds the settings that the file inherits. `at` is where the model's keys are in
        the file. Slips with only one possible meaning are repaired in `data`, such as `Shadow` for
        `shadow`, a number in place of text, or an empty section.
        """
        while True:
            try:
                return model.model_validate(complete(self.data))
            except ValidationError as invalid:
                errors = [_moved_to_tag(error) for error in invalid.errors(include_url=False)]
            if not sum(self._repair(error, at) for error in errors):
                # Unknown keys go first, as they often cause the other errors.
                errors.sort(key=lambda error: error["type"] != "extra_forbidden")
                problems = [self._explain(error, model, at) for error in errors[:MAX_PROBLEMS]]
                raise BadDocument(problems)

    def _find(self, location: Location) -> tuple[Node, Location]:
        """Returns the node nearest to `location`, and that node's own location.

        It skips parts that aren't in the file, such as pydantic's names for the members of a union.
        """
        node, found = self._root, []
        for part in location:
            if _holds(node.value, part):
                node = node.value[part]
                found.append(part)
        return node, tuple(found)

    def _repair(self, error: ErrorDetails, at: Location) -> bool:
        """Repairs the value that `error` is about, if its meaning is clear. Says whether it did."""
        kind, value = error["type"], error["input"]
        node, location = self._find((*at, *error["loc"]))
        holder: Any = self.data
        for part in location[:-1]:
            holder = holder[part] if _holds(holder, part) else None
        if not location or not _holds(holder, key := location[-1]) or holder[key] != value:
            return False
        if value is None and kind in _LISTS + _MAPPINGS and isinstance(holder, dict):
            del holder[key]
        elif kind == "string_type" and isinstance(value, int | float):
            holder[key] = node.text
        elif kind in _CHOICES and (word := _word(value)) != value and word in _choices(error):
            holder[key] = word
        else:
            return False
        return True

    def _explain(self, error: ErrorDetails, model: type[BaseModel], at: Location) -> str:
        kind, location = error["type"], (*at, *error["loc"])
        if kind in ("extra_forbidden", "missing"):
            parent, key = self._find(location[:-1])[1], str(location[-1])
            under = f" under {dotted(parent)}" if parent else ""
            if kind == "missing":
                return self.problem(location, f'"{key}" is missing{under}')
            hint = suggestion(key, _keys_at(model, error["loc"][:-1]))
            return self.problem(location, f'unknown key "{key[:80]}"{under}{hint}')
        where = dotted(self._find(location)[1] or location)
        return self.problem(location, f"{where}: {_complaint(error)}".removeprefix(": "))


def read_document(path: Path) -> Document:
    return Document(str(path), read_bytes(path))


def read_model(path: Path, model: type[Model]) -> Model:
    """Raises `SetupError` with the file, the line and a suggestion."""
    document = Document(str(path), read_regular_file(path))
    document.refuse_if_blank()
    return document.validate(model)


def read_regular_file(path: Path) -> bytes:
    """Refuses anything else, such as the folder that Docker mounts in place of a missing file."""
    if not os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` raises without permission)
        fault = "is a broken link, a folder or otherwise not a file"
        advice = "restore it, or remove it to run without its settings"
        raise BadDocument([printable(f"{path}: {fault}; {advice}")])
    return read_bytes(path)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadDocument([printable(f"{path}: can't be read: {error.strerror}")]) from None


def find_file(folder: Path, stem: str) -> Path | None:
    """Returns the folder's `stem.yaml` or `stem.yml`, if any. Raises if both exist."""
    found = [path for suffix in SUFFIXES if os.path.lexists(path := folder / f"{stem}{suffix}")]
    if len(found) > 1:
        raise BadDocument([f"{found[0]}: {found[1].name} exists too; keep one of them"])
    return found[0] if found else None


def dotted(location: Location) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).removeprefix(".")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns an ending for an error about an unknown word: the closest match, or the choices."""
    known = list(known)
    if close := get_close_matches(word[:80].lower(), known, n=1, cutoff=0.65):
        return f'; did you mean "{close[0]}"?'
    return f"; choose from {', '.join(known[:30])}" if known else ""


def _holds(container: Any, part: str | int) -> bool:
    if isinstance(container, list):
        return isinstance(part, int) and part < len(container)
    return isinstance(container, dict) and part in container


def _word(value: Any) -> str:
    # Tools that follow YAML 1.1 rewrite `off` as `false`.
    return "off" if value is False else re.sub(r"[- ]", "_", str(value).strip().lower())


def _choices(error: ErrorDetails) -> list[str]:
    return re.findall(r"'([^']*)'", error.get("ctx", {}).get("expected", ""))


def _complaint(error: ErrorDetails) -> str:
    """Says what is wrong with a value.

    It quotes the value only if the setting has fixed choices, because any other value may be a
    secret.
    """
    kind, value = error["type"], error["input"]
    if value is None:
        return "has no value"
    if kind in _CHOICES and isinstance(value, str | int | float):
        return f'unknown value "{str(value)[:40]}"{suggestion(str(value), _choices(error))}'
    if kind in _LISTS:
        return "should be a list, like [a, b]"
    if kind in _MAPPINGS:
        return 'should hold "key: value" lines, indented below it'
    return re.sub(r"^(Value error, |Assertion failed, |Input |String )", "", error["msg"])


def _moved_to_tag(error: ErrorDetails) -> ErrorDetails:
    """Moves an error about a bad or missing `kind` to that key.

    Pydantic reports it on the whole item.
    """
    if not error["type"].startswith("union_tag_") or not isinstance(error["input"], dict):
        return error
    key = error["ctx"]["discriminator"].strip("'")
    return ErrorDetails(
        type="literal_error" if key in error["input"] else "missing",
        loc=(*error["loc"], key),
        msg=error["msg"],
        input=error["input"].get(key),
        ctx={"expected": error["ctx"].get("expected_tags", "")},
    )


def _keys_at(root: type[BaseModel], location: Location) -> list[str]:
    models = [root]
    for part in location:
        if tagged := [m for m in models if (part,) in map(get_args, _fields(m).values())]:
            models = tagged
        elif kinds := [_fields(model)[str(part)] for model in models if part in _fields(model)]:
            # An untyped mapping overrides the top-level section of the same name.
            models = _models_in(kinds[0]) or _models_in(_fields(root).get(str(part)))
    return [key for model in models for key in _fields(model)]


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    """Finds the pydantic models in a type annotation, also inside lists, mappings and unions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for inner in get_args(annotation) for model in _models_in(inner)]
