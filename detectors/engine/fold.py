"""Advances a conversation's state by one message."""

from operator import attrgetter

from msgspec.structs import replace

from detectors.builtin.degenerate_output import OutputWatch
from detectors.builtin.registry import DETECTORS
from detectors.engine.assessment import Assessment, assess
from detectors.engine.speakers import classify_speaker, count_words
from detectors.engine.state import State, Stopped
from detectors.features import prose
from detectors.features.extractor import Extractor, id_key
from detectors.features.recurrence import without_details
from detectors.features.results import with_handles
from detectors.findings import Finding, Level
from detectors.messages import Message
from detectors.notices import STOP_MARKER
from detectors.policy.settings import MOST_TURNS, Settings
from detectors.primitives.hashing import combined_hash
from detectors.turns import Open, Turn, packed_calls

_RECENT_CALLS = 10
# The stop marker is looked for in this many characters at each end of a message.
_STOP_SEARCH_LIMIT = 1 << 16
# A user message with media and less text than this is a result, such as a screenshot.
_LONGEST_CAPTION = 200
_MOST_THINGS = 50  # A larger number of things in a request is not taken as a number of calls.
_MOST_UNASKED_TRIES = 12  # A call that fails gets no higher goal, unless a person asked for tries.
_FEW_WORDS = 4
_CALL = attrgetter("call")


class Fold:
    """Updates a `State` in place. The method for each role returns whether the message is news."""

    def __init__(self, settings: Settings, extractor: Extractor) -> None:
        self._settings, self._extractor = settings, extractor
        self._memory, self._detail = _turns_to_keep(settings)
        degenerate = settings.detectors.degenerate_output
        self._shortest = min(degenerate.min_characters, degenerate.min_data_characters)

    def advance(self, state: State, message: Message) -> None:
        state.position += 1
        if message.role == "assistant":
            news = self._reply(state, message)
        elif message.role == "tool":
            news = self._result(state, message)
        else:
            news = self._user(state, message)
        if news:
            state.news_at = state.position
        state.assessment = None

    def assessment(self, state: State) -> Assessment:
        cached: Assessment | None = state.assessment
        if cached is None or cached.settings is not self._settings:
            cached = state.assessment = assess(state, self._extractor)
        return cached

    def watch(self, state: State) -> OutputWatch:
        settings = self._settings.detectors.degenerate_output
        asked = max(state.repeats_asked, state.things_asked)
        return OutputWatch(settings, self._extractor.tool_for, state.turns, asked)

    def degenerate(self, state: State, reply: Message) -> Finding | None:
        if len(reply.calls) < 2 and max(len(reply.text), len(reply.reasoning)) < self._shortest:
            return None
        return self.watch(state).whole(reply)

    def forget(self, state: State) -> None:
        if state.open and state.open.turn.steps:
            self._close(state)  # Closing the turn adds its calls to the totals.
        state.past, state.ongoing, state.seen, state.past_calls = (), (), b"", b""
        state.open = state.stopped = state.assessment = state.dumped_past = None
        state.stop_was_last = False

    def _reply(self, state: State, message: Message) -> bool:
        self._close(state)
        state.stop_was_last = not message.calls and _holds_stop(message.text)
        if not state.stop_was_last:
            opened = self._extractor.reply(message, state.turns)
            turn = opened.turn
            if state.repeats_asked > turn.goal:
                turn = replace(turn, goal=state.repeats_asked)
            turn = turn if turn.steps else _with_new_words(turn, message.text, state)
            degenerate = self.degenerate(state, message)
            if degenerate:  # The client already has this reply, so it can only be nudged.
                degenerate = replace(degenerate, level=Level.NUDGE, unwarned=False, by_chance=False)
            state.open = replace(opened, turn=turn, degenerate=degenerate)
            state.calls += len(message.calls) or len(turn.steps)
            state.recent = (*state.recent, *map(_CALL, turn.steps))[-_RECENT_CALLS:]
            state.polite_turns *= not turn.steps
        state.turns += 1
        return not state.stop_was_last

    def _close(self, state: State) -> None:
        """Moves the open turn into the past, and drops what is too old to keep."""
        if state.open is None:
            return
        if state.dumped_past and state.dumped_past[0] is not state.past:
            state.dumped_past = None  # A turn went by with no dump, so the cache only takes memory.
        assessment = self.assessment(state)
        past = assessment.history
        for step in past[-1].steps:
            state.repeated_calls += step.times > 1
            state.past_calls += step.call.to_bytes(8)
        if len(past) > self._memory:
            state.past_calls = state.past_calls[len(packed_calls(past[: -self._memory])) :]
            past = past[-self._memory :]
        if len(past) > self._detail:
            old = len(past) - self._detail - 1
            past = (*past[:old], without_details(past[old]), *past[old + 1 :])
        state.past, state.ongoing, state.open = past, assessment.ongoing, None
        state.assessment = None

    def _result(self, state: State, message: Message) -> bool:
        opened = state.open
        if opened is None:
            return True
        # This result answers a call that we didn't see, which may have been progress.
        if not opened.turn.steps:
            self.forget(state)
            return True
        wanted = id_key(message.call_id)
        steps, unanswered = list(opened.turn.steps), list(opened.unanswered)
        if unanswered:
            index = unanswered[0]
            if opened.call_ids[index] != wanted:
                index = next((i for i in unanswered if opened.call_ids[i] == wanted), index)
            unanswered.remove(index)
            steps[index], state.seen = self._extractor.result(steps[index], message, state.seen)
        else:  # This is a further part of a result, such as a screenshot.
            index = opened.call_ids.index(wanted) if wanted and wanted in opened.call_ids else -1
            first = steps[index]
            more, state.seen = self._extractor.result(first, message, state.seen)
            steps[index] = replace(
                first,
                result=combined_hash(first.result, more.result),
                text=combined_hash(first.text, more.text),
                error=first.error and combined_hash(first.error, more.result),
                new_lines=first.new_lines + more.new_lines,
                blank=False,
                uncounted=0,
                acknowledges=first.acknowledges and not message.media,
                waits=more.waits,
                broken_rules=tuple(dict.fromkeys(more.broken_rules)),
            )
        steps[index], state.handles = with_handles(steps[index], message.text, state.handles)
        step, goal = steps[index], opened.turn.goal
        if step.error or step.edits:
            goal = max(0 if step.edits else min(goal, _MOST_UNASKED_TRIES), state.tries_asked)
        elif step.acknowledges and state.things_asked <= _MOST_THINGS:
            # A request like "start 12 workers" justifies 12 calls that are each confirmed.
            goal = max(goal, state.things_asked)
        state.open = replace(
            opened,
            turn=replace(opened.turn, steps=tuple(steps), goal=goal),
            unanswered=tuple(unanswered),
        )
        return True

    def _user(self, state: State, message: Message) -> bool:
        opened, text = state.open, message.text
        if opened and opened.actions_in_text and opened.unanswered:
            # One message answers all the actions that a reply wrote.
            for _ in opened.unanswered:
                self._result(state, message)
            return True
        if _holds_stop(text):
            self._close(state)
            state.stop_was_last = True
            text = prose.without_our_stop(text)
            return bool(text) and self._user_text(state, replace(message, text=text))
        if opened and opened.turn.steps and message.media and len(text) < _LONGEST_CAPTION:
            return self._result(state, message)
        return self._user_text(state, message)

    def _user_text(self, state: State, message: Message) -> bool:
        """Handles a user message that is not a result: a person's words, a prod or a summary."""
        # To an agent, a short tagged block is a harness's note. A long one may be a result.
        opened, any_tag = state.open, state.calls > 0 and not state.tags_people
        words = prose.without_notes(message.text, prose.SHORT if any_tag else 0)
        if not words and not message.media and opened and opened.turn.steps:
            return False
        if state.stop_was_last and not (message.media or prose.without_notes(message.text, 0)):
            return False  # A harness's note, such as of a finished background task, lifts no stop.
        words = words or message.text
        answers_prose = bool(opened and not opened.turn.steps and not opened.replied_to)
        # A client may drop our stop reply, so a loop that was about to be stopped counts too.
        stopped = None if answers_prose else self.assessment(state).stopped()
        last_prod = state.user_messages[-1][0] if state.user_messages else 0
        speaker = classify_speaker(
            state, words, message, stopped, self._settings, self._extractor.masker
        )
        if speaker == "person":
            self._restart_counts(state, words, stopped)
            state.tags_people = not prose.without_notes(message.text, len(message.text))
            return True
        if speaker == "summary":
            state.seen = b""  # After a summary, the agent may need to read things again.
        if opened and (answers_prose or opened.turn.steps):
            turn = replace(opened.turn, prod=state.user_messages[-1][0])
            if answers_prose:
                turn = replace(
                    turn,
                    times=2 if speaker == "known" else 1,
                    asked_again=speaker in ("either", "known") and turn.prod != last_prod,
                    new_words=0 if speaker == "summary" else turn.new_words,
                    courtesies=state.polite_turns,
                )
            state.open = replace(opened, turn=turn, replied_to=answers_prose)
        return False

    def _restart_counts(self, state: State, words: str, stopped: Stopped | None) -> None:
        opened, ongoing = state.open, state.ongoing
        if opened or state.past:
            self.forget(state)
            state.stopped = stopped
        state.stop_was_last = False
        state.tries_asked, state.repeats_asked, state.things_asked = prose.numbers_asked(words)
        # Two bots that thank each other both look like people, so keep that count.
        if opened and state.polite_turns > 1:
            state.open = Open(replace(opened.turn, courtesies=state.polite_turns), replied_to=True)
            state.ongoing = ongoing


