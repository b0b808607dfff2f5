"""Admits a request, picks its upstream, and always leaves an audit record."""

import logging
import re
from contextlib import suppress
from typing import get_args

import msgspec
from starlette.types import Receive, Scope, Send

from proxy import metrics
from proxy.dialects.protocol import Request, Unreadable
from proxy.errors import Refusal
from proxy.large_requests import in_thread_if_large
from proxy.relay.client import Client, ClientLeft
from proxy.relay.counting import restore_history
from proxy.relay.exchange import Exchange
from proxy.relay.fail_open import report_fault
from proxy.relay.incoming import Incoming, is_slow_to_parse, read_request, without_encoding
from proxy.relay.pipeline import Pipeline
from proxy.relay.placements import Placements
from proxy.relay.replies import pass_on
from proxy.relay.sender import client_name, trace_id
from proxy.relay.stops import JSON
from proxy.relay.tracking import is_cold, journal_of
from proxy.relay.unknown_routes import asks_a_model
from proxy.services import Services
from proxy.store.records import Outcome
from proxy.teams.policy import Policy
from proxy.teams.registry import KEY_HEADERS, Admission
from proxy.teams.team import CompiledPolicy
from proxy.upstream.address import check_path
from proxy.upstream.headers import end_to_end
from proxy.upstream.protocol import Broken, Outgoing

log = logging.getLogger(__name__)

_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
_NOT_FORWARDED = (b"host", b"content-length", b"expect")


class _ModelOnly(msgspec.Struct):
    model: str | None = None


