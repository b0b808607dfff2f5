"""Gives a request that counts tokens the same history as the model would get.

Anthropic checks signed thinking on that route too, and the signatures cover our nudges.
"""

from contextlib import suppress

from proxy.conversations.splices import splices
from proxy.dialects import counting_dialect_for
from proxy.dialects.protocol import Unreadable
from proxy.errors import Refusal
from proxy.large_requests import in_thread_if_large
from proxy.relay.exchange import Exchange
from proxy.relay.fail_open import failing_open
from proxy.relay.incoming import read_request
from proxy.relay.placements import Placements
from proxy.relay.tracking import tracker_for
from proxy.teams.team import CompiledPolicy


async def restore_history(
    exchange: Exchange, compiled: CompiledPolicy, placements: Placements
) -> None:
    """Changes `exchange.outgoing` on a counting route. Nothing is judged or stored."""
    incoming, limits = exchange.incoming, exchange.limits
    dialect = counting_dialect_for(incoming.path) if incoming.method == "POST" else None
    if dialect is None:
        return
    # A body that we can't read is left for the upstream to refuse.
    with failing_open(), suppress(Refusal, Unreadable):
        await incoming.decode_body(limits.max_body_bytes)
        body = incoming.decoded or b""
        request = await in_thread_if_large(
            len(body), lambda: read_request(dialect, body, incoming.path, limits)
        )
        exchange.record.model = request.model or None
        tracker = tracker_for(exchange, request, compiled)
        await tracker.find_snapshot()
        await tracker.ensure_ledger_read()
        placement = placements.best(exchange, compiled.policy)
        exchange.outgoing = exchange.outgoing_with(
            await in_thread_if_large(
                len(body), lambda: request.body(splices(tracker.snapshot, request, placement))
            )
        )
