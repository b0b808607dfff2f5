"""litellm itself: imported late, kept from the network but for the call, and watched for cuts."""

import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",  # or it reads a .env file
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # this and the next: or it downloads a table
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",  # or it fetches what a request links to
    "AIOHTTP_CONNECTOR_LIMIT": "0",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "0",
}
_SETTINGS = {
    "telemetry": False,
    "suppress_debug_info": True,
    "disable_hf_tokenizer_download": True,
    "disable_token_counter": True,  # or it estimates usage that the provider didn't report
    "modify_params": True,  # supplies what a provider insists on, such as a first user message
    "REPEATED_STREAMING_CHUNK_LIMIT": sys.maxsize,  # the team's policy decides that
}


@dataclass
class Call:
    result: Any = None  # a reply, or an iterator of events
    streams: list[Any] = field(default_factory=list)  # the provider's, as litellm reads them
    failure: Exception | None = None  # what one of those raised

    @property
    def cut_short(self) -> bool:
        """The provider's stream stopped with no ending, and litellm is making one up."""
        return any(
            stream.sent_last_chunk
            and not (stream.received_finish_reason or stream.intermittent_finish_reason)
            for stream in self.streams
        )


_current: ContextVar[Call] = ContextVar("call")


@cache
def load() -> Any:
    """Takes seconds and some 200 MB."""
    os.environ.update(_ENVIRONMENT)
    import litellm

    for name, value in _SETTINGS.items():
        setattr(litellm, name, value)
    # It logs providers' errors whole, and they may quote a prompt or a key.
    if "LITELLM_LOG" not in os.environ:
        for name in ("LiteLLM", "LiteLLM Proxy", "LiteLLM Router"):
            logging.getLogger(name).disabled = True
    _keep_track_of(litellm.CustomStreamWrapper)
    return litellm


def _keep_track_of(wrapper: Any) -> None:
    """One of these is at the root of every translated stream, out of reach behind the bridges.

    A bridge doesn't always close it, and turns its errors into text without their status.
    """
    create, advance = wrapper.__init__, wrapper.__anext__

    def create_and_note(self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        _current.get(Call()).streams.append(self)

    async def advance_and_note(self: Any) -> Any:
        try:
            return await advance(self)
        except StopAsyncIteration:
            raise
        except Exception as error:
            _current.get(Call()).failure = error
            raise

    wrapper.__init__, wrapper.__anext__ = create_and_note, advance_and_note


@asynccontextmanager
async def call(dialect: str, arguments: dict[str, Any]) -> AsyncIterator[Call]:
    """Hangs up on the provider at the end."""
    litellm = load()
    function = {
        "chat": litellm.acompletion,
        "responses": litellm.aresponses,
        "messages": litellm.anthropic_messages,
    }[dialect]
    current = Call()
    _current.set(current)
    try:
        current.result = await function(**arguments)
        yield current
    finally:
        for stream in (current.result, *current.streams):
            with suppress(Exception):  # a whole reply has nothing to close
                await stream.aclose()
