"""Hashes that name messages. The ledger stores them, so their recipe can never change."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from detectors.messages import Call, Message
from proxy.dialects.protocol import Located

_WORDS = re.compile(r"[A-Za-z0-9]{8,}")
_LONGEST_PARSED = 256 * 1024


class Keyed(Struct, frozen=True):
    located: Located
    identity: str  # of the message alone
    key: str  # of the message and all before it


def digest(*parts: object) -> str:
    return xxh3_128_hexdigest(msgspec.msgpack.encode(parts))


def identity(message: Message, references: Sequence[str] = ()) -> str:
    """The same however a client re-spells the message when it sends it back."""
    calls = [(call.name, call.id, _canonical(call.arguments)) for call in message.calls]
    text = "" if has_issued_id(message) else message.text.strip()
    return digest(message.role, text, calls, message.call_id, message.media, references)


def chain(key: str, messages: Sequence[Located]) -> list[Keyed]:
    keyed = []
    for located in messages:
        own = identity(located.message, located.references)
        key = digest(key, own)
        keyed.append(Keyed(located, own, key))
    return keyed


def has_issued_id(message: Message) -> bool:
    """Whether a call has a random id. `call_1` or `functions.search:0` recur in other runs."""
    return any(map(_looks_random, message.calls))


def _looks_random(call: Call) -> bool:
    return any(
        len(set(word)) >= 6 and (len(word) >= 16 or not word.isalpha()) and word not in call.name
        for word in _WORDS.findall(call.id)
    )


def _canonical(arguments: str) -> bytes | str:
    if len(arguments) > _LONGEST_PARSED:
        return arguments
    try:
        return msgspec.json.encode(msgspec.json.decode(arguments), order="sorted")
    except (ValueError, RecursionError, msgspec.DecodeError):
        return arguments.strip()
