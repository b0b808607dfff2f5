"""Reworded calls that bring nothing new, and the states that calls which are alike fall into."""

import math
from collections import Counter
from functools import lru_cache

from detectors.embeddings import cosine
from detectors.hashing import members, overlap
from detectors.loops import Loop, failing, waiting
from detectors.names import named
from detectors.settings import Similar
from detectors.turns import History, Step, Turn

ADVICE = "Rewording it finds nothing new. Work with the results you have, or use another source."


def state_of(step: Step, past: History, settings: Similar) -> int:
    """The state of the most similar recent call to the same tool, or else a new one."""
    steps = [other for turn in past[-settings.window :] for other in turn.steps]
    peers = [other for other in reversed(steps) if other.tool == step.tool]
    for other in peers:
        if other.call == step.call:
            return other.state
    if settings.equal_arguments:
        for other in peers:
            if overlap(step.arguments, other.arguments) >= settings.equal_arguments:
                return other.state
    if step.vector:
        scores = [(cosine(step.vector, other.vector), other.state) for other in peers]
    else:
        scores = _tf_idf_cosines(step, peers, steps, settings.threshold)
    best, state = max(scores, key=lambda scored: scored[0], default=(0, 0))
    return state if best + 1e-9 >= settings.threshold else step.call


def _tf_idf_cosines(
    step: Step, peers: list[Step], steps: list[Step], threshold: float
) -> list[tuple[float, int]]:
    words = members(step.words)
    # Weighting seldom lifts a cosine, so a peer well below the threshold without it is skipped.
    floor = (0.9 * threshold) ** 2 * len(words) / 4
    near = {
        peer.words: peer.state
        for peer in reversed(peers)
        if len(words.intersection(memoryview(peer.words).cast("I"))) ** 2 > floor * len(peer.words)
    }
    if not near:
        return []
    documents = {step.words, *(other.words for other in steps)}
    counts = Counter(memoryview(b"".join(documents)).cast("I"))
    weights = _squared_weights(len(documents))

    def mass(some: frozenset[int]) -> float:
        return math.fsum([weights[counts[word]] for word in some])

    own = mass(words)
    return [
        (mass(words & members(theirs)) / math.sqrt(own * mass(members(theirs))), state)
        for theirs, state in near.items()
    ]


@lru_cache(64)
def _squared_weights(documents: int) -> list[float]:
    """The smoothed inverse document frequency, by the number of documents that have a word."""
    return [(1 + math.log((1 + documents) / (1 + having))) ** 2 for having in range(documents + 1)]


def may_count(step: Step, settings: Similar) -> bool:
    """Most steps edit or bring news. They need no state unless a later call resembles them."""
    if not settings.patient:
        return True
    new_text = step.informs and step.result == step.text and step.times == 1
    news = settings.compare_results and new_text
    return bool(step.result) and not (step.edits or step.pauses or news)


def detect(history: History, settings: Similar) -> list[Loop]:
    steps = [step for step in history[-1].steps if may_count(step, settings)]
    loops = [_reworded(history[-settings.window :], step, settings) for step in steps]
    return [loop for loop in loops if loop]


def _reworded(recent: History, step: Step, settings: Similar) -> Loop | None:
    patient = settings.patient
    turns: list[Turn] = [recent[-1]]
    alike = [step]
    for turn in reversed(recent[:-1]):
        other = next((other for other in turn.steps if _alike(step, other, patient)), None)
        if other is None:
            if patient and not turn.quiet:
                break
            continue
        if settings.compare_results and _learned(alike[-1], other):
            break
        if patient and _batch_work(alike[-1], other):
            break
        turns.insert(0, turn)
        alike.append(other)
    if len(turns) < 2 or (settings.patient and len({(s.call, s.result) for s in alike}) == 1):
        return None
    return Loop(
        turns=turns,
        count=len(turns),
        tool=step.tool,
        fingerprint=step.state,
        reason=f"The agent made {len(turns)} calls to {named(step.tool)} that differ only slightly"
        + (" and brought nothing new." if settings.compare_results and step.result else "."),
        advice=ADVICE,
        failing=failing(turns),
        waiting=waiting(recent[-len(turns) :]),
        stoppable=not settings.patient or all(_same_question(step, other) for other in alike),
        carried_on_by=lambda turn: (
            bool(turn.steps) and all(_asks_again(other, alike, settings) for other in turn.steps)
        ),
    )


def _alike(step: Step, other: Step, patient: bool) -> bool:
    same_screen = step.result == other.result != other.text
    return other.state == step.state or (patient and (same_screen or _same_question(step, other)))


def _learned(later: Step, earlier: Step) -> bool:
    if not (later.result and earlier.result) or later.result == earlier.result:
        return False
    return later.informs or later.lines < 3


def _batch_work(later: Step, earlier: Step) -> bool:
    """The same success on a new target."""
    if later.wording == earlier.wording:
        return False
    if later.acknowledges or later.passes or not earlier.result:
        return True
    if later.result == earlier.result != later.text:
        return False  # the screen hasn't changed
    same_content = later.lines >= 3 and later.result == earlier.result
    same_file = later.target and later.target == earlier.target
    return later.specifics != earlier.specifics and not (same_content and same_file)


def _same_question(step: Step, other: Step) -> bool:
    """The same words in another order, or other words about one target, with one answer."""
    if step.result != other.result:
        return False
    alike = (step.looks and step.lines >= 3) or step.specifics == other.specifics
    same_target = alike and step.target == other.target != 0
    answered = not (step.blank or step.acknowledges)
    return step.wording == other.wording or bool(same_target and answered)


def _asks_again(proposed: Step, alike: list[Step], settings: Similar) -> bool:
    if not settings.patient:
        return proposed.state == alike[0].state
    return any(proposed.wording == step.wording for step in alike)
