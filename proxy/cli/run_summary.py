"""What `loopfuse run` says about its command's requests when the command has ended."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from proxy.cli.output import attempts, counted
from proxy.errors import SetupError
from proxy.store import queries
from proxy.store.coverage import EXPLANATIONS
from proxy.store.database import opened
from proxy.store.queries import Totals
from proxy.store.records import RequestRecord


class Summary:
    """Adds up the record of each request, as the proxy finishes it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.dollars = 0.0
        self.stops: dict[str | None, str] = {}
        self.rescued: list[str] = []  # the ids of requests
        self.delay_seconds = 0.0
        self.unjudged: Counter[str] = Counter()  # by reason

    def add(self, record: RequestRecord) -> None:
        self.counts["request"] += 1
        self.counts["unpriced"] += bool(record.dialect and record.cost is None)
        self.counts["stopped"] += "stop" in (record.verdict, record.upstream_verdict)
        self.counts["chained"] += record.upstream_verdict is not None
        if record.upstream_verdict == "stop":
            self.stops.setdefault(None, "Stopped by the Loopfuse upstream. Its audit log says why.")
        if record.unjudged:
            self.unjudged[record.unjudged] += 1
        elif record.judged:
            self.counts["judged"] += 1
        self.dollars += record.cost or 0
        for action in record.actions:
            self.counts["nudge" if action.rung == "nudge" else "stop"] += not action.repeated
            if action.rung != "nudge":
                verb = "Stopped" if record.verdict == "stop" else "Would have stopped"
                line = f"{verb} {record.conversation_id}: {action.finding.reason}"
                self.stops.setdefault(record.conversation_id, line)
        for attempt in record.attempts:
            self.counts[attempt.kind] += 1
            if attempt.rescued:
                self.rescued.append(record.id)
            elif attempt.kind == "pace":
                self.delay_seconds += attempt.seconds

    def lines(self, database: str | None) -> list[str]:
        counts = self.counts
        if not counts["request"]:
            return [
                "no request came, so nothing was protected. Does the command use OPENAI_BASE_URL?"
            ]
        totals = [counted(counts[name], name) for name in ("request", "nudge", "stop")]
        if tried := self._attempts(database):
            totals.append(tried)
        if self.dollars:
            unknown = f" and {counts['unpriced']} of unknown cost" if counts["unpriced"] else ""
            totals.append(f"${self.dollars:.4f}{unknown}")
        return [", ".join(totals), *self.stops.values(), *self._warnings()]

    def _warnings(self) -> Iterator[str]:
        if self.counts["chained"]:
            yield (
                "the upstream is a Loopfuse too, so requests were judged and recorded twice. "
                "Unset OPENAI_BASE_URL and the like, or point them at the provider."
            )
        if not self.counts["judged"]:
            yield "no request was judged, so the command was not protected."
        for reason, count in self.unjudged.most_common():
            yield f"{counted(count, 'request')} not judged: {' '.join(EXPLANATIONS[reason])}"

    def _attempts(self, database: str | None) -> str:
        rescues, held = len(self.rescued), _rescues_held(database, self.rescued)
        total = Totals(
            rescues=rescues,
            rescues_held=held or 0,
            failed_tries=self.counts["rescue"] - rescues,
            summaries=self.counts["summary"],
            delays=self.counts["pace"],
            delay_seconds=self.delay_seconds,
        )
        return attempts(total, held_is_known=held is not None)


def _rescues_held(url: str | None, request_ids: list[str]) -> int | None:
    """Counts the rescues that held, which only the audit log knows.

    Returns None if there was no rescue, or if the database can't be read.
    """
    if request_ids:
        with suppress(SetupError), opened(url) as database, database.read() as connection:
            return queries.rescues_held(connection, request_ids)
    return None
