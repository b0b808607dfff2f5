"""Connects a request to `proxy.conversations`, which recognises its conversation."""

from contextlib import suppress

from proxy.conversations.names import Caller
from proxy.conversations.packed.journals import Journal, may_be_packed
from proxy.conversations.resume import Resumer
from proxy.conversations.tracker import Tracker
from proxy.dialects.protocol import Request, Unreadable
from proxy.relay.exchange import Exchange
from proxy.relay.fail_open import failing_open
from proxy.teams.team import CompiledPolicy


async def journal_of(exchange: Exchange, request: Request) -> Journal | None:
    """Looks for a history that is packed into the request's text, if it may have one."""
    if may_be_packed(request) and exchange.record.mode != "off":
        with failing_open():
            services, root = exchange.services, _caller(exchange, request).root
            journal = Journal(request, root, services.recent, services.ledger)
            await journal.read(exchange.size)
            return journal
    return None


async def is_cold(exchange: Exchange, request: Request, compiled: CompiledPolicy) -> bool:
    """Whether the request has a long history that is new to this worker."""
    with failing_open(), suppress(Unreadable):
        return await _resumer(exchange, request, compiled).is_cold(exchange.services.cold)
    return False


def tracker_for(
    exchange: Exchange, request: Request, compiled: CompiledPolicy, journal: Journal | None = None
) -> Tracker:
    services = exchange.services
    return Tracker(_resumer(exchange, request, compiled), services.forks, services.cold, journal)


def _resumer(exchange: Exchange, request: Request, compiled: CompiledPolicy) -> Resumer:
    services, caller = exchange.services, _caller(exchange, request)
    return Resumer(services.snapshots, services.ledger, caller, compiled, request, exchange.size)


def _caller(exchange: Exchange, request: Request) -> Caller:
    return Caller.of(exchange.record.team, exchange.incoming.headers, request.conversation)
