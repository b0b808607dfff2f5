"""Sends a stop, in the form that its client understands."""

import time
from fnmatch import fnmatchcase

from detectors.ladder import Verdict
from proxy.dialects import CHAT
from proxy.dialects.protocol import Request, Stop
from proxy.relay.exchange import Exchange
from proxy.teams.policy import Policy

JSON = (b"content-type", b"application/json")
_EVENTS = (b"content-type", b"text/event-stream; charset=utf-8")


class Stopper:
    def __init__(self, exchange: Exchange, request: Request, policy: Policy) -> None:
        self._exchange = exchange
        self._request = request
        self._policy = policy

    async def send(self, verdict: Verdict) -> None:
        exchange, request, stop = self._exchange, self._request, self.stop(verdict)
        if exchange.client.status is None and self._must_refuse(verdict):
            dialect = exchange.incoming.error_dialect
            status, kind = 400, JSON
            body = dialect.error(status, "loop_detected", stop.text, stop.details)
        else:
            status, kind = 200, _EVENTS if request.stream else JSON
            body = request.stop_reply(stop)
        await exchange.commit(status)
        await exchange.client.reply(status, exchange.headers([kind]), body)

    def stop(self, verdict: Verdict) -> Stop:
        finding, record = verdict.finding, self._exchange.record
        assert finding is not None
        details = {
            "detector": finding.detector,
            "tool": finding.tool,
            "count": finding.count,
            "turns": list(finding.turns),
            "fingerprint": finding.fingerprint,
            "reason": finding.reason,
            "conversation_id": record.conversation_id,
        }
        plain = self._style() != "finish_reason"
        return Stop(verdict.text, details, plain, int(time.time()), record.usage)

    def _must_refuse(self, verdict: Verdict) -> bool:
        """Our reply would fail to parse, or leave the provider's history without its results."""
        request = self._request
        unusable = request.needs_structure or request.parent is not None
        return unusable or verdict.rung == "refuse" or self._style() == "error"

    def _style(self) -> str:
        incoming, settings = self._exchange.incoming, self._policy.stop
        if settings.style != "auto":
            return settings.style
        agent = incoming.headers.get(b"user-agent", b"").decode("latin-1").lower()
        for pattern, style in settings.by_client.items():
            if fnmatchcase(agent, pattern.lower()):
                return style
        return "finish_reason" if incoming.dialect is CHAT else "plain"
