"""What the relay can ask of a request and of a streamed reply, in any wire format."""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from operator import add
from typing import Any, Literal, Protocol

from msgspec import Struct
from msgspec.structs import astuple, replace

from detectors.messages import Call, Message
from proxy.dialects.items import Items

StopStyle = Literal["finish_reason", "plain", "error"]
Placement = Literal["system", "user", "tool_result"]
# Where a nudge can go, from the clearest place to the one that every model accepts.
PLACEMENTS: tuple[Placement, ...] = ("system", "user", "tool_result")
ANY_DEPTH = sys.maxsize  # no limit on nesting but the parser's own


class Unreadable(Exception):
    """Well-formed JSON that isn't shaped like this dialect. It is forwarded unjudged."""


class Located(Struct, frozen=True):
    """A message, and where the request holds it."""

    message: Message
    item: int  # index in `Request.items` of the last item that it came from
    references: tuple[str, ...] = ()  # provider ids that stand in for its content


class Splice(Struct, frozen=True):
    """A nudge or a rescue's note, to follow the message that ends in item `after`."""

    after: int
    text: str
    placement: Placement
    turn: int = 0  # the turn of its ledger entry
    drops: tuple[int, ...] = ()  # the items that it replaces; it follows the last one that stays


class Usage(Struct, frozen=True):
    input_tokens: int  # all of them, cached ones too
    output_tokens: int  # all of them, reasoning too
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    # The share of the counts above that the provider spent on summarizing the history first.
    compaction: "Usage | None" = None

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self)[:-1], astuple(other)[:-1]))

    def without_compaction(self) -> "Usage":
        if (share := self.compaction) is None:
            return self
        return Usage(
            self.input_tokens - share.input_tokens,
            self.output_tokens - share.output_tokens,
            self.cache_read_tokens - share.cache_read_tokens,
            self.cache_write_tokens - share.cache_write_tokens,
            self.reasoning_tokens,
        )


class Reply(Struct, frozen=True):
    """What a model answered.

    Each choice equals the `Message` that reading it back from a later request gives, apart from
    `reasoning` and `cut_off`.
    """

    choices: tuple[Message, ...] = ()
    usage: Usage | None = None
    model: str | None = None
    ids: tuple[str, ...] = ()  # a later request may give one of these instead of the content
    complete: bool = True  # false for a stream that has not ended properly, or ended in an error
    # Calls that the client runs for the model's program. They are no part of a turn.
    program_calls: tuple[Call, ...] = ()
    id: str | None = None  # the provider's id for the reply

    @property
    def proposed(self) -> tuple[Message, ...]:
        """The choices, each with every call that the client would run."""
        if not self.program_calls:
            return self.choices
        choices = self.choices or (Message("assistant"),)
        return tuple(replace(each, calls=each.calls + self.program_calls) for each in choices)


class Stop(Struct, frozen=True):
    text: str
    details: dict[str, Any]  # the top-level `loop_detected` object
    plain: bool  # use the format's ordinary ending, not `loop_detected`
    created: int
    usage: Usage | None = None  # what a withheld reply cost

    def text_after(self, so_far: str) -> str:
        """The text to send to a client that already has `so_far` of the model's text."""
        return f"\n\n{self.text}" if so_far else self.text


class Seen(Struct, frozen=True):
    """What one event of a stream is."""

    # `call` carries part of a tool call, and `usage` only token counts. `last` is the event that
    # tells the client that the reply is over, and any event after it.
    kind: Literal["other", "call", "usage", "last"] = "other"
    text: str = ""  # new text of the first choice
    reasoning: str = ""  # new reasoning of the first choice
    calls_done: int = 0  # how many calls of the first choice are now known to be whole


class Splitter(Protocol):
    """Cuts a stream into events, with no byte changed."""

    @property
    def has_partial_event(self) -> bool: ...

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes."""

    def rest(self) -> bytes:
        """What has come since the last whole event."""


class Watcher(Protocol):
    """Reads a copy of a streamed reply. Never raises on what an upstream sends."""

    # Matches events that only add to the reply, so that they can be sent before they are read.
    only_adds: re.Pattern[bytes]

    def see(self, event: bytes) -> Seen:
        """Takes one whole event, as the dialect's `Splitter` cuts them."""

    def reply(self) -> Reply:
        """All that was seen so far."""

    def ending(self, stop: Stop, *, held: int = 0) -> bytes:
        """Events that end this stream properly with the stop's text.

        The client has had every event that was seen, apart from the last `held`.
        """


class Request(Protocol):
    """A request body, parsed no deeper than it has to be."""

    model: str
    path: str  # the path to send it to, if that names the model; else empty
    stream: bool
    items: Items  # the history as raw JSON, without the system prompts that lead it
    conversation: str | None  # the client's own name for the conversation, if the body has one
    user: str | None  # the client's name for the person or account that the request is for
    parent: str | None  # the provider's id for history that comes before `items`
    shared_history: bool  # the provider adds every reply to `parent`, withheld or not
    prompt: int  # a hash of the system prompt
    offers_tools: bool
    forbids_tools: bool
    needs_structure: bool  # it forces a tool or a JSON schema, so a text reply would fail
    lacks_usage: bool  # a stream that will report no usage unless we ask
    resumes_program: bool  # it only answers the model's waiting program, so it can take no nudge

    def sent_to(self, path: str) -> "Request":
        """Takes from the request's path what the body doesn't say, and returns the request."""

    def messages(self, start: int = 0) -> list[Located]:
        """Reads `items[start:]`, which may begin in the middle of a reply.

        Items that are not understood are skipped. May raise `Unreadable`.
        """

    def body(self, splices: Sequence[Splice] = (), *, ask_usage: bool = False) -> bytes:
        """What to send upstream, with our own stops in a form that the provider accepts.

        With nothing to change, this returns the same bytes object that was read.
        """

    def last_answered_call(self) -> str:
        """The id of the call that the last item answers, if a program may have made that call."""

    def signed_after(self, item: int) -> bool:
        """Whether signed thinking follows an item, so that no nudge up to there may change."""

    @property
    def may_be_signed(self) -> bool:
        """Whether thinking is, or will be, signed over this request's tools and model."""

    def removable(self, turn: range) -> list[int]:
        """Those of a turn's items that go if it is left out. None go if it must stay."""

    def without(self, items: Collection[int]) -> "Request": ...

    def without_tool(self, is_held: Callable[[str], bool]) -> "Request | None":
        """None if no held tool is offered, no other is, or the tool choice names a held one."""

    def with_model(self, model: str) -> "Request": ...

    def with_texts(self, edited: Callable[[str], str]) -> "Request":
        """Passes each text of the items through `edited`, in order."""

    def forbidding_tools(self) -> "Request": ...

    def release(self) -> None:
        """Frees the body. Only the methods below and the plain fields still work."""

    def is_stream_type(self, content_type: bytes) -> bool:
        """Whether a request for a stream got one, going by the reply's content type."""

    def read_reply(self, body: bytes) -> Reply:
        """Reads a reply that was not streamed. May raise `Unreadable`."""

    def watch(self) -> Watcher: ...

    def stop_reply(self, stop: Stop) -> bytes:
        """A whole reply: a stream if `stream`, else JSON."""
