"""The steps of a request that is judged."""

from asyncio import CancelledError

from detectors.ladder import PASS, Verdict, may_rescue
from proxy.conversations.packed.journals import Journal
from proxy.dialects.dialect import Dialect
from proxy.dialects.protocol import Request, Unreadable
from proxy.large_requests import in_thread_if_large
from proxy.relay.enforcer import Enforcer
from proxy.relay.exchange import Exchange
from proxy.relay.extra_calls import ExtraCalls
from proxy.relay.fail_open import failing_open, report_fault
from proxy.relay.ledger_view import LedgerView, Setup
from proxy.relay.nudging import Asker
from proxy.relay.pace import pace
from proxy.relay.placements import Placements
from proxy.relay.replies import deliver_whole, is_stream, pass_on
from proxy.relay.rescue import Rescuer
from proxy.relay.rescue_ledger import RescueLedger
from proxy.relay.stops import StopWriter, send_stop
from proxy.relay.streams import Stream
from proxy.relay.summary import summed_up
from proxy.relay.tracking import tracker_for
from proxy.teams.team import CompiledPolicy
from proxy.upstream.protocol import Answer


class Pipeline:
    def __init__(
        self,
        exchange: Exchange,
        dialect: Dialect,
        request: Request,
        compiled: CompiledPolicy,
        placements: Placements,
        journal: Journal | None,
    ) -> None:
        request = journal.request if journal else request
        self._exchange = exchange
        self._dialect = dialect
        self._request = request
        self._policy = compiled.policy
        self._judge = compiled.judge
        self._tracker = tracker_for(exchange, request, compiled, journal)
        self._ledger_view = LedgerView(self._tracker, compiled, Setup.of(request))
        self._enforcer = Enforcer(exchange, request, compiled, self._tracker, self._ledger_view)
        self._asker = Asker(exchange, request, self._enforcer, self._policy, placements)
        self._write_stop: StopWriter = request.stop_reply

    async def run(self) -> bool:
        """Answers the client. Returns False, with nothing sent, if the request can't be judged."""
        verdict = await self._judge_request()
        if verdict is None:
            return False
        try:
            if not verdict.stops:
                await self._pace()
                verdict = await self._deliver(await self._ask(verdict))
            if verdict.stops and not await self._rescue(verdict):
                await self._stop(verdict)
        except CancelledError:
            self._enforcer.billing.count_abandoned()
            raise
        return True

    async def _judge_request(self) -> Verdict | None:
        exchange = self._exchange
        try:
            exchange.outgoing = exchange.outgoing_with(
                await in_thread_if_large(exchange.size, self._request.body)
            )
            verdict = await self._enforcer.before_asking()
            self._note_what_we_cannot_see()
            return verdict
        except Unreadable:
            return None
        except Exception:
            exchange.record.unjudged = "judge_failed"
            report_fault()
            return None

    def _note_what_we_cannot_see(self) -> None:
        request, record, tracker = self._request, self._exchange.record, self._tracker
        state = tracker.snapshot.state
        if request.items and not (state.position or request.parent):
            record.unjudged = "unreadable_body"
        elif tracker.answers_an_unseen_call:
            record.unjudged = "hidden_history"
        # A model that is offered tools would act by calling them, which we can read.
        record.lacks_actions = not (state.calls or (state.turns and request.offers_tools))

    async def _pace(self) -> None:
        if self._enforcer.has_entries:
            with failing_open():
                if delay := await self._enforcer.delay():
                    await pace(self._exchange, *delay)

    async def _ask(self, verdict: Verdict) -> Answer:
        # Many requests may wait at once, for their streams or in a burst, so each history is
        # compressed or dropped as soon as it can be.
        if self._request.stream or self._exchange.services.cold.is_busy:
            self._exchange.compress_history()
        answer = await self._asker.ask(verdict)
        if not (self._enforcer.near_stop or self._policy.stop.summary):
            self._request.release()
            self._exchange.release_body()
        return answer

    async def _deliver(self, answer: Answer) -> Verdict:
        """Sends the reply to the client, unless the verdict that is returned withholds it."""
        exchange, request = self._exchange, self._request
        try:
            if answer.status != 200:
                await pass_on(exchange, answer)
                return PASS
            if is_stream(request, answer):
                return await self._deliver_stream(answer)
            return await deliver_whole(exchange, answer, request.read_reply, self._enforcer)
        finally:
            await answer.close()

    async def _deliver_stream(self, answer: Answer) -> Verdict:
        stream = Stream(
            self._exchange,
            answer,
            self._dialect,
            self._request.watch(),
            self._enforcer,
            hide_usage=self._asker.asked_usage,
        )
        verdict = await stream.deliver()
        if stream.started:
            self._write_stop = stream.ending
        return verdict

    async def _rescue(self, verdict: Verdict) -> bool:
        """Sends the client a reply that leaves the loop, if one can be had."""
        exchange, finding, whole = self._exchange, verdict.finding, None
        unseen = self._enforcer.near_stop and not exchange.client.started
        if finding and unseen and may_rescue(verdict) and self._may_ask_again:
            ledger = RescueLedger(self._tracker, self._ledger_view, self._judge, finding)
            rescuer = Rescuer(exchange, self._request, self._enforcer, self._extra_calls(), ledger)
            with failing_open():
                whole = await rescuer.rescue(finding, self._policy.rescue)
        if whole:
            await exchange.client.reply(200, exchange.headers(whole.headers), whole.body)
        return whole is not None

    async def _stop(self, verdict: Verdict) -> None:
        exchange, request = self._exchange, self._request
        with failing_open():
            await self._enforcer.store_stop(verdict)
            await self._tracker.stopped()
            if (
                self._policy.stop.summary
                and self._may_ask_again
                and not self._enforcer.limit_reached()
            ):
                verdict = await summed_up(verdict, request, self._extra_calls())
        await send_stop(exchange, self._dialect, request, self._policy, verdict, self._write_stop)

    @property
    def _may_ask_again(self) -> bool:
        """A provider that keeps the conversation would add each extra call to it."""
        return not (self._request.shared_history or self._request.resumes_program)

    def _extra_calls(self) -> ExtraCalls:
        return ExtraCalls(self._exchange, self._dialect, self._enforcer, self._asker)
