"""Replays a team's conversations under each candidate, adds up the stops, and chooses."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from detectors.judge import Judge
from proxy.calibration.candidates import Candidate
from proxy.calibration.outcomes import RIGHT, SPARED, Evidence, Outcome
from proxy.relay.rescue_plan import tries
from proxy.store.marks import latest_marks
from proxy.store.queries import Conversation
from proxy.store.what_if import WhatIf, what_if
from proxy.teams.team import CompiledPolicy

# A shorter conversation could hardly be stopped by any candidate, so it is no evidence for one.
LEAST_TURNS = 5
ENOUGH_HEALTHY = 100
CONFIDENCE = 0.95


class Stop(NamedTuple):
    replayed: WhatIf
    outcome: Outcome


@dataclass
class Trial:
    """What one candidate would have done."""

    candidate: Candidate
    stops: list[Stop] = field(default_factory=list)

    @property
    def wrong(self) -> list[Stop]:
        return [stop for stop in self.stops if stop.outcome in SPARED]


class Tally:
    """One team's trials, tightest first, and how much evidence they rest on."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self.trials = [Trial(candidate) for candidate in candidates]
        self.judged = 0
        self.not_judged: Counter[str] = Counter()  # by reason
        self.healthy = 0  # long enough to count, and not known to have looped
        self.enforced = 0  # really nudged or stopped, which changed what followed
        self.marks: Counter[str] = Counter()
        self.tokens = 0
        self._judges: dict[str, Judge] = {}

    def add(self, conversation: Conversation) -> None:
        summary = conversation.summary
        policies = [trial.candidate.policies.for_model(summary.model) for trial in self.trials]
        evidence = Evidence(conversation, self._judge(policies[0]))
        outcomes = set()
        for trial, compiled in zip(self.trials, policies, strict=True):
            rescues = bool(tries(compiled.policy.rescue))
            replayed = what_if(conversation, self._judge(compiled), "enforce", rescues=rescues)
            if replayed.now is None:
                self.not_judged[str(replayed.reason)] += 1
                return
            if replayed.first_stop is None or replayed.stopped_at is None:
                break  # A looser candidate can't stop it either.
            outcome = evidence.outcome(replayed.first_stop, replayed.stopped_at)
            trial.stops.append(Stop(replayed, outcome))
            outcomes.add(outcome)
        latest = latest_marks(conversation).values()
        marks = {"loop" if row.mark == "loop" else "healthy" for row in latest}
        self.marks.update(marks)
        self.judged += 1
        self.tokens += summary.input_tokens + summary.output_tokens
        self.enforced += bool(summary.nudges or summary.stops)
        looped = summary.stops or "loop" in marks or outcomes & {*RIGHT, "in doubt"}
        self.healthy += summary.turns >= LEAST_TURNS and ("healthy" in marks or not looped)

    @property
    def chosen(self) -> Trial | None:
        """The tightest trial that stops nothing that is to be spared."""
        safe = (trial for trial in self.trials if not trial.wrong)
        return next(safe, None) if self.judged else None

    @property
    def is_enough(self) -> bool:
        return self.healthy >= ENOUGH_HEALTHY

    @property
    def false_stop_bound(self) -> float:
        """The highest rate of false stops at which `healthy` runs could plausibly show none."""
        return 1 - (1 - CONFIDENCE) ** (1 / self.healthy) if self.healthy else 1

    def _judge(self, compiled: CompiledPolicy) -> Judge:
        """A judge that leaves out the policy's rules. A rule's stop is never a false alarm."""
        if compiled.version not in self._judges:
            self._judges[compiled.version] = Judge(compiled.policy.model_copy(update={"rules": ()}))
        return self._judges[compiled.version]