class Handler:
    """A plain ASGI handler: a framework's routing and middleware would double its cost."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._placements = Placements()
        self._name = services.options.name.encode()

    async def __call__(
        self, scope: Scope, receive: Receive, send: Send, route: re.Match[bytes]
    ) -> None:
        client = Client(receive, send)
        exchange = Exchange(self._services, Incoming(scope, route), client)
        try:
            admission = self._admit(exchange)
            await exchange.incoming.read_body(client, exchange.limits.max_body_bytes)
            await client.while_present(self._serve(exchange, admission))
        except ClientLeft:
            if not client.has_whole_reply:
                exchange.record.outcome = "client_left"
        except Refusal as refusal:
            await _fail(exchange, _OUTCOMES.get(refusal.code, "rejected"), refusal)
        except Broken as broken:
            await _fail(exchange, "upstream_broke", Refusal(502, "upstream_broke", str(broken)))
        except Exception:
            log.exception("a request failed")
            message = "Loopfuse failed on this request. Its log has the cause."
            await _fail(exchange, "failed", Refusal(500, "internal_error", message))
        finally:
            exchange.enqueue_record()

    def _admit(self, exchange: Exchange) -> Admission:
        incoming = exchange.incoming
        exchange.record.client = client_name(incoming.headers.get(b"user-agent", b""))
        exchange.record.trace_id = trace_id(incoming.headers.get(b"traceparent", b""))
        if self._name in incoming.headers.get(b"via", b""):
            raise Refusal(
                508,
                "upstream_is_loopfuse",
                "Loopfuse's upstream is Loopfuse itself. Set --upstream to the provider's URL.",
            )
        admission = self._services.teams.admit(incoming.team, incoming.headers)
        exchange.record.team = admission.team.name
        for header in admission.key_headers:
            exchange.record.key_name = admission.team.key_name(incoming.headers[header])
        _record_policy(admission.team.for_model(None), exchange)
        check_path(incoming.path)
        if incoming.headers.get(b"upgrade", b"").lower() == b"websocket":
            raise Refusal(426, "websocket_not_supported", "Loopfuse speaks HTTP only: use POST.")
        return admission

    async def _serve(self, exchange: Exchange, admission: Admission) -> None:
        request = await self._read(exchange)
        compiled = admission.team.for_model(exchange.record.model)
        _record_policy(compiled, exchange)
        if request and self._services.cold.is_full and await is_cold(exchange, request, compiled):
            del request  # It holds the body.
            await exchange.incoming.wait_for_room(self._services.cold)
            request = await self._read(exchange)
        self._route(exchange, admission)
        if compiled.policy.budget.is_set:
            self._check_budget(exchange, compiled.policy)
        if dialect := exchange.incoming.dialect:
            if request:
                journal = await journal_of(exchange, request)
                pipeline = Pipeline(exchange, dialect, request, compiled, self._placements, journal)
                if await pipeline.run():
                    return
            metrics.count("unjudged")
            exchange.record.unjudged = exchange.record.unjudged or "unreadable_body"
        elif await asks_a_model(exchange.incoming, exchange.limits.max_body_bytes):
            exchange.record.unjudged = "unknown_route"
        else:
            await restore_history(exchange, compiled, self._placements)
        answer = await exchange.ask(exchange.outgoing)
        exchange.release_body()
        try:
            await pass_on(exchange, answer)
        finally:
            await answer.close()

    def _check_budget(self, exchange: Exchange, policy: Policy) -> None:
        """Past its budget, a team may still read, and cancel work that it has begun."""
        incoming, record = exchange.incoming, exchange.record
        if policy.mode == "off" or incoming.method != "POST" or incoming.path.endswith("/cancel"):
            return
        if message := self._services.budgets.why_exceeded(record.team, policy.budget):
            metrics.count("over_budget")
            if policy.mode == "enforce":
                raise Refusal(400, "budget_exceeded", message)
            record.error = f"Shadow mode let this request pass. {message}"

    async def _read(self, exchange: Exchange) -> Request | None:
        """Notes the model that the body names. Returns None if the body can't be judged."""
        incoming, record, limits = exchange.incoming, exchange.record, exchange.limits
        dialect = incoming.dialect
        if not dialect and not self._services.router.routes_models:
            return None
        try:
            await incoming.decode_body(limits.max_body_bytes)
            body, cold = incoming.decoded, self._services.cold
            if dialect and body is not None:
                if cold.is_busy and is_slow_to_parse(dialect, body, limits.max_depth):
                    await cold.wait_to_parse(len(body))
                request = await in_thread_if_large(
                    len(body), lambda: read_request(dialect, body, incoming.path, limits)
                )
                record.model, record.stream = request.model or None, request.stream
                record.end_user = request.user
                return request
        except Refusal as refusal:
            # A malformed body is left for the upstream to refuse, unless we are enforcing.
            if refusal.status != 400 or (dialect and record.mode == "enforce"):
                raise
        except Unreadable:
            pass
        except Exception:
            record.unjudged = "judge_failed"
            report_fault()
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            record.model = (
                record.model or msgspec.json.decode(incoming.decoded or b"", type=_ModelOnly).model
            )
        return None

    def _route(self, exchange: Exchange, admission: Admission) -> None:
        incoming, record, router = exchange.incoming, exchange.record, self._services.router
        exchange.has_team_key = bool(admission.key_headers)
        exchange.upstream = exchange.upstream_for(record.model)
        dropped = (*_NOT_FORWARDED, b"via", *admission.key_headers)
        headers = [
            (name, value)
            for name, value in end_to_end(incoming.header_list)
            if name not in dropped
            and not name.startswith(b"x-loopfuse-")
            # If a credential header is repeated, forward only the value that admission checked.
            and (name not in KEY_HEADERS or value == incoming.headers[name])
        ]
        earlier = [value + b", " for name, value in incoming.header_list if name == b"via"]
        headers.append((b"via", b"".join(earlier) + b"1.1 " + self._name))
        body = incoming.body
        if router.routes_models and incoming.decoded is not None:
            body, headers = incoming.decoded, without_encoding(headers)
        exchange.outgoing = Outgoing(
            method=incoming.method,
            path=incoming.path,
            query=incoming.query,
            headers=headers,
            body=body,
            family=incoming.family.name,
            dialect=record.dialect,
            model=record.model,
        )


def _record_policy(compiled: CompiledPolicy, exchange: Exchange) -> None:
    record, policy = exchange.record, compiled.policy
    record.policy_version, record.mode = compiled.version, policy.mode
    record.content = policy.audit.content


async def _fail(exchange: Exchange, outcome: Outcome, refusal: Refusal) -> None:
    """Sends an error. A reply that has begun is left unfinished, so the client sees it break."""
    exchange.record_error(outcome, refusal.message)
    if not exchange.client.started:
        body = exchange.incoming.error_body(refusal)
        await exchange.client.reply(refusal.status, exchange.headers([JSON]), body)
