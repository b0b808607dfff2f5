"""Counts what each upstream call costs: in the audit record, the run's total and the team's day."""

from detectors.judge import Judge
from detectors.messages import Message
from proxy.conversations.tracker import Tracker
from proxy.dialects.protocol import Reply, Usage
from proxy.large_requests import in_thread_if_large
from proxy.relay import estimates
from proxy.relay.exchange import Bill, Exchange
from proxy.store.records import Attempt
from proxy.teams.policy import Policy
from proxy.upstream.protocol import Upstream


class Billing:
    def __init__(self, exchange: Exchange, policy: Policy, judge: Judge, tracker: Tracker) -> None:
        self._exchange = exchange
        self._team = exchange.record.team
        self._policy = policy
        self._tracker = tracker
        self._budgets = exchange.services.budgets
        self._prices = exchange.services.prices
        self._estimated_input = 0
        # A limit or a budget depends on usage, so it is asked for, or else estimated.
        self.needs_usage = policy.mode != "off" and (judge.needs_usage or policy.budget.is_set)

    @property
    def over_budget(self) -> bool:
        return self._budgets.why_exceeded(self._team, self._policy.budget) is not None

    async def estimate_input(self) -> None:
        """Call it while the request's body is still held."""
        body = self._exchange.incoming.decoded or b""
        self._estimated_input = await in_thread_if_large(
            len(body), lambda: estimates.input_tokens(body)
        )

    def count_abandoned(self) -> None:
        """Counts the input of a call whose client left, so that timeouts can't evade a budget."""
        exchange = self._exchange
        if self.needs_usage and exchange.record.upstream_calls and not exchange.client.started:
            usage = Usage(self._estimated_input, 0)
            cost = self._prices.cost(
                exchange.record.model, usage, None, exchange.upstream.priced_as
            )
            self._budgets.add(self._team, usage.input_tokens, cost or 0)

    async def count_discarded(self, reply: Reply) -> None:
        """Counts an answer to the client's request that a later answer has replaced."""
        self._exchange.discarded.append(bill := Bill(self._exchange.record.model))
        # The later answer may say the same, so this one's text must not get a total of its own.
        await self.count(Reply((Message("assistant"),), reply.usage, reply.model), bill)

    async def count(
        self, reply: Reply, extra: Attempt | Bill | None = None, upstream: Upstream | None = None
    ) -> None:
        """Counts a reply, whether or not the client gets it.

        Its usage and cost are written to `extra`, or else to the request's audit record.
        """
        bill, upstream = extra or self._exchange.record, upstream or self._exchange.upstream
        self._exchange.reply = reply
        # Some servers report zero tokens when they don't know, so treat that as missing usage.
        usage = bill.usage = None if reply.usage == Usage(0, 0) else reply.usage
        if usage is None and self.needs_usage and reply.choices:
            usage = estimates.usage(self._estimated_input, reply)
        cost = self._prices.cost(reply.model, usage, bill.model, upstream.priced_as)
        bill.cost = cost if bill.usage else None
        if usage and cost is None and self._policy.limits_dollars:
            self._budgets.report_unpriced(self._team, bill.model or "")
        tokens = usage.input_tokens + usage.output_tokens if usage else 0
        self._budgets.add(self._team, tokens, cost or 0)
        if meter := self._tracker.meter:
            await meter.add(reply, tokens, cost or 0)
