"""Where stored nudges go in a request."""

from collections.abc import Sequence

from detectors.ladder import NUDGES
from proxy.conversations.history import History
from proxy.conversations.keys import identity
from proxy.dialects.protocol import Located, Request, Splice


def splices(history: History, request: Request) -> list[Splice]:
    """Every delivered nudge whose turn the request carries, each where it first went."""
    nudges = [e for e in history.entries if e.kind in NUDGES and e.placement and not e.shadow]
    if not nudges:
        return []
    turns = _turns(request.messages())
    found = []
    for nudge in sorted(nudges, key=lambda entry: entry.turn):
        # Counted from the end, because clients trim from the start.
        turns_ago = history.state.turns - nudge.turn
        if turns_ago < len(turns) and nudge.placement:
            turn = turns[-1 - turns_ago]
            if not turns_ago or identity(turn[0].message, turn[0].references) == nudge.anchor:
                found.append(Splice(_end_of_results(turn), nudge.text, nudge.placement))
    return found


def _turns(messages: Sequence[Located]) -> list[list[Located]]:
    turns: list[list[Located]] = []
    for located in messages:
        if located.message.role == "assistant" or not turns:
            turns.append([])
        turns[-1].append(located)
    return turns


def _end_of_results(turn: Sequence[Located]) -> int:
    """Stays put when the client later adds a message to the turn."""
    results = [located for located in turn if located.message.role == "tool"]
    if results:
        return results[-1].item
    return (turn[:2] if turn[0].message.role == "assistant" else turn)[-1].item
