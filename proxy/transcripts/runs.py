"""Finds the runs in a file, which may be an agent's own log, or hold whole runs, or hold one step
or message on each line.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from detectors.messages import Message
from detectors.offline import plain_steps
from proxy.dialects.protocol import Unreadable
from proxy.transcripts import langchain
from proxy.transcripts.formats import DOCUMENTS, LOGS
from proxy.transcripts.formats.format import Format, name_under
from proxy.transcripts.shapes import Reader, cause_of, read_items
from proxy.transcripts.values import CUT_SHORT, ArrayEnd, BadLine, Value

RUN_KEYS = ("messages", "steps", "trajectory", "intermediate_steps", "history", "input")
# The keys that say which run a step belongs to. `run_id` is left out, because some tracers give
# every step a new one.
CONVERSATION_KEYS = ("conversation_id", "session_id", "sessionId", "thread_id")
NO_TURN = "no turn found: expected assistant messages or steps that name a tool"
WHAT_IS_READ = (
    f"scan reads the files of {', '.join(each.name for each in (*LOGS, *DOCUMENTS))}, and JSON or "
    "JSON Lines with OpenAI, Anthropic or LangChain messages or plain steps"
)
# A log may open with this many records of bookkeeping before one shows its format.
_MOST_RECORDS_TO_RECOGNISE = 200
_SIGNS_OF_A_RUN = frozenset(("role", "choices", *plain_steps.NAME_KEYS)) - {"name"}


class Run(Struct, frozen=True, eq=False):
    id: str | int | None  # The id that the file gives the run, if any.
    line: int


class RunChunk(Struct, frozen=True):
    """The next few messages of a run. Chunks of different runs can be interleaved."""

    run: Run
    messages: list[Message]
    last: bool = False
    # Set on the last chunk. False if an unreadable line may have belonged to the run.
    complete: bool = True


def messages_of(parsed_json: Any) -> list[Message]:
    """Returns the messages of one run in any supported shape.

    Raises `ValueError`, naming the cause, if the run can't be read.
    """
    messages = _in_known_format(parsed_json)
    if messages is None:
        items = _items_of(parsed_json)
        messages = read_items([parsed_json] if items is None else items)
    if not any(message.role == "assistant" for message in messages):
        raise ValueError(NO_TURN)
    return messages


def chunks_in(values: Iterable[Value | ArrayEnd | BadLine]) -> Iterator[RunChunk | BadLine]:
    rest = iter(values)
    log, first = _log_format(rest)
    return _from_format(log, chain(first, rest)) if log else _from_any_shape(chain(first, rest))


def _in_known_format(parsed_json: Any) -> list[Message] | None:
    """Returns the one run that an agent or tracer saved, or None for any other format."""
    records = parsed_json if isinstance(parsed_json, list) else [parsed_json]
    values = [Value(1, record, None) for record in records]
    file_format = _log_format(iter(values))[0] or _format_among(DOCUMENTS, parsed_json)
    if file_format is None:
        return None
    runs = []
    for chunk in _from_format(file_format, values):
        if isinstance(chunk, BadLine):
            raise ValueError(chunk.cause)
        if any(message.role == "assistant" for message in chunk.messages):
            runs.append(chunk.messages)
    if len(runs) > 1:
        raise ValueError(f"expected one run, but found {len(runs)}")
    return runs[0] if runs else []


def _log_format(
    values: Iterator[Value | ArrayEnd | BadLine],
) -> tuple[Format | None, list[Value | ArrayEnd | BadLine]]:
    """Takes values until one shows whether the file is a log. Also returns those that it took."""
    taken: list[Value | ArrayEnd | BadLine] = []
    for value in values:
        taken.append(value)
        if isinstance(value, Value):
            record = value.value
            if log := _format_among(LOGS, record):
                return log, taken
            holds_runs = _items_of(record) is not None or _format_among(DOCUMENTS, record)
            if holds_runs or _suggests_a_run([record]):
                break
        if len(taken) == _MOST_RECORDS_TO_RECOGNISE:
            break
    return None, taken


def _format_among(formats: tuple[Format, ...], record: Any) -> Format | None:
    with suppress(RecursionError):
        if isinstance(record, dict):
            return next((each for each in formats if each.recognises(record)), None)
    return None


def _from_format(
    file_format: Format, values: Iterable[Value | ArrayEnd | BadLine]
) -> Iterator[RunChunk | BadLine]:
    faults: list[BadLine] = []
    line = None

    def records() -> Iterator[Value]:
        nonlocal line
        value = None
        for value in values:
            if isinstance(value, BadLine):
                faults.append(value)
            elif isinstance(value, Value) and isinstance(value.value, dict):
                line = value.line
                yield value
            elif isinstance(value, Value):
                faults.append(BadLine(value.line, f"not a record of {file_format.name}"))
        # An agent only appends to its log, so a last line that is cut short is still to be written.
        if isinstance(value, BadLine) and value.cause == CUT_SHORT:
            faults[-1] = replace(value, kind="unfinished")

    try:
        for run in file_format.read(records()):
            complete = all(fault.kind == "unfinished" for fault in faults)
            yield RunChunk(Run(run.id, run.line), run.messages, last=True, complete=complete)
    except (ValueError, RecursionError, Unreadable) as error:
        faults.append(BadLine(line, f"not readable as {file_format.name}: {cause_of(error)}"))
    yield from faults


def _from_any_shape(values: Iterable[Value | ArrayEnd | BadLine]) -> Iterator[RunChunk | BadLine]:
    on_lines, in_array = _UngroupedItems(), None
    for value in values:
        if isinstance(value, ArrayEnd):
            yield from in_array.finish() if in_array else ()
            in_array = None
        elif isinstance(value, BadLine):
            if value.kind != "unfinished":
                (in_array or on_lines).complete = False
            yield value
        elif document := _format_among(DOCUMENTS, value.value):
            yield from _from_format(document, [value])
        elif (items := _items_of(value.value)) is not None:
            yield _whole_run(value, items)
        elif value.array is None:
            yield from on_lines.add(value.value, value.line, value.line)
        else:
            in_array = in_array or _UngroupedItems()
            yield from in_array.add(value.value, value.line, value.array)
    yield from on_lines.finish()


class _UngroupedItems:
    """Collects steps and messages that are not inside a run object.

    They form one run, or one run for each conversation id that they carry.
    """

    def __init__(self) -> None:
        self.complete = True
        self._open: dict[str | int | None, tuple[Run, Reader]] = {}
        self._conversation: str | int | None = None

    def add(self, item: Any, line: int, first_line: int) -> Iterator[RunChunk | BadLine]:
        named = name_under(CONVERSATION_KEYS, item)
        name = self._conversation = self._conversation if named is None else named
        if name not in self._open:
            self._open[name] = Run(name, first_line), Reader()
        run, reader = self._open[name]
        try:
            messages = reader.add(item)
            yield RunChunk(run, messages + reader.flush() if reader.between_turns else messages)
        except (ValueError, RecursionError) as error:
            self.complete = False
            yield _unreadable(line, error, [item])

    def finish(self) -> Iterator[RunChunk | BadLine]:
        for run, reader in self._open.values():
            try:
                yield RunChunk(run, reader.flush(), last=True, complete=self.complete)
            except (ValueError, RecursionError) as error:
                yield BadLine(run.line, cause_of(error))
                yield RunChunk(run, [], last=True, complete=False)


def _whole_run(value: Value, items: list[Any]) -> RunChunk | BadLine:
    run = Run(name_under(("id",), value.value), value.line)
    try:
        return RunChunk(run, read_items(items), last=True)
    except ValueError as error:
        return _unreadable(value.line, error, items)


def _unreadable(line: int, error: Exception, items: list[Any]) -> BadLine:
    return BadLine(line, cause_of(error), "damaged" if _suggests_a_run(items) else "foreign")


def _suggests_a_run(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and not _SIGNS_OF_A_RUN.isdisjoint(item) for item in items)


def _items_of(value: Any) -> list[Any] | None:
    """Returns the steps or messages of a run, or None if `value` is not a run."""
    if isinstance(value, list):
        return None if langchain.is_agent_step(value) else value
    if not isinstance(value, dict) or "role" in value:
        return None
    found = None
    for key in RUN_KEYS:
        if key == "input" and any(name in value for name in (*plain_steps.NAME_KEYS, "type")):
            break  # This object is a step, and its `input` holds the call's arguments.
        inner = value.get(key)
        if isinstance(inner, str) and key != "input":  # Datasets often store JSON inside a string.
            with suppress(ValueError, RecursionError):
                inner = json.loads(inner)
        if isinstance(inner, dict):
            inner = next((inner[k] for k in RUN_KEYS if isinstance(inner.get(k), list)), None)
        if isinstance(inner, list) and not _is_more_than_a_prompt(found):
            found = inner if not found or _is_more_than_a_prompt(inner) else found
    return found


def _is_more_than_a_prompt(items: list[Any] | None) -> bool:
    """Whether the items are more than a prompt.

    A run may keep only its prompt under `messages`, and what the agent did under `steps`.
    """
    return any(
        not isinstance(item, dict) or item.get("role") not in ("system", "developer", "user")
        for item in items or ()
    )
