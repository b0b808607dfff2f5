"""Turns and steps as detectors see them: hashes, counts and tool names, but no other text.

Checkpoints store `Step`, `Turn` and `Open` by field position. Never reorder or remove a field. Add
a new one at the end, with a default.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from detectors.findings import Finding
from detectors.primitives.hashing import combined_hash, digest

# Names the parts of two calls that must be equal for them to count as the same.
Signature = Literal["call_and_result", "call", "state", "target", "tool"]


class Step(Struct, frozen=True, array_like=True, gc=False):
    """One tool call and its result. A hash of 0 means that there is none.

    The first group of fields describes the call, the second its result, and the third how the step
    compares with earlier ones. Checkpoints store the fields by position.
    """

    tool: str
    call: int  # A hash of the tool and arguments, ignoring key order, spacing and commentary.
    target: int = 0  # A hash of the file or address that the call acts on.
    wording: int = 0  # A hash of the words in the arguments, ignoring their order.
    specifics: int = 0  # A hash of the names, numbers and paths in the arguments.
    words: bytes = b""  # A sample of the hashes of the arguments' words, to measure similarity.
    arguments: bytes = b""  # A sample of the hashes of whole arguments, for `equal_arguments`.
    vector: bytes = b""
    exempt: bool = False  # The policy says that this tool is never part of a loop.
    edits: bool = False  # The call changes a file or other content.
    # The edit is made by a command or code, so it may have been applied despite an error.
    runs: bool = False
    overwrites: bool = False  # The call writes a whole file.
    # The call only reads or searches, so an empty result means "nothing found".
    looks: bool = False
    pauses: bool = False  # The call does nothing but wait, like `sleep 5`.
    idles: bool = False  # The call has no effect, like `echo`.
    may_block: bool = False  # The call has a timeout, so an empty result is treated as a wait.
    # The call acts on the next item of a queue, so repeating it may be new work.
    takes_next: bool = False
    waits: bool = False  # The call or its result shows waiting, so `patience.waiting` applies.

    result: int = 0  # A hash of the result, with its noise masked.
    # The client replaced the result with a placeholder, so it may have been new.
    elided: bool = False
    text: int = 0  # Like `result`, but ignoring images and countdowns.
    error: int = 0  # A hash of a failed result, ignoring line and column numbers.
    setback: int = 0  # A hash of a failed or empty result, ignoring all digits.
    blank: bool = False  # The result is empty, or says that nothing was found.
    acknowledges: bool = False  # The result only confirms the call, like "done".
    passes: bool = False  # The result says that a test, build or other check passed.
    failures: int = 0  # The number of failures that the result reports, as in "3 failed".
    lines: int = 0  # The number of distinct lines in the result.
    new_lines: int = 0  # How many of those lines the conversation had not seen.
    # A number that may count down: the result's first duration or, for an error, the sum of its
    # numbers.
    gauge: float = 0
    clock: int = 0  # The times of day that the result shows, added up in seconds.
    broken_rules: tuple[int, ...] = ()  # The keys of the policy's rules that the step breaks.

    state: int = 0  # An id that similar calls share.
    times: int = 1  # How often this call has had this result since a person last spoke.
    rechecks: bool = False  # The agent changed something since this call last had this result.
    moves: bool = False  # The call was made before, and this time its result shows something new.
    # The check failed before, and now passes or has its fewest failures yet.
    improves: bool = False

    garbled: bool = False  # The arguments start like JSON, but can't be parsed.
    # The keys of the policy's `when` conditions that the call meets.
    conditions: tuple[int, ...] = ()
    seconds: float = 0  # The real time that the step is known to wait. An unknown length is 1.
    may_clear: bool = False  # The result is an error that says to try again.
    aside: int = 0  # A hash of the arguments that were left out of `call` as commentary.
    shape: int = 0  # A hash of the result without digits and ids, or 0 if they show progress.
    echoes: bool = False  # The result is a sentence with no word that is new.
    # The result differs from this call's last one only in numbers, ids or order, or is `elided`.
    drifts: bool = False
    to_go: int = 0  # How far the numbers of a short result are from the largest of them.
    shrinks: bool = False  # The result is what is left of a list that this call returned before.
    # A hash of a short error's own words, without numbers, ids and what it quotes from the call.
    cause: int = 0
    uses_handle: bool = False  # The call failed on an id that an earlier action returned.
    # A hash of a result that ends in a harness's note in brackets, without that note's digits.
    uncounted: int = 0
    quotes_call: bool = False  # The result is a short error that has a word from the arguments.
    refused: bool = False  # The result is an error that says a person did not allow the call.

    @property
    def acts(self) -> bool:
        """Whether the call does something, as an edit, a key press or a send does."""
        return self.edits or self.takes_next or (self.acknowledges and not self.waits)

    @property
    def rejected(self) -> bool:
        """Whether this is an edit that the tool refused to apply."""
        return self.edits and bool(self.error) and not self.runs

    @property
    def changes(self) -> bool:
        """Whether the step probably changed something, which justifies repeating a check.

        That is true of a new edit, and of any other new action with a very short result.
        """
        brief = self.acknowledges or (0 < self.lines < 3 and not (self.error or self.looks))
        action = brief and not (self.idles or self.pauses)
        return (self.edits or action) and self.times == 1 and not self.rejected

    @property
    def informs(self) -> bool:
        """Whether the result has an image or new lines.

        Up to 1 new line in 32 is ignored, because the table of seen lines forgets some.
        """
        return self.new_lines > self.lines // 32 or self.result != self.text

    def fails_like(self, other: "Step") -> bool:
        """Whether both steps met one error or found nothing, whatever numbers or names it has."""
        return self.setback == other.setback != 0 or self.cause == other.cause != 0

    def repeats(self, other: "Step") -> bool:
        return self.call == other.call and self.result == other.result


class Turn(Struct, frozen=True, array_like=True, gc=False):
    """One assistant message and whatever answered it. A reply with no calls has no steps.

    Checkpoints store the fields by position.
    """

    number: int
    steps: tuple[Step, ...] = ()
    said: int = 0  # A hash of the reply's text, without any actions written in it.
    phrases: bytes = b""  # A sample of the hashes of the reply's word pairs, to measure similarity.
    vector: bytes = b""
    new_words: int = 0  # In a reply with no calls, the number of words not seen before.
    announces: bool = False  # The reply has no calls, and says what the agent is going to do.
    # How many turns in a row, up to this one, only exchanged thanks or goodbyes.
    courtesies: int = 0
    goal: int = 0  # A number of repeats that the user asked for, or that the agent counts towards.
    prod: int = 0  # A hash of the automatic user message that followed the turn.
    # The prod was seen before but isn't the latest one, so a person may have sent it.
    asked_again: bool = False
    # How often this turn has happened: the lowest `times` of its steps, or how often this reply got
    # this prod.
    times: int = 1
    quiet: int = 0  # How many turns in a row, up to this one, brought no news.
    waste: float = 0  # How much of the turn was wasted, from 0 to 1.
    restates: bool = False  # The turn says or asks what earlier ones did, in other words.
    stalled: int = 0  # Like `quiet`, but a result that drifts is no news either.
    sleeps: bool = False  # The reply has a sleep command, in an action format that we can't parse.

    @property
    def tool(self) -> str | None:
        subject = self.subject
        return subject.tool if subject else None

    @property
    def subject(self) -> Step | None:
        """The step that a finding names: the first that failed, or else the first."""
        for step in self.steps:
            if step.error:
                return step
        return self.steps[0] if self.steps else None

    @property
    def exempt(self) -> bool:
        return any(step.exempt for step in self.steps)

    @property
    def pauses(self) -> bool:
        return bool(self.steps) and all(step.pauses for step in self.steps)

    @property
    def terse(self) -> bool:
        """Whether the reply has under four words, as a label or a move in a game has."""
        return len(self.phrases) // 4 < 3

    @property
    def answered(self) -> bool:
        return all(step.result for step in self.steps) if self.steps else bool(self.prod)


class Open(Struct, frozen=True, array_like=True):
    """The latest turn, whose results may still arrive. Checkpoints store the fields by position."""

    turn: Turn
    call_ids: tuple[int, ...] = ()
    unanswered: tuple[int, ...] = ()  # The indexes of the steps that have no result yet.
    # The calls were written as text, so a user message is their result.
    actions_in_text: bool = False
    replied_to: bool = False  # The reply had no calls, and a user message has answered it.
    only_polite: bool = False  # The reply is only thanks or a goodbye.
    degenerate: Finding | None = None  # Set if the reply repeats itself.


History = Sequence[Turn]  # The turns since a person last spoke, oldest first. It is never empty.

_KEYS: dict[Signature, Callable[[Step], int]] = {
    "call_and_result": lambda step: step.call ^ step.result,
    "call": lambda step: step.call,
    "state": lambda step: step.state,
    "target": lambda step: (
        combined_hash(_tool_key(step), step.target) if step.target else step.call
    ),
    "tool": lambda step: _tool_key(step),
}


def packed_calls(turns: Sequence[Turn]) -> bytes:
    return b"".join([step.call.to_bytes(8) for turn in turns for step in turn.steps])


def _tool_key(step: Step) -> int:
    return digest(step.tool.encode())


def signature(turn: Turn, level: Signature) -> int:
    """A hash that is equal for turns that do the same at `level`, in any order of calls."""
    key = _KEYS[level]
    if len(turn.steps) == 1:
        return key(turn.steps[0])
    if turn.steps:
        return combined_hash(*sorted({key(step) for step in turn.steps}))
    return turn.said ^ turn.prod if level == "call_and_result" else turn.said


def proposal_level(level: Signature) -> Signature:
    """The level at which to compare a proposed call, which has no result yet."""
    return "call" if level == "call_and_result" else level
