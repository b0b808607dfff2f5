"""Asks a model that is being stopped what it got done, for the person who takes over."""

from msgspec.structs import replace

from detectors.features.text_actions import read_actions
from detectors.ladder import Verdict
from detectors.notices import SUMMARY_REQUEST, with_summary
from proxy.dialects.protocol import Request, Splice
from proxy.relay.extra_calls import ExtraCalls
from proxy.store.records import Attempt

_LONGEST = 2000


async def summed_up(verdict: Verdict, request: Request, calls: ExtraCalls) -> Verdict:
    """The stop with the model's words at its end, or as it was if the model gives none."""
    finding, entry = verdict.finding, verdict.entry
    # A rule may exist to keep this history from the provider, and a limit allows no more spending.
    # A stop that is only repeated has had its summary.
    if not finding or not entry or finding.unwarned or finding.final or entry.count > 1:
        return verdict
    note = Splice(len(request.items) - 1, SUMMARY_REQUEST, calls.note_placement)
    splices = [*calls.splices(), note]
    attempt = Attempt(kind="summary", finding=finding, model=request.model)
    whole = await calls.make(attempt, request.forbidding_tools(), splices)
    text = read_actions(whole.reply.choices[0].text)[0] if whole else ""
    # On one line, it can be told from a person's words if the stop comes back in a user message.
    words = " ".join(text.split())[:_LONGEST]
    # A client that reads actions from text must find none in a stop, or it would run them.
    if not words or read_actions(words)[1]:
        return verdict
    attempt.outcome = "delivered"
    return replace(verdict, text=with_summary(verdict.text, words))
