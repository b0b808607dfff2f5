"""Hashes that name messages. The ledger stores them, so their recipe can never change."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from detectors.messages import Call
from proxy.dialects.protocol import Located

_WORDS = re.compile(r"[A-Za-z0-9]{8,}")
_LONGEST_PARSED = 256 * 1024


class Keyed(Struct, frozen=True):
    located: Located
    identity: str  # of the message alone
    key: str  # of the message and all before it
    issued: bool  # one of its calls has a provider's random id


def digest(*parts: object) -> str:
    return xxh3_128_hexdigest(msgspec.msgpack.encode(parts))


def chain(key: str, messages: Sequence[Located]) -> list[Keyed]:
    keyed = []
    for located in messages:
        message = located.message
        issued = any(map(_looks_random, message.calls))
        # The same however a client re-spells the message when it sends it back.
        calls = [(call.name, call.id, _canonical(call.arguments)) for call in message.calls]
        text = "" if issued else message.text.strip()
        own = digest(message.role, text, calls, message.call_id, message.media, located.references)
        key = digest(key, own)
        keyed.append(Keyed(located, own, key, issued))
    return keyed


def _looks_random(call: Call) -> bool:
    """Ids such as `call_1` or `functions.search:0` recur in other runs."""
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
