"""What the API takes and returns, and what the pages are drawn from."""

from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator

LONGEST_NOTE = 2000

T = TypeVar("T")

Period = Literal["1h", "24h", "7d", "30d"]
Verdict = Literal["pass", "nudge", "stop"]


class Shape(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


Text = Annotated[str, Field(max_length=300)]
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))
]


class Search(Shape, extra="forbid"):
    """Each field narrows a list. An empty one is the same as none."""

    team: Text | None = None
    period: Period | None = None
    """Short for a `since`."""
    since: Moment | None = None
    until: Moment | None = None
    conversation: Text | None = None
    tool: Text | None = None
    detector: Text | None = None
    shadow: bool | None = None
    """False: what was done. True: what shadow mode would have done."""
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=10**9)

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_unset(cls, value: Any) -> Any:
        return (value.strip() or None) if isinstance(value, str) else value


class ConversationSearch(Search):
    kind: Literal["nudge", "stop"] | None = None


class Page(Shape, Generic[T]):
    items: list[T]
    next_offset: int | None
    """Null on the last page."""


class Counts(Shape):
    nudges: int = 0
    stops: int = 0
    shadow_nudges: int = 0
    """What shadow mode would have done. Never part of `nudges` or `stops`."""
    shadow_stops: int = 0


class Spend(Shape):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0
    """Dollars, of the requests whose cost is known."""
    unpriced_requests: int = 0


class Totals(Counts, Spend):
    pass


class Bucket(Counts):
    start: datetime
    requests: int = 0


class TeamTotals(Totals):
    team: str


class NamedCounts(Counts):
    name: str | None


class NudgeEffect(Shape):
    """What followed the nudges that were sent. docs/console.md defines each outcome."""

    name: str | None = None
    left: int = 0
    stayed: int = 0
    undecided: int = 0
    share_left: float | None = None
    """`left / (left + stayed)`, or null if both are 0."""


class NudgeEffects(Shape):
    total: NudgeEffect
    by_detector: list[NudgeEffect]
    by_model: list[NudgeEffect]
    complete: bool
    """False if only the latest nudges of the period were followed up."""


class Overview(Shape):
    since: datetime
    bucket_seconds: int
    total: Totals
    over_time: list[Bucket]
    by_team: list[TeamTotals]
    by_tool: list[NamedCounts]
    by_detector: list[NamedCounts]
    looping: Spend
    """The requests on which a loop was found."""
    nudge_effects: NudgeEffects


class BlockedCall(Shape):
    request_id: str
    created_at: datetime
    team: str
    conversation_id: str | None
    model: str | None
    turn: int | None
    shadow: bool
    """True: shadow mode would have blocked it, and it ran."""
    detector: str
    tool: str | None
    arguments: str | None
    """Null if no call was proposed, or if the policy keeps no content."""
    reason: str
    rung: str


class Summary(Totals):
    id: str
    team: str
    model: str | None
    started_at: datetime
    last_seen_at: datetime
    turns: int


class Listed(Summary):
    task: str | None = None
    """How the user's request begins."""


class Call(Shape):
    tool: str | None
    arguments: str | None = None


class Note(Shape):
    """A tool's result, or a user message."""

    role: str
    text: str
    failed: bool = False
    media: int = 0
    """How many images, sounds or files it held."""


class Turn(Shape):
    turn: int
    text: str
    reasoning: str
    calls: list[Call]
    """Also those that the agent wrote as text."""
    answers: list[Note]
    content_kept: bool
    """False under `audit.content: none`: all texts are empty, and there are no fingerprints."""
    fingerprint: str | None
    """Of its calls; null if it made none."""
    result_fingerprint: str | None
    state: str | None
    """Turns with the same or similar calls share one."""


class Finding(Shape):
    detector: str
    level: str
    tool: str | None
    turns: list[int]
    since_turn: int
    fingerprint: str
    reason: str


class Action(Finding):
    """A nudge that went in before `turn`, or a stop in place of it."""

    kind: Literal["nudge", "stop"]
    request_id: str
    created_at: datetime
    turn: int
    shadow: bool
    rung: str
    last_warning: bool
    placement: str | None
    """How a nudge was sent. Null if it was not."""
    text: str
    blocked: list[Call] = []
    withheld_text: str | None = None
    """What the stopped reply said."""


class Part(Shape):
    """One unbroken history. A compaction or a sub-agent starts another, from turn 0."""

    opening: list[Note]
    turns: list[Turn]
    findings: list[Finding]
    actions: list[Action]


class Feedback(Shape):
    created_at: datetime
    turn: int | None
    detector: str | None
    tool: str | None
    note: str | None
    author: str | None


class Conversation(Summary):
    stopped: bool
    """Its last request was stopped, and nobody has released or reset it."""
    parts: list[Part]
    feedback: list[Feedback]


class Fingerprint(Shape):
    turn: int
    tools: list[str]
    fingerprint: str | None


class Health(Shape):
    verdict: Verdict
    reason: str | None
    advice: str | None
    turns: int
    calls: int
    repetition_rate: float | None
    """Null under `audit.content: none`."""
    budget_risk: str
    """`normal`, `warning`, `danger` or `critical`, by the number of calls."""
    fingerprints: list[Fingerprint]
    """Of the last ten turns."""
    findings: list[Finding]


class CheckRequest(Shape, extra="forbid"):
    steps: list[Any] = Field(max_length=10_000)
    """Steps or messages, in any shape that `loopfuse scan` reads."""
    team: str | None = None
    """Whose policy judges them. Default: the key's team, or `default`."""
    model: str | None = None


class Check(Health):
    first_nudge: int | None
    first_stop: int | None


class ReleaseRequest(Shape, extra="forbid"):
    note: str = Field("", max_length=LONGEST_NOTE)


class Exemption(Shape):
    file: str
    """The policy file to merge it into, within the config folder."""
    yaml: str
    effect: str


class Release(Shape):
    turn: int
    """Loops that began by this turn are pardoned."""
    exemption: Exemption


class Reset(Shape):
    turn: int
    """Counting starts again from this turn."""


class TeamPolicy(Shape):
    team: str
    mode: str
    version: str
    file: str | None
    needs_key: bool
    yaml: str
    changes: str
    """The part of `yaml` that differs from the packaged defaults."""
    errors: list[str]
    """Why its file, as saved, is not in force."""


class Policies(Shape):
    teams: list[TeamPolicy]
    errors: list[str]
    """Every reload error that the caller may see."""
