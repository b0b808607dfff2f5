"""Chooses where a nudge goes, from the policy and from what the model has accepted."""

from fnmatch import fnmatchcase

from cachetools import TTLCache

from proxy.dialects.protocol import PLACEMENTS, Placement
from proxy.relay.exchange import Exchange
from proxy.teams.policy import Policy


class Placements:
    """What each model has accepted lately: a nudge's placement, and our request for usage."""

    def __init__(self) -> None:
        self._worked: TTLCache[tuple[str, str], Placement] = TTLCache(1024, ttl=3600)
        self._without_usage: TTLCache[tuple[str, str], bool] = TTLCache(1024, ttl=3600)

    def best(self, exchange: Exchange, policy: Policy) -> Placement:
        """The best place for a nudge that this model is not known to reject."""
        first = _preferred(exchange, policy)
        worked = self._worked.get(_model_of(exchange), first)
        return max(first, worked, key=PLACEMENTS.index)

    def worked(self, exchange: Exchange, placement: Placement) -> None:
        self._worked[_model_of(exchange)] = placement

    def may_ask_usage(self, exchange: Exchange) -> bool:
        return _model_of(exchange) not in self._without_usage

    def rejected_usage(self, exchange: Exchange) -> None:
        self._without_usage[_model_of(exchange)] = True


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
    return exchange.incoming.family.placement
