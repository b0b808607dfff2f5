"""Asks the upstream, with nudges where that model takes them. A nudge never causes a failure."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from cachetools import TTLCache
from msgspec.structs import replace

from detectors.ladder import Verdict
from proxy import metrics
from proxy.conversations.splices import splices
from proxy.dialects.protocol import Placement, Request
from proxy.pacing import sized
from proxy.relay.exchange import Exchange
from proxy.relay.referee import Referee, failing_open
from proxy.teams.policy import Policy
from proxy.upstream.protocol import Answer, Outgoing

# From the clearest to the one that every model accepts.
_PLACEMENTS: tuple[Placement, ...] = ("system", "user", "tool_result")
_REJECTED = (400, 422)


class Placements:
    """Where to try a nudge: by the policy, and by what this model has rejected lately."""

    def __init__(self) -> None:
        self._worked: TTLCache[tuple[str, str], Placement] = TTLCache(1024, ttl=3600)

    def to_try(self, exchange: Exchange, policy: Policy) -> Sequence[Placement]:
        first = _preferred(exchange, policy)
        worked = self._worked.get(_model_of(exchange), first)
        return _PLACEMENTS[max(_PLACEMENTS.index(first), _PLACEMENTS.index(worked)) :]

    def worked(self, exchange: Exchange, placement: Placement) -> None:
        self._worked[_model_of(exchange)] = placement


class Asker:
    def __init__(
        self, exchange: Exchange, request: Request, referee: Referee, policy: Policy
    ) -> None:
        self._exchange = exchange
        self._request = request
        self._referee = referee
        self._policy = policy
        self.asked_usage = referee.enforcing and policy.usage.request and request.lacks_usage

    async def ask(self, verdict: Verdict, placements: Placements) -> Answer:
        if verdict.rung == "nudge":
            to_try = placements.to_try(self._exchange, self._policy)
            for placement in to_try:
                await self._referee.nudge(verdict, placement)
                if answer := await self._try(await self._with_nudges()):
                    if placement != to_try[0] and answer.status == 200:
                        placements.worked(self._exchange, placement)
                    return answer
            await self._referee.nudge(verdict, None)
        body = await self._with_nudges()
        if body is not None and (answer := await self._try(body)):
            return answer
        self.asked_usage = False
        return await self._exchange.ask(self._outgoing(self._exchange.outgoing))

    async def _with_nudges(self) -> bytes | None:
        """None if there is nothing to add."""
        with failing_open():
            return await sized(len(self._exchange.outgoing.body), self._spliced)
        return None

    def _spliced(self) -> bytes | None:
        found = splices(self._referee.follower.history, self._request)
        if found or self.asked_usage:
            return self._request.body(found, ask_usage=self.asked_usage)
        return None

    async def _try(self, body: bytes | None) -> Answer | None:
        if body is None:
            return None
        answer = await self._exchange.ask(self._outgoing(self._exchange.outgoing_with(body)))
        if answer.status not in _REJECTED:
            return answer
        metrics.count("nudge_rejected")
        await answer.close()
        return None

    def _outgoing(self, outgoing: Outgoing) -> Outgoing:
        if self._request.stream and self._referee.enforcing:
            # A compressed stream can't be ended early.
            headers = [
                (n, b"identity" if n == b"accept-encoding" else v) for n, v in outgoing.headers
            ]
            return replace(outgoing, headers=headers)
        return outgoing


def _model_of(exchange: Exchange) -> tuple[str, str]:
    return exchange.record.team, (exchange.record.model or "")[:200]


def _preferred(exchange: Exchange, policy: Policy) -> Placement:
    if policy.nudge.placement != "auto":
        return policy.nudge.placement
    model = exchange.record.model or ""
    names = (model.lower(), exchange.upstream.priced_as(model).lower())
    for pattern, placement in policy.nudge.by_model.items():
        if any(fnmatchcase(name, pattern.lower()) for name in names):
            return placement
    return "user" if exchange.incoming.family == "anthropic" else "system"
