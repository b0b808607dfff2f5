"""Turns the spans of a trace into a run.

The replies come from the model's spans. A result comes from the tool's span or, without one, from
the input of the next model span.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from detectors.messages import Call, Message
from proxy.dialects.decoding import fields
from proxy.transcripts.formats.format import Recorded, call, reply, result
from proxy.transcripts.formats.span_messages import history_in, parsed
from proxy.transcripts.values import Value

# How far back a tool's span looks for its call. Parallel agents put other turns in between.
_RECENT_TURNS = 32


class ModelCall(Struct, frozen=True):
    opening: str | None  # The first message of the input. It tells the agents of a trace apart.
    new_input: list[Message]  # The part of the input that follows the model's previous reply.
    reply: Message


class ToolCall(Struct, frozen=True):
    call: Call
    result: Message | None


class Span(Struct, frozen=True):
    trace: str
    id: str
    parent: str
    start: Any  # A number, or a time in ISO 8601.
    work: ModelCall | ToolCall | None


def model_call(model_input: Any, answer: Message | None) -> ModelCall | None:
    if answer is None:
        return None
    history = history_in(model_input)
    last = max((n for n, each in enumerate(history) if each.role == "assistant"), default=-1)
    return ModelCall(history[0].text if history else None, history[last + 1 :], answer)


def tool_call(name: Any, arguments: Any, output: Any, call_id: Any, *, failed: bool) -> ToolCall:
    # LangChain's tools return a whole message, whose ids differ on every call.
    message = fields(parsed(output))
    message = fields(message.get("data", message))
    if "tool_call_id" in message:
        output, call_id = message.get("content"), message["tool_call_id"]
        failed = failed or message.get("status") == "error"
    answer = None if output is None else result(output, failed=failed)
    return ToolCall(call(name, arguments, call_id), answer)


def traces_in(
    records: Iterable[Value], spans_of: Callable[[Any], Iterable[Span]]
) -> Iterator[Recorded]:
    """Yields a run for each trace that has a turn. A trace may be spread over many records."""
    traces: dict[str, tuple[int, list[Span]]] = {}
    for each in records:
        for span in spans_of(each.value):
            if span.work:
                traces.setdefault(span.trace, (each.line, []))[1].append(span)
    for name, (line, spans) in traces.items():
        if messages := _messages(spans):
            yield Recorded(name or None, line, messages)


class _Turn:
    def __init__(self, prompts: list[Message], answer: Message) -> None:
        self._prompts = prompts
        self._reply = answer
        self._results: dict[int, Message] = {}  # By the position of the call.
        self.calls = list(answer.calls)
        self.without_span = list(range(len(self.calls)))
        self.proposes_calls = bool(answer.calls)

    def answer(self, position: int, message: Message | None) -> None:
        if message and position < len(self.calls):
            self._results.setdefault(position, replace(message, call_id=self.calls[position].id))

    def answer_from_input(self, new_input: list[Message]) -> None:
        positions = {each.id: n for n, each in enumerate(self.calls) if each.id}
        for n, message in enumerate(each for each in new_input if each.role == "tool"):
            self.answer(positions.get(message.call_id, n), message)

    def messages(self) -> list[Message]:
        results = (self._results[position] for position in sorted(self._results))
        return [*self._prompts, replace(self._reply, calls=tuple(self.calls)), *results]


def _messages(spans: list[Span]) -> list[Message]:
    """Puts one agent's turns after another's, so that parallel agents' repeats don't add up."""
    # Where a framework and its SDK are both traced, a model's span wraps a copy of itself.
    wrappers = {span.parent for span in spans if isinstance(span.work, ModelCall)} - {""}
    has_replies = any(isinstance(span.work, ModelCall) for span in spans)
    agents: dict[str | None, list[_Turn]] = {}
    turns: list[_Turn] = []
    opening = None
    for span in sorted(spans, key=_order):
        work = span.work
        if isinstance(work, ModelCall) and span.id not in wrappers:
            opening = opening if work.opening is None else work.opening
            earlier = agents.setdefault(opening, [])
            turns.append(_next_turn(earlier[-1] if earlier else None, work))
            earlier.append(turns[-1])
        elif isinstance(work, ToolCall):
            if not has_replies and work.call.arguments:
                turns.append(_Turn([], reply("", [work.call])))
                agents.setdefault(None, []).append(turns[-1])
            _add_tool_call(turns[-_RECENT_TURNS:], work)
    return [message for agent in agents.values() for turn in agent for message in turn.messages()]


def _order(span: Span) -> tuple[float, str, bool]:
    # A tool may start and end within the same tick as the next model call starts.
    is_number = isinstance(span.start, int | float) or str(span.start).isdecimal()
    number, text = (float(str(span.start)), "") if is_number else (0, str(span.start))
    return number, text, isinstance(span.work, ModelCall)


def _next_turn(previous: _Turn | None, work: ModelCall) -> _Turn:
    prompts = [each for each in work.new_input if each.role == "user"]
    if previous:
        previous.answer_from_input(work.new_input)
        if previous.calls and not previous.proposes_calls:
            prompts = []  # They only report the results of actions that were written as text.
    return _Turn(prompts, work.reply)


def _add_tool_call(recent: list[_Turn], work: ToolCall) -> None:
    ran = work.call
    # Some tracers put words before the tool's name.
    waiting = [
        (turn, position)
        for turn in reversed(recent)
        for position in turn.without_span
        if ran.name.endswith(turn.calls[position].name)
    ]
    if waiting:
        turn, position = max(waiting, key=lambda each: _likeness(each[0].calls[each[1]], ran))
        turn.without_span.remove(position)
        turn.answer(position, work.result)
    # Without their arguments, different calls would look like repeats.
    elif recent and not recent[-1].proposes_calls and ran.arguments:
        recent[-1].calls.append(ran)
        recent[-1].answer(len(recent[-1].calls) - 1, work.result)


def _likeness(proposed: Call, ran: Call) -> tuple[bool, bool]:
    same_id = bool(ran.id) and proposed.id == ran.id
    return same_id, parsed(proposed.arguments) == parsed(ran.arguments)
