"""What an agent's transcript looks like once its wire format is gone."""

from typing import Literal

from msgspec import Struct


class Call(Struct, frozen=True):
    name: str
    arguments: str = ""  # as the model wrote them: often JSON, not always
    id: str = ""


class Message(Struct, frozen=True):
    """One message of a conversation. System prompts are not part of it.

    A turn is one assistant message and everything up to the next. Turns count from 0.
    Text is always valid Unicode: readers replace lone surrogates.
    """

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a tool message answers; if empty, the next unanswered one
    failed: bool = False  # the format itself marks this result as an error
    media: tuple[int, ...] = ()  # hashes of images, audio and files
    cut_off: bool = False  # a reply that ran into its token limit


class Spent(Struct, frozen=True):
    """What a conversation has used so far. A transcript can't tell, so the caller does."""

    seconds: float = 0
    tokens: int = 0
    dollars: float = 0
