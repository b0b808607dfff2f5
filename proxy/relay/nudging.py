"""Asks the upstream, with nudges in a place that the model accepts.

A nudge must never cause a failure. An error doesn't say whose fault it is, so a rejected request
is sent once more without our changes. If that fails too, the client gets the first error.
Otherwise that answer is kept in reserve while the other placements are tried.

The ledger always ends up with the nudges that the delivered answer saw, because the provider may
have signed its thinking over them.
"""

from collections.abc import Awaitable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from detectors.ladder import Verdict
from proxy import metrics
from proxy.dialects.protocol import PLACEMENTS, Placement, Reply, Request, Splice, Unreadable
from proxy.errors import Refusal
from proxy.large_requests import in_thread_if_large
from proxy.relay.enforcer import Enforcer
from proxy.relay.exchange import Exchange
from proxy.relay.fail_open import failing_open
from proxy.relay.placements import Placements
from proxy.relay.rejections import Previewed
from proxy.teams.policy import Policy
from proxy.upstream.protocol import Answer, Outgoing

_INVALID = (400, 422)
# Local servers answer 500 when a chat template refuses a message, but a 500 may also be chance.
_REJECTED = (*_INVALID, 500)


class Asker:
    """Sends one request upstream, with its new and earlier nudges."""

    def __init__(
        self,
        exchange: Exchange,
        request: Request,
        enforcer: Enforcer,
        policy: Policy,
        placements: Placements,
    ) -> None:
        self._placements = placements
        self._exchange = exchange
        self._request = request
        self._enforcer = enforcer
        self._policy = policy
        self.asked_usage = (
            request.lacks_usage
            and enforcer.enforcing
            and (policy.usage.request or enforcer.billing.needs_usage)
            and placements.may_ask_usage(exchange)
        )

    async def ask(self, verdict: Verdict) -> Answer:
        nudges = await self._nudges(verdict) if verdict.entry or self._enforcer.has_entries else []
        if not nudges and not self.asked_usage:
            return await self._exchange.ask(self._outgoing(self._exchange.outgoing))
        first = await self.send(nudges)
        if first.real_status not in _REJECTED:
            return first
        return await _replaced(first, self._after_rejection(nudges, first.real_status in _INVALID))

    async def send(self, nudges: Sequence[Splice]) -> Previewed:
        """Makes one upstream call, with these nudges."""
        exchange = self._exchange
        outgoing = self._outgoing(exchange.outgoing)
        if nudges or self.asked_usage:
            with failing_open():
                outgoing = await self.outgoing_for(self._request, nudges)
        answer = Previewed(await exchange.ask(outgoing))
        if (nudges or exchange.record.upstream_calls > 1) and exchange.incoming.dialect:
            await answer.look_for_error(exchange.incoming.dialect, self._request)
        return answer

    async def outgoing_for(self, request: Request, nudges: Sequence[Splice]) -> Outgoing:
        """The upstream request for the client's request, or for a changed copy of it."""
        body = await in_thread_if_large(
            self._exchange.size, lambda: request.body(nudges, ask_usage=self.asked_usage)
        )
        outgoing = self._outgoing(self._exchange.outgoing_with(body))
        return replace(outgoing, model=request.model or None, path=request.path or outgoing.path)

    @property
    def placement(self) -> Placement:
        return self._placements.best(self._exchange, self._policy)

    async def _nudges(self, verdict: Verdict) -> list[Splice]:
        """Stores the verdict's nudge, and returns it with the earlier ones."""
        enforcer, placement = self._enforcer, self.placement
        if verdict.rung == "nudge" and not self._request.resumes_program:
            if verdict.entry is None and enforcer.latest_nudge().placement:
                self._exchange.record.verdict = "nudge"  # The client is retrying this request.
            else:
                await enforcer.store_nudge(verdict.entry or enforcer.latest_nudge(), placement)
        with failing_open():
            return await in_thread_if_large(
                self._exchange.size, lambda: enforcer.splices(placement)
            )
        return []

    async def _after_rejection(self, nudges: list[Splice], invalid: bool) -> Answer | None:
        """An answer that the upstream accepts, or None if our changes were not at fault."""
        signed = [nudge for nudge in nudges if self._request.signed_after(nudge.after)]
        movable = [nudge for nudge in nudges if nudge not in signed]
        if not movable and not invalid:
            return None
        asked_usage = self.asked_usage
        # Signed nudges are left out only when nothing else of ours can be the cause.
        kept = signed if movable or asked_usage else []
        self.asked_usage = False
        reserve = await self._send_again(kept)
        if not isinstance(reserve, Previewed):
            self.asked_usage = asked_usage
            return None
        if not movable and asked_usage:
            self._placements.rejected_usage(self._exchange)
            return reserve
        metrics.count("nudge_rejected")
        # A provider that keeps the conversation has already added the reserve's turn to it.
        if not movable or self._request.shared_history:
            await self._enforcer.move_nudges(movable or signed, None)
            return reserve
        answer = await _replaced(reserve, self._move(movable, kept, invalid, asked_usage))
        if answer is not reserve:
            await self._count_discarded(reserve)
        return answer

    async def _count_discarded(self, answer: Previewed) -> None:
        """A stream was closed before it gave its usage, so its cost is unknown."""
        with failing_open():
            reply = Reply()
            with suppress(Unreadable):
                reply = self._request.read_reply(answer.beginning)
            await self._enforcer.billing.count_discarded(reply)

    async def _move(
        self, nudges: list[Splice], kept: list[Splice], invalid: bool, asked_usage: bool
    ) -> Answer | None:
        """Tries each later placement, and first the same one if its failure proved nothing."""
        proven = invalid and not asked_usage
        first = min(PLACEMENTS.index(nudge.placement) for nudge in nudges)
        for placement in PLACEMENTS[first + proven :]:
            moved = [
                replace(nudge, placement=max(nudge.placement, placement, key=PLACEMENTS.index))
                for nudge in nudges
            ]
            answer = await self._send_again(kept + moved)
            if isinstance(answer, Previewed):
                if placement != PLACEMENTS[first]:
                    self._placements.worked(self._exchange, placement)
                    await self._enforcer.move_nudges(nudges, placement)
                elif invalid:
                    self._placements.rejected_usage(self._exchange)
                return answer
            if answer not in _REJECTED:
                await self._enforcer.move_nudges(nudges, None, postpone=True)
                return None
            metrics.count("nudge_rejected")
        await self._enforcer.move_nudges(nudges, None)
        return None

    async def _send_again(self, nudges: Sequence[Splice]) -> Previewed | int:
        """A good answer, or else the status of the failure."""
        try:
            answer = await self.send(nudges)
        except Refusal as refusal:
            return refusal.status
        if answer.real_status == 200:
            return answer
        await answer.close()
        return answer.real_status

    def _outgoing(self, outgoing: Outgoing) -> Outgoing:
        if self._request.stream and self._enforcer.enforcing:
            # Ask for no compression, because a stop can't be appended to a compressed stream.
            headers = [
                (n, b"identity" if n == b"accept-encoding" else v) for n, v in outgoing.headers
            ]
            return replace(outgoing, headers=headers)
        return outgoing


async def _replaced(held: Answer, attempt: Awaitable[Answer | None]) -> Answer:
    """The attempt's answer if it has one, else `held`. The one that is not returned is closed."""
    chosen = None
    try:
        chosen = await attempt or held
        return chosen
    finally:
        if chosen is not held:
            await held.close()
