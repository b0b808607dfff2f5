"""What `loopfuse calibrate` prints about a team: its trials, their evidence and the advice."""

import shlex
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import asdict

from proxy.calibration.outcomes import Outcome
from proxy.calibration.tally import CONFIDENCE, ENOUGH_HEALTHY, LEAST_TURNS, Tally, Trial
from proxy.cli import output
from proxy.cli.output import Record, counted, dollars
from proxy.logs import printable
from proxy.teams.registry import Teams

OUTCOMES = get_args(Outcome)
MOST_LISTED = 10


def print_report(name: str, tally: Tally, teams: Teams) -> None:
    say(f"Team {name}: {counted(tally.judged, 'conversation')} replayed.")
    if tally.judged:
        output.print_table((_row(trial, tally) for trial in tally.trials), optional=OUTCOMES)
        print()
    for note in _notes(tally):
        say(note)
    if locked := teams.operator.locked:
        say(f"No setting changes what the operator has locked: {', '.join(locked)}.")
    if not tally.judged:
        return
    chosen = tally.chosen
    tighter = tally.trials[: tally.trials.index(chosen)] if chosen else tally.trials
    if tighter:
        _print_wrong_stops(tighter[-1])
    if chosen is None:
        say(
            "No setting spares every run, so none is advised. Mark those above. For a healthy one, "
            '"This was not a loop" in the console gives the YAML that exempts its calls.'
        )
    elif chosen.candidate.factor == 1:
        say("The current setting is the tightest that spares every run. Keep it:")
    elif chosen.candidate.factor < 1 and not tally.is_enough:
        say(
            f"{_label(chosen)} is the tightest setting that spares every run, but on too little "
            "evidence. Don't switch to it yet:"
        )
    else:
        say(f"{_label(chosen)} is the tightest setting that spares every run:")
    if chosen:
        print(_file(name, chosen, tally))


def _row(trial: Trial, tally: Tally) -> Record:
    counts = Counter(stop.outcome for stop in trial.stops)
    saved = _saved(trial)
    share = f" ({saved['tokens_after'] / tally.tokens:.1%})" if tally.tokens else ""
    return {
        "stop_at": _label(trial),
        "stopped": len(trial.stops),
        **{outcome: counts[outcome] or None for outcome in OUTCOMES},
        "tokens saved": f"{saved['tokens_after']:,}{share}",
        "cost saved": dollars(saved["known_cost_after"], saved["unpriced_requests_after"]),
    }


def _saved(trial: Trial) -> Record:
    names = ("requests_after", "tokens_after", "known_cost_after", "unpriced_requests_after")
    return {name: sum(getattr(stop.replayed, name) for stop in trial.stops) for name in names}


def _notes(tally: Tally) -> Iterator[str]:
    """Says what the result rests on, and what it can't show."""
    for reason, count in tally.not_judged.items():
        yield f"{counted(count, 'conversation')} could not be replayed, marked or not. {reason}"
    if not tally.judged:
        yield (
            "Without stored content there is nothing to go by. Run in shadow mode with "
            "audit.content: redacted, and try again."
        )
        return
    yield (
        f"Evidence: {counted(tally.healthy, 'conversation')} of {LEAST_TURNS} turns or more that "
        f"seem healthy; {tally.marks['loop']:,} marked as a loop, {tally.marks['healthy']:,} as "
        "healthy. A replayed agent ignores every nudge and gets no rescue, and what is saved is "
        "what was recorded after its stop. Rules are left out."
    )
    if tally.healthy:
        yield (
            f"A setting that stops none of {tally.healthy:,} may still stop up to "
            f"{tally.false_stop_bound:.1%} of healthy runs like them ({CONFIDENCE:.0%} confidence, "
            "if they are independent). They show nothing about other tasks, tools or models."
        )
    if not tally.is_enough:
        yield (
            "This is too little evidence to tighten anything. Calibrate again when at least "
            f"{ENOUGH_HEALTHY} such conversations are stored."
        )
    if tally.enforced:
        yield (
            f"{counted(tally.enforced, 'conversation')} had a nudge or a stop enforced, so what "
            "would have followed without it is unknown. One that a stop cut short counts neither "
            "for nor against a setting until it is marked, and looser settings may stop more than "
            "is shown."
        )
    current = next(trial for trial in tally.trials if trial.candidate.factor == 1)
    chosen = tally.chosen
    if chosen and chosen.candidate.factor < 1 and _saved(chosen) == _saved(current):
        yield "Tightening saves nothing on this traffic, so it would only add risk."


def _print_wrong_stops(trial: Trial) -> None:
    wrong = sorted(trial.wrong, key=lambda stop: -stop.replayed.tokens_after)
    rest = f" (the first {MOST_LISTED}; --json has all)" if len(wrong) > MOST_LISTED else ""
    say(f"{_label(trial)} would stop {counted(len(wrong), 'run')} to be spared{rest}:")
    output.print_table(
        {"conversation": it.id, "turn": it.first_stop, "outcome": outcome, "reason": it.reason}
        for it, outcome in wrong[:MOST_LISTED]
    )
    print()
    if first := next((it for it, outcome in wrong if outcome != "marked healthy"), None):
        print("If one was a loop after all, say so in the same database and calibrate again:")
        print(printable(f"  loopfuse mark {shlex.quote(first.id)} loop --turn {first.first_stop}"))
        print()


def _file(name: str, chosen: Trial, tally: Tally) -> str:
    """The team's whole file. The warning is in it, so that it is copied too."""
    warning = "" if tally.is_enough else " (too little evidence)"
    evidence = counted(tally.healthy, "healthy conversation")
    heading = printable(f"# teams/{name}.yaml, calibrated on {evidence}{warning}")
    return f"{heading}\n{chosen.candidate.yaml}"


def as_json(name: str, tally: Tally) -> Record:
    chosen = tally.chosen
    return {
        "team": name,
        "replayed": tally.judged,
        "not_replayed": tally.not_judged.total(),
        "healthy": tally.healthy,
        "enforced": tally.enforced,
        "enough_evidence": tally.is_enough,
        "false_stop_bound": tally.false_stop_bound,
        "notes": list(_notes(tally)),
        "factor": chosen and chosen.candidate.factor,
        "yaml": chosen and _file(name, chosen, tally),
        "settings": [
            {
                "factor": trial.candidate.factor,
                "yaml": trial.candidate.yaml,
                **_saved(trial),
                "stops": [asdict(it) | {"outcome": outcome} for it, outcome in trial.stops],
            }
            for trial in tally.trials
        ],
    }


def _label(trial: Trial) -> str:
    return "current" if trial.candidate.factor == 1 else f"x{trial.candidate.factor:g}"


def say(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    print(textwrap.fill(printable(text), width), end="\n\n")
