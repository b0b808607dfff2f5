"""A request as the client sent it."""

import re
from urllib.parse import parse_qs, unquote

from starlette.types import Scope
from zstandard import decompress

from proxy.dialects import dialect_for
from proxy.dialects.dialect import Dialect
from proxy.dialects.families import FAMILIES, QUERY_KEY, family_for
from proxy.dialects.nesting import check_values
from proxy.dialects.protocol import Request
from proxy.errors import Refusal
from proxy.large_requests import LARGE_BYTES, ColdQueue, in_thread_if_large
from proxy.relay.client import Client
from proxy.relay.compression import Decoder, TooLarge, Undecodable, is_uncompressed
from proxy.store.compression import compress
from proxy.teams.operator import Limits
from proxy.upstream.protocol import Headers

_PREFIXES = "|".join(prefix for family in FAMILIES.values() for prefix in family.prefixes)
# A path that goes upstream, after an optional `/t/TEAM`.
RELAYED = re.compile(f"(?:/t/([^/]+))?((?:{_PREFIXES})(?:/.*)?)".encode(), re.DOTALL)
ROOT = re.compile(rb"(?:/t/([^/]+)(?=/))?(/)")
# A compressed body may expand this much, so even a small one is decoded in a thread.
_WORST_RATIO = 1000
_QUICKLY_PARSED_BYTES = 64 * 1024


class Incoming:
    def __init__(self, scope: Scope, route: re.Match[bytes]) -> None:
        self.method: str = scope["method"]
        self.team = unquote(route[1].decode("latin-1")) if route[1] else None
        self.path = route[2].decode("latin-1")
        self.query: str = scope["query_string"].decode("latin-1")
        self.header_list: Headers = scope["headers"]
        self.headers: dict[bytes, bytes] = dict(self.header_list)
        if self.query and (keys := parse_qs(self.query).get("key")):
            self.headers[QUERY_KEY] = " ".join(keys).encode()
        self.dialect = dialect_for(self.path, self.query) if self.method == "POST" else None
        self.family = family_for(self.path, self.headers)
        self.body = b""  # as it came
        self.decoded: bytes | None = None  # stays None if it is compressed in an unknown way

    @property
    def user_agent(self) -> str:
        return self.headers.get(b"user-agent", b"").decode("latin-1")

    def error_body(self, refusal: Refusal) -> bytes:
        """The refusal, in the format that this request's client reads."""
        family = self.dialect.family if self.dialect else self.family
        return family.error(refusal.status, refusal.code, refusal.message)

    async def read_body(self, client: Client, limit: int) -> None:
        declared = self.headers.get(b"content-length", b"0")
        if declared.isdigit() and int(declared) > limit:
            raise _too_large(limit)
        chunks, size, more = [], 0, True
        while more:
            chunk, more = await client.read()
            chunks.append(chunk)
            size += len(chunk)
            if size > limit:
                raise _too_large(limit)
        self.body = await in_thread_if_large(size, lambda: b"".join(chunks))

    async def decode_body(self, limit: int) -> None:
        encoding = self.headers.get(b"content-encoding", b"")
        if is_uncompressed(encoding):
            self.decoded = self.body
            return
        try:
            decoder = Decoder(encoding, limit)
        except Undecodable:
            return
        try:
            self.decoded = await in_thread_if_large(
                len(self.body) * _WORST_RATIO, lambda: decoder.feed(self.body)
            )
        except TooLarge:
            raise _too_large(limit) from None
        except Undecodable as error:
            raise Refusal(400, "invalid_body", f"The request body can't be read: {error}") from None

    async def wait_for_room(self, queue: ColdQueue) -> None:
        """Keeps only a compressed copy of the body meanwhile. It must then be decoded again."""
        compressed = await in_thread_if_large(len(self.body), lambda: compress(self.body))
        self.body, self.decoded = b"", None
        await queue.wait_for_room()
        self.body = decompress(compressed)


def is_slow_to_parse(dialect: Dialect, body: bytes, max_depth: int) -> bool:
    """Whether parsing would hold up the event loop: the body is long, and mostly new to us.

    A still longer one is parsed in a thread.
    """
    if not _QUICKLY_PARSED_BYTES < len(body) <= LARGE_BYTES:
        return False
    return dialect.request.unseen_bytes(body, max_depth) > len(body) / 2


def read_request(dialect: Dialect, body: bytes, path: str, limits: Limits) -> Request:
    check_values(body, limits.max_values)
    return dialect.read(body, limits.max_depth, path)


def without_encoding(headers: Headers) -> Headers:
    return [header for header in headers if header[0] != b"content-encoding"]


def _too_large(limit: int) -> Refusal:
    return Refusal(
        413,
        "request_too_large",
        f"The request body is over {limit} bytes, counted after decompression. "
        "Send less, or raise limits.max_body_bytes in Loopfuse's operator.yaml.",
    )
