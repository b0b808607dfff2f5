"""The wire formats. Only this package knows their field names, and it does no I/O.

protocol.py       what the proxy needs from a format
chat/             OpenAI's chat completions
responses/        OpenAI's Responses
messages/         Anthropic's Messages

Each format has `turns` (its items as `Message`s), `request`, `watcher` and `stops`, built on:

decoding.py       JSON as clients really write it
abridging.py      a huge string, less its middle
content.py        text and media out of content parts
history.py        a body that carries a list of items, and where a nudge goes in it
skimming.py       parsing such a body, less the `items.py` that were read before
edits.py          changes to a JSON text that leave its other bytes alone
minted.py         the ids of our own replies
sse.py            server-sent events
tape.py           a bounded record of a stream
nesting.py        how deep a JSON text is
openai_errors.py  the error body of both OpenAI formats
"""

import re

from proxy.dialects.chat import Chat
from proxy.dialects.messages import Messages
from proxy.dialects.protocol import Dialect
from proxy.dialects.responses import Responses

__all__ = ["CHAT", "MESSAGES", "RESPONSES", "dialect_for"]

CHAT: Dialect = Chat()
RESPONSES: Dialect = Responses()
MESSAGES: Dialect = Messages()

_BY_ROUTE = {dialect.route: dialect for dialect in (CHAT, RESPONSES, MESSAGES)}
_OPENAI = r"(?:/v1|(?:/v1)?/openai(?:/v1|/deployments/[^/]+)?)(/chat/completions|/responses)"
_ANTHROPIC = r"/v1(/messages)"
_JUDGED = re.compile(f"(?:{_OPENAI}|{_ANTHROPIC})/?")


def dialect_for(path: str) -> Dialect | None:
    """The dialect of a judged route, also in Azure's spellings. `path` has no team and no query."""
    match = _JUDGED.fullmatch(path)
    return _BY_ROUTE[match[1] or match[2]] if match else None
