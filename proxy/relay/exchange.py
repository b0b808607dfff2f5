"""What the steps of one request share: its client, its upstream and its audit record."""

import random
import time

from msgspec import Struct
from msgspec.structs import replace

from proxy.conversations.names import CONVERSATION_HEADER
from proxy.dialects.protocol import Reply, Usage
from proxy.errors import Refusal
from proxy.large_requests import LARGE_BYTES
from proxy.relay.access import check_keyless
from proxy.relay.client import Client
from proxy.relay.incoming import Incoming, without_encoding
from proxy.services import Services
from proxy.store.compression import compress_messages
from proxy.store.records import NO_TEAM, Attempt, Outcome, RequestRecord
from proxy.tracing.call import Call
from proxy.upstream.protocol import Answer, Headers, Outgoing, Upstream

_FEW_MESSAGES = 8
_BODY_START_BYTES = 2048
_ACTION_HEADER = b"x-loopfuse-action"
_RESCUE_HEADER = b"x-loopfuse-rescue"
_OUR_HEADERS = (_ACTION_HEADER, _RESCUE_HEADER, CONVERSATION_HEADER)
# The failures of an upstream call that come after the provider may have done the work.
MAY_BE_BILLED = ("upstream_silent", "upstream_broke")


class Bill(Struct):
    """What one upstream call cost."""

    model: str | None
    usage: Usage | None = None
    cost: float | None = None  # dollars; None if unknown


class Exchange:
    upstream: Upstream
    outgoing: Outgoing  # the request as it goes upstream if nothing is changed
    has_team_key = False
    body_start = b""  # what is kept of a released body, so that a stop can still suit its client
    reply = Reply()  # the latest that was read
    rescued_by: tuple[str, ...] = ()  # the steps of the rescue whose reply the client gets

    def __init__(self, services: Services, incoming: Incoming, client: Client) -> None:
        self.services = services
        self.incoming = incoming
        self.client = client
        self.limits = services.teams.operator.limits
        self._began = time.perf_counter()
        self._recorded = False
        self._billable_calls = 0
        self.discarded: list[Bill] = []  # good answers that a later one replaced
        now = time.time()
        self.record = RequestRecord(
            # Ids sort by time, which keeps the database's index compact.
            id=f"{int(now * 1000):012x}{random.getrandbits(80):020x}",
            created_at=now,
            team=NO_TEAM,
            policy_version="",
            mode="enforce",
            content="none",
            method=incoming.method,
            path=incoming.path,
            model=incoming.family.model_in(incoming.path),
            dialect=incoming.dialect.name if incoming.dialect else None,
        )

    @property
    def size(self) -> int:
        """The length of the request's body, after decompression."""
        return len(self.incoming.decoded or b"")

    def outgoing_with(self, body: bytes) -> Outgoing:
        """The upstream request with `body`, which is not compressed, in place of its own."""
        if body is self.incoming.decoded:
            return self.outgoing
        return replace(self.outgoing, body=body, headers=without_encoding(self.outgoing.headers))

    def compress_history(self) -> None:
        """Compresses the messages that the audit record must hold until the reply has ended."""
        if len(self.record.messages) > _FEW_MESSAGES and len(self.outgoing.body) < LARGE_BYTES:
            compress_messages(self.record)

    def release_body(self) -> None:
        self.body_start = (self.incoming.decoded or self.body_start)[:_BODY_START_BYTES]
        self.incoming.body = self.incoming.decoded = b""
        self.outgoing = replace(self.outgoing, body=b"")

    def upstream_for(self, model: str | None) -> Upstream:
        """Raises `Refusal` if this client may not use the route."""
        incoming = self.incoming
        incoming.family.check_route(incoming.method, incoming.path)
        upstream = self.services.router.route(incoming.family.name, model, incoming.path)
        if (upstream.holds_key or upstream.is_private) and not self.has_team_key:
            check_keyless(upstream, incoming.headers, self.services.options.host)
        return upstream

    async def ask(self, outgoing: Outgoing, upstream: Upstream | None = None) -> Answer:
        self.record.upstream_calls += 1
        billable = outgoing.method == "POST"
        self._billable_calls += billable
        try:
            answer = await (upstream or self.upstream).send(outgoing)
        except Refusal as refusal:
            self.record.upstream_calls -= refusal.status < 500  # refused before it was sent
            if refusal.code not in MAY_BE_BILLED:
                self._billable_calls -= billable
            raise
        self._billable_calls -= billable and answer.status >= 400
        return answer

    def headers(self, headers: Headers) -> Headers:
        """A reply's headers with ours added. A stop by another Loopfuse upstream stays a stop."""
        if theirs := dict(headers).get(_ACTION_HEADER):
            self.record.upstream_verdict = theirs.decode("latin-1")
        ours = [(_ACTION_HEADER, theirs if theirs == b"stop" else self.record.verdict.encode())]
        if self.record.conversation_id:
            ours.append((CONVERSATION_HEADER, self.record.conversation_id.encode()))
        if self.rescued_by:
            ours.append((_RESCUE_HEADER, ",".join(self.rescued_by).encode()))
        return [header for header in headers if header[0] not in _OUR_HEADERS] + ours

    def record_error(self, outcome: Outcome, message: str) -> None:
        self.record.outcome, self.record.error = outcome, message

    async def commit(self, status: int) -> None:
        """Writes the audit record and waits for that, as is done before a stop is sent."""
        self._complete_record(status)
        await self.services.audit.commit(self.record)

    def enqueue_record(self) -> None:
        """Hands the audit record to the background writer, unless it was committed."""
        if not self._recorded:
            self._complete_record(self.client.status)
            self.services.audit.add(self.record)

    def _complete_record(self, status: int | None) -> None:
        record, answered_at = self.record, self.client.answered_at
        self._recorded = True
        record.status = status
        record.duration_ms = (time.perf_counter() - self._began) * 1000
        if answered_at is not None:
            record.first_byte_ms = (answered_at - self._began) * 1000
        extras: list[Attempt | Bill] = [*record.attempts, *self.discarded]
        for extra in extras:
            if extra.usage:
                record.usage = extra.usage.plus(record.usage) if record.usage else extra.usage
            unknown = record.cost is None or extra.cost is None
            record.cost = None if unknown else (record.cost or 0) + (extra.cost or 0)
        if not self._billable_calls:
            record.cost = 0
        for observer in self.services.observers:
            observer(record)
        if tracer := self.services.tracer:
            origin = self.upstream.origin if record.upstream_calls else None
            headers, family = self.incoming.headers, self.incoming.family.name
            tracer.export(record, Call(headers, family, origin, self.reply, self.rescued_by))
