"""Asks the model again with a changed copy of the request, in place of a stop.

The client sees only one reply that leaves the loop. If there is none, the stop goes ahead.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from detectors.features.extractor import actions_of
from detectors.findings import Finding
from detectors.messages import Message
from detectors.notices import NUDGE_MARKER, held_tool_note
from detectors.primitives.tool_names import safe_name
from proxy.conversations.broken_tools import failures_to_hide, tools_to_hold
from proxy.conversations.laps import failed_laps, laps_of
from proxy.dialects.protocol import Request, Splice
from proxy.errors import Refusal
from proxy.large_requests import in_thread_if_large
from proxy.relay.enforcer import Enforcer
from proxy.relay.exchange import Exchange
from proxy.relay.extra_calls import ExtraCalls, WholeReply
from proxy.relay.rescue_ledger import RescueLedger
from proxy.relay.rescue_plan import Tools, Try, tries
from proxy.store.records import Attempt, LedgerEntry, RescueStep
from proxy.teams.policy import Rescue
from proxy.upstream.protocol import Upstream


class _Changed(NamedTuple):
    """The request of one try."""

    steps: tuple[RescueStep, ...]  # the planned steps that this request allows
    request: Request
    upstream: Upstream
    splices: list[Splice]
    fold: LedgerEntry | None
    held: Tools  # the tools that it doesn't offer


class Rescuer:
    def __init__(
        self,
        exchange: Exchange,
        request: Request,
        enforcer: Enforcer,
        extra_calls: ExtraCalls,
        ledger: RescueLedger,
    ) -> None:
        self._exchange = exchange
        self._request = request
        self._enforcer = enforcer
        self._extra_calls = extra_calls
        self._ledger = ledger

    async def rescue(self, finding: Finding, settings: Rescue) -> WholeReply | None:
        """A reply that leaves the loop. It has been recorded, and only needs sending."""
        planned = self._distinct(finding, settings, await self._ledger.tries_before_relapse())
        while changed := await in_thread_if_large(self._exchange.size, lambda: next(planned, None)):
            if self._enforcer.limit_reached() or not await self._ledger.take_try(settings.tries):
                break
            if whole := await self._try(changed, finding):
                await self._ledger.store_success(whole.reply, changed.fold)
                await self._enforcer.before_delivery(whole.reply)
                self._exchange.rescued_by = changed.steps
                return whole
        return None

    async def _try(self, changed: _Changed, finding: Finding) -> WholeReply | None:
        request = changed.request
        attempt = Attempt(kind="rescue", finding=finding, steps=changed.steps, model=request.model)
        attempt.withheld = self._enforcer.withheld
        whole = await self._extra_calls.make(attempt, request, changed.splices, changed.upstream)
        # The next request has the client's tools and model again, which would break a signature.
        if whole is None or (whole.is_signed and changed.steps != ("fold",)):
            return None
        if all(map(_echoes_a_note, whole.reply.choices)):
            return None
        # A model may call a tool that it wasn't offered, and then has to guess its arguments.
        called = {safe_name(call.name) for choice in whole.reply.choices for call in choice.calls}
        if called.intersection(changed.held) or self._enforcer.would_withhold(whole.reply):
            attempt.outcome = "withheld"
            return None
        attempt.outcome = "delivered"
        return whole

    def _distinct(self, finding: Finding, settings: Rescue, earlier: int) -> Iterator[_Changed]:
        """Leaves out a try that can change nothing, or nothing more than an earlier one did."""
        holds = self._tool_sets(finding) if "hold_tool" in settings.steps else []
        tried, plan = set(), deque(tries(settings, holds))
        plan.rotate(-earlier)  # After a relapse, start with the try that follows the earlier ones.
        for planned in plan:
            changed = self._changed(planned, finding)
            summary = changed.steps, changed.held, tuple(changed.splices)
            if changed.steps and summary not in tried:
                tried.add(summary)
                yield changed

    def _tool_sets(self, finding: Finding) -> list[Tools]:
        """What to hold: first one tool and then all, as far as the request can do without them."""
        if not self._without((finding.tool or "",)):
            return []
        wanted = tools_to_hold(finding, self._ledger.history)
        tools = tuple(tool for tool in wanted if self._without((tool,)))
        return [held for held in dict.fromkeys((tools[:1], tools)) if self._without(held)]

    def _without(self, tools: Tools) -> Request | None:
        if not tools or self._request.may_be_signed:
            return None
        return self._request.without_tool(lambda name: safe_name(name) in tools)

    def _changed(self, planned: Try, finding: Finding) -> _Changed:
        request, upstream = self._without(planned.held) or self._request, self._exchange.upstream
        steps: list[RescueStep] = ["hold_tool"] if planned.held else []
        splices, fold = self._folded(planned, finding)
        if fold:
            steps.insert(0, "fold")
        other = planned.model and not request.may_be_signed and self._upstream_for(planned.model)
        if planned.model and other:
            request, upstream = request.with_model(planned.model), other
            steps.append("model")
        return _Changed(tuple(steps), request, upstream, splices, fold, planned.held)

    def _folded(self, planned: Try, finding: Finding) -> tuple[list[Splice], LedgerEntry | None]:
        """The splices of a try, and the fold that later requests get if one can be made."""
        request, ledger, history = self._request, self._ledger, self._ledger.history
        # Any example of a held tool's call invites the model to make it all the same.
        also = failed_laps(finding, history) if planned.held else []
        laps = laps_of(
            finding, history, keep_error=planned.keep_error, also=also, folded=ledger.folded
        )
        placement = self._extra_calls.note_placement
        if planned.fold and (fold := ledger.fold(request, placement, laps)):
            tried = fold
            hidden = failures_to_hide(finding, history, planned.held)
            # Later requests offer the tools again, so only they name one and show other failures.
            if hidden or (planned.held and laps.failing):
                more = laps._replace(left_out=tuple(sorted({*laps.left_out, *hidden})))
                note = held_tool_note(_last_user_text(request))
                tried = replace(ledger.fold(request, placement, more) or fold, text=note)
            splices = self._extra_calls.splices(tried)
            if _keeps_signatures(request, splices[-1].drops):
                return splices, fold
        return self._extra_calls.splices(), None

    def _upstream_for(self, model: str) -> Upstream | None:
        """None if this client may not ask that model, or the model can't see the whole history."""
        request = self._request
        try:
            upstream = self._exchange.upstream_for(model)
        except Refusal:
            return None
        kept_by_provider = request.parent or any(each.references for each in request.messages())
        if model == request.model or (kept_by_provider and upstream is not self._exchange.upstream):
            return None
        return upstream


def _echoes_a_note(choice: Message) -> bool:
    """A weak model may recite our note, which its client would take for the run's answer."""
    return choice.text.lstrip().startswith(NUDGE_MARKER) and not actions_of(choice)[1]


def _last_user_text(request: Request) -> str:
    messages = (located.message for located in reversed(request.messages()))
    return next((each.text.strip() for each in messages if each.role == "user"), "")


def _keeps_signatures(request: Request, drops: tuple[int, ...]) -> bool:
    """Thinking is signed over all that precedes it, so none may follow the first dropped item."""
    return not request.without(drops).signed_after(min(drops) - 1)