def _holds_stop(text: str) -> bool:
    return STOP_MARKER in text[:_STOP_SEARCH_LIMIT] or STOP_MARKER in text[-_STOP_SEARCH_LIMIT:]


def _with_new_words(turn: Turn, text: str, state: State) -> Turn:
    """Counts a prose reply's new words, and says whether it only restates earlier ones.

    An agent that has stopped acting may vary a few words, unless it may be counting or filling in a
    template. In a chat, words are the work, so one new word counts, and so does any number.
    """
    _, new = count_words(state, text)
    if len(text) < prose.SHORT and not any(map(str.isdigit, text)):
        restates = new < _FEW_WORDS if state.calls else not (new or turn.terse)
    else:
        restates = state.calls > 0 and len(text) <= prose.READ and not (new or turn.terse)
    return replace(turn, new_words=new, restates=restates)


def _turns_to_keep(settings: Settings) -> tuple[int, int]:
    """How many turns a state must keep, and how many of those need their words and vectors."""
    memory = [2 * (settings.patience.waiting.stop_at or 0)]
    memory += [getattr(rule, "window", getattr(rule, "most", 0) + 1) for rule in settings.rules]
    detail = []
    for detectors in settings.variants():
        for name, builtin in DETECTORS.items():
            needed = builtin.turns_needed(getattr(detectors, name), settings)
            memory.append(needed)
            if builtin.needs_details:
                detail.append(needed)
    return min(max(memory), MOST_TURNS), max(detail)
