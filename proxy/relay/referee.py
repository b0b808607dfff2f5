"""The ladder, applied to one request and its reply. It stores each step before it is taken."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from detectors import ladder
from detectors.findings import Finding
from detectors.judge import OutputWatch
from detectors.ladder import PASS, Entry, Verdict
from detectors.messages import Call, Message, Spent
from detectors.text_actions import read_actions
from proxy import metrics
from proxy.conversations.follower import Follower
from proxy.dialects.protocol import Placement, Reply, Request
from proxy.relay.exchange import Exchange
from proxy.store.records import Action, BlockedCall, LedgerEntry
from proxy.teams.team import Ruling

log = logging.getLogger(__name__)


def report_fault() -> None:
    metrics.count("judge_failed")
    log.exception("judging failed, so this goes through unjudged")


@contextmanager
def failing_open() -> Iterator[None]:
    """A fault in judging must never cost an agent its reply."""
    try:
        yield
    except Exception:
        report_fault()


class Referee:
    def __init__(
        self, exchange: Exchange, follower: Follower, ruling: Ruling, request: Request
    ) -> None:
        self.follower = follower
        self.judge = ruling.judge
        self.enforcing = ruling.policy.mode == "enforce"
        self.near_stop = False
        self.judging = ruling.policy.mode != "off"
        self._exchange = exchange
        self._ledger = exchange.services.ledger
        self._request = request
        self._record = exchange.record
        self._spent: Spent | None = None

    async def before_asking(self) -> Verdict:
        """What to do with the request. A nudge is stored later, once its placement is known."""
        await self.follower.follow()
        if self._request.stream:
            self.follower.name_before_first_reply()
        self._describe()
        if not self.judging:
            return PASS
        state, findings = self.follower.history.state, self.follower.findings
        if self.judge.needs_spent and state.turns:
            self._spent = await self._ledger.spent(self.follower.conversation)
            findings = self.judge.findings(state, spent=self._spent)
            if findings:
                await self.follower.refresh()
        self._record.findings, self._record.judged = list(findings), True
        entries = self._entries()
        self.near_stop = self.enforcing and ladder.near_stop(findings, entries)
        forbidden = self._request.forbids_tools
        verdict = ladder.before_asking(state, findings, entries, tools_forbidden=forbidden)
        return await self._in_this_mode(verdict)

    async def after_answer(self, choices: Sequence[Message], *, calls_sent: bool) -> Verdict:
        """A client may use any choice, so a loop is withheld only if every choice is part of it."""
        if not self.judging:
            return PASS
        state = self.follower.history.state
        each = [self.judge.findings(state, choice, self._spent) for choice in choices]
        # A provider that keeps the call would want its result, so the stop comes a turn later.
        if self._request.shared_history:
            each = [[finding for finding in findings if finding.unwarned] for findings in each]
        return await self.on_reply(each, choices, calls_sent=calls_sent)

    async def on_reply(
        self, each: Sequence[Sequence[Finding]], choices: Sequence[Message], *, calls_sent: bool
    ) -> Verdict:
        """The verdict on a reply, given the findings on each of its choices."""
        if not any(each):
            return PASS
        await self.follower.refresh()
        state, entries = self.follower.history.state, self._entries()
        verdicts = [ladder.after_answer(state, findings, entries) for findings in each]
        stops = [verdict for verdict in verdicts if verdict.stops and verdict.finding]
        if len(stops) < len(verdicts):
            stops = [verdict for verdict in stops if verdict.finding and verdict.finding.unwarned]
        if not stops or not stops[0].finding:
            return PASS
        if stops[0].finding not in self._record.findings:
            self._record.findings.append(stops[0].finding)
        return await self._in_this_mode(stops[0], choices, calls_sent and self.enforcing)

    async def nudge(self, verdict: Verdict, placement: Placement | None) -> None:
        """Stores how this turn's nudge is about to be sent. None: it is given up."""
        history = self.follower.history
        if verdict.entry:
            self._record.actions = [_action(verdict, placement=placement)]
        entry = verdict.entry or next(
            e for e in self._entries() if e.kind in ladder.NUDGES and e.turn == history.state.turns
        )
        self._record.verdict = "nudge" if placement else "pass"
        await self.follower.note(self._filed(entry, placement))

    def watch_output(self) -> OutputWatch | None:
        return self.judge.watch_output(self.follower.history.state) if self.judging else None

    async def answered(self, reply: Reply) -> None:
        """Counts what a reply cost, whether or not the client gets it."""
        self._exchange.account_for(reply)
        if self.judge.needs_spent:
            tokens = reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else 0
            self.follower.name_by(reply)
            await self._ledger.add_spent(self.follower.conversation, tokens, self._record.cost or 0)

    async def delivering(self, reply: Reply) -> None:
        await self.follower.replied(reply)
        self._describe()

    def _describe(self) -> None:
        record, follower = self._record, self.follower
        record.conversation_id, record.turn = follower.conversation, follower.history.state.turns
        if self.judging:
            record.head, record.messages = follower.head, follower.messages

    async def _in_this_mode(
        self, verdict: Verdict, choices: Sequence[Message] = (), calls_sent: bool = False
    ) -> Verdict:
        """Stores a stop. Shadow mode records each would-be step once, and takes none."""
        if verdict.stops and verdict.finding:
            if self.enforcing or not ladder.stopped_before(verdict.finding, self._entries()):
                await self._stop(verdict, choices, calls_sent)
        elif verdict.entry and not self.enforcing:
            await self.nudge(verdict, None)
        return verdict if self.enforcing else PASS

    async def _stop(self, verdict: Verdict, choices: Sequence[Message], calls_sent: bool) -> None:
        assert verdict.entry and verdict.finding
        blocked = [] if calls_sent else self._blocked(verdict.finding, choices)
        action = replace(
            _action(verdict),
            blocked=tuple(blocked or [BlockedCall(None, None)]),
            withheld=choices[0] if choices else None,
        )
        self._record.actions.append(action)
        if self.enforcing:
            self._record.verdict = "stop"
        await self.follower.note(self._filed(verdict.entry))

    def _blocked(self, finding: Finding, choices: Sequence[Message]) -> list[BlockedCall]:
        """The calls in the reply or, if none was asked for, the one that it would have repeated."""
        if choices:
            calls = [call for choice in choices for call in _calls(choice)]
            return [BlockedCall(call.name, call.arguments) for call in calls]
        for located in reversed(self._request.messages()):
            message = located.message
            if message.role == "assistant":
                for call in _calls(message):
                    if call.name == finding.tool:
                        return [BlockedCall(call.name, call.arguments)]
        return [BlockedCall(finding.tool, None)]

    def _entries(self) -> list[LedgerEntry]:
        """Those that count now. A stop stands only under the policy that made it."""
        version = self._record.policy_version
        return [
            entry
            for entry in self.follower.history.entries
            if entry.kind in ("release", "reset")
            or (
                entry.shadow != self.enforcing and (entry.kind != "stop" or entry.policy == version)
            )
        ]

    def _filed(self, entry: Entry, placement: Placement | None = None) -> LedgerEntry:
        trail = self.follower.history.trail
        fields = {name: getattr(entry, name) for name in Entry.__struct_fields__}
        return LedgerEntry(
            **fields,
            key=trail.key if entry.kind == "stop" else trail.results_key,
            placement=placement,
            anchor=trail.turn_identity,
            policy=self._record.policy_version,
            shadow=not self.enforcing,
        )


def _action(verdict: Verdict, placement: Placement | None = None) -> Action:
    assert verdict.entry and verdict.finding
    return Action(
        rung=verdict.rung,
        finding=verdict.finding,
        text=verdict.text,
        last_warning=verdict.entry.kind == "warning",
        placement=placement,
    )


def _calls(message: Message) -> Sequence[Call]:
    return message.calls or read_actions(message.text)[1]
