"""Adds a result to its `Step`: its hashes, what kind of result it is, and how much is new."""

import re
from array import array
from itertools import filterfalse, repeat

from msgspec.structs import replace

from detectors.features import result_phrases
from detectors.features.masks import MASKED, PROGRESS, Masker, clock_in, duration_in, mask_matches
from detectors.messages import Message
from detectors.primitives import novelty
from detectors.primitives.hashing import (
    combined_hash,
    digest,
    meaningful,
    members,
    sketch,
    utf8,
    with_media,
    word_hash,
    words_of,
)
from detectors.turns import Step

_READ = 8000  # This many bytes at each end of a result are masked. The rest is only hashed.
_END_LINES = 100
_SHORT = 400
_MOST_LINES = 400
_MOST_NOTES = 4
_PAGE = 24  # In a result of this many lines, new numbers may be new content.
_MOST_HANDLES = 32
_MOST_WORDS_OF_POLL = 15
_LONGEST_STATUS = 1000
_FEWEST_WORDS_OF_CAUSE = 3
_LIST_OF_IDS = re.compile(rb'\["~", ?"~"|~\n~\n~|(\{"\w+": ?"~"\}, ?){2}')
_JSON_BREAKS = bytes.maketrans(b"{}[]", b"\n\n\n\n")
_NUMBER = re.compile(rb"[0-9][0-9]{0,11}")  # In this form, `re` skips fast to a digit.
_SENTENCE = re.compile(rb"[^\s\d{}]+( [^\s\d{}]+){4,}")
_LAST_TAG = re.compile(r"</([a-z]+[-_][\w-]+)>\s*\Z")
_BRACKETED_NOTE = re.compile(rb"[A-Za-z\x80-\xff][^\n%]{,200}")
_HANDLE = re.compile(rb"[a-z]+\d\w*|\d+[a-z]\w{3,}|\d{3,}")
_SHORT_ID = re.compile(rb"\b(?=[a-z]*[0-9])[a-z0-9]{5,}\b")
_BACKSLASH = ord("\\")
_DIGITS = b"0123456789"
_LINE_NUMBER = _DIGITS + b" \t|:"


def is_elided(message: Message) -> bool:
    """Whether a client has put a placeholder where a result was."""
    if len(message.text) >= _SHORT or message.media or message.failed:
        return False
    text = utf8(message.text)
    return bool(result_phrases.ELIDED(text)) and not _failed(text, text, b"")


def read_result(step: Step, message: Message, masker: Masker, seen: bytes) -> tuple[Step, bytes]:
    """Returns the step with its result filled in, and the `seen` table with the result's lines."""
    if is_elided(message):
        return replace(step, elided=True), seen
    raw, middle = _ends(_without_note(message) if masker.masks_harness else message.text)
    masked = _masked(raw, step, masker)
    content = (
        mask_matches(result_phrases.WRAPPING, masked, mark=b"")
        if len(masked) < 2 * _SHORT
        else masked
    )
    content = content.strip()
    short = len(content) < _SHORT and not message.media
    ending = raw[-800:].partition(b"\n")[2] or raw[-800:] if len(raw) > 800 else raw
    failed = message.failed or _failed(raw[:300], ending, content if short else b"")
    if step.garbled and result_phrases.CANT_PARSE(raw[:300]):
        # Parse errors quote different parts of the call, so treat them all as one error.
        failed, masked, middle = True, b"unparsed", 0
    if failed or message.role == "user":
        masked = masker.counters(masked)
    text = digest(masked.strip().translate(None, b" \t\r")) ^ middle
    lines = _lines(content)
    seen, new_lines = novelty.add_items(seen, lines)
    quotes_call = failed and short and _mentions_call(step, content)
    blank = short and not quotes_call and bool(result_phrases.NOTHING(content))
    acknowledges = short and len(lines) <= 8 and not (failed or step.looks) and _says_done(content)
    unhelpful = failed or (blank and not acknowledges)
    hinted = step.waits or (not step.edits and _says_to_wait(raw, content if short else b""))
    blocked = step.may_block and short and not (failed or (acknowledges and not blank))
    # An error is waited out only if real time passes, whatever it says.
    timed_wait = blocked or (step.waits and step.seconds > 0)
    waits = timed_wait or (not failed and (hinted or (step.takes_next and acknowledges)))
    if step.aside and (acknowledges or (len(lines) <= 2 and short and not failed)):
        # So short a result is no evidence that the arguments which look like commentary are.
        text = combined_hash(text, step.aside)
    digitless = digest(masked.translate(None, _DIGITS)) if unhelpful or len(lines) < _PAGE else 0
    echoes = False
    if len(lines) == 1 and short and _SENTENCE.fullmatch(min(lines)):
        seen, new_words = novelty.add_items(seen, _words(content))
        echoes = not new_words
    progress = not digitless or message.media or PROGRESS(masked[:_SHORT])
    shape = digitless
    if short and not progress:
        shape = digest(_SHORT_ID.sub(b"", masked).translate(None, _DIGITS))
    may_have_note = masker.masks_harness and not message.media
    timed = short and masked != raw
    gauge = _sum_of_numbers(masked) if failed else duration_in(raw) if timed else 0
    return replace(
        step,
        result=with_media(text, message.media),
        text=text,
        error=digest(mask_matches(result_phrases.POSITION, masked)) ^ middle if failed else 0,
        setback=digitless if unhelpful else 0,
        cause=_cause(step, content) if failed and short else 0,
        blank=blank,
        acknowledges=acknowledges,
        passes=not (failed or step.edits) and bool(result_phrases.PASSES(ending)),
        failures=_failures(ending) if failed else 0,
        waits=waits,
        seconds=step.seconds if timed_wait else 0,
        may_clear=failed and hinted,
        shape=0 if progress else shape ^ middle ^ step.aside,
        echoes=echoes,
        uncounted=_uncounted(masked, failed, middle) if may_have_note else 0,
        quotes_call=quotes_call,
        refused=failed and bool(result_phrases.REFUSED(raw[:_SHORT])),
        to_go=_to_go(content) if short and not progress else 0,
        lines=len(lines),
        new_lines=new_lines,
        gauge=gauge,
        # A time in a user message comes from the harness, and shows only that the model is slow.
        clock=clock_in(raw) if masked != raw and message.role == "tool" else 0,
    ), seen


def with_handles(step: Step, text: str, handles: bytes) -> tuple[Step, bytes]:
    """Marks a step that asks about a handle as a wait, and adds the handles that a step returns.

    A handle is a new id in the short result of an action, such as that of a job that it started.
    """
    if step.edits or len(text) > _LONGEST_STATUS:
        return step, handles
    words = members(step.words)
    uses_handle = not words.isdisjoint(memoryview(handles).cast("I"))
    if step.error:
        return replace(step, uses_handle=uses_handle), handles
    # A call that is confirmed may act on the handle. It is a poll only if it sends nothing else,
    # and the result says more than "ok".
    asks = (len(words) <= 4 and step.lines > 1) if step.acts else len(words) <= _MOST_WORDS_OF_POLL
    if uses_handle and asks:
        return replace(step, waits=True), handles
    if step.looks or (step.lines > 2 and text[:1] != "{") or not _NUMBER.search(utf8(text)):
        return step, handles
    ids = members(sketch(meaningful(filter(_HANDLE.fullmatch, words_of(text))), 8)) - words
    return step, (handles + array("I", sorted(ids)).tobytes())[-4 * _MOST_HANDLES :]


def _without_note(message: Message) -> str:
    """Removes a tagged block that a harness has put after a result, on lines of its own.

    A block that may be the tool's own content loses only its counters.
    """
    text = message.text
    for _ in range(_MOST_NOTES):
        if not (tag := _LAST_TAG.search(text[-64:])):
            break
        result, _, note = text.rpartition(f"\n<{tag[1]}>")
        named = "reminder" in tag[1] or "environment" in tag[1]
        if not result.strip() or not (named or (result.endswith("\n") and len(note) < _SHORT)):
            break
        if not (named or message.failed or _failed(utf8(result[:300]), b"", b"")):
            return result + re.sub(r"\d", "", note)
        text = result
    return text


def _ends(text: str) -> tuple[bytes, int]:
    """Both ends of a long text, and a hash of what lies between them.

    The ends are cut at a number of lines where possible, so that a longer id or timestamp doesn't
    move the cut.
    """
    data = utf8(text)
    if len(data) <= 2 * _READ:
        return data, 0
    head = _READ - len(data[:_READ].split(b"\n", _END_LINES)[-1]) or _READ
    tail = len(data) - (_READ - len(data[-_READ:].rsplit(b"\n", _END_LINES)[0]) or _READ)
    return data[:head] + data[tail:], digest(memoryview(data)[head:tail])


def _masked(raw: bytes, step: Step, masker: Masker) -> bytes:
    masked = masker.text(raw)
    page_of_ids = 2 * len(masked) < len(raw) and _LIST_OF_IDS.search(masked)
    if page_of_ids or (len(masked) < len(raw) < _SHORT and _is_the_answer(raw)):
        return masker.custom(raw)  # Here the ids or times are the answer itself, not noise.
    # A call with almost no arguments, like `send_next`, acts on a new item each time, so the id in
    # its receipt is kept.
    has_payload = len(step.words) // 4 >= 2 and not step.looks
    return masker.receipt(masked) if has_payload else masked


def _is_the_answer(raw: bytes) -> bool:
    playback = result_phrases.PLAYBACK_POSITION(raw) and not result_phrases.TIME_SPENT(raw)
    return bool(playback or result_phrases.BARE_HASH(raw))


def _failed(opening: bytes, ending: bytes, short_content: bytes) -> bool:
    return bool(
        result_phrases.OPENS_WITH_FAILURE(opening[:120])
        or (b"{" in opening[:60] and result_phrases.FAILURE_FIELD(opening))
        or result_phrases.BAD_EXIT(opening + b"\n" + ending[-300:])
        or result_phrases.ENDS_IN_FAILURE(ending)
        or (short_content and result_phrases.SOUNDS_LIKE_FAILURE(short_content))
    )


def _says_done(content: bytes) -> bool:
    """Whether a result only confirms the call: it says "done", is empty, or is only an id."""
    only_an_id = len(content) < 24 and MASKED in content
    return not content or only_an_id or bool(result_phrases.DONE(content))


def _says_to_wait(raw: bytes, short_content: bytes) -> bool:
    ends = raw if len(raw) <= 2 * _SHORT else raw[:200] + raw[-_SHORT:]
    return bool(
        result_phrases.SAYS_TO_WAIT(ends)
        or (short_content and result_phrases.SOUNDS_PENDING(short_content))
    )


def _failures(ending: bytes) -> int:
    counts = result_phrases.FAILURES_COUNTED.finditer(ending)
    return sum(int(re.sub(rb"\D", b"", count.group())) for count in counts)


def _sum_of_numbers(text: bytes) -> float:
    return float(sum(map(int, _NUMBER.findall(text[:_SHORT] + text[_SHORT:][-_SHORT:]))))


def _to_go(content: bytes) -> int:
    """What a result's largest number leaves after the others: 7 in "3 von 10" and in "noch 7"."""
    numbers = list(map(int, _NUMBER.findall(content)))
    return 2 * max(numbers) - sum(numbers) if 0 < len(numbers) <= 3 else 0


def _uncounted(masked: bytes, failed: bool, middle: int) -> int:
    if not masked.endswith(b"]"):
        return 0
    result, _, note = masked.rpartition(b"\n\n[")
    # After a line or two, the brackets may hold the tool's own progress.
    if result and _BRACKETED_NOTE.fullmatch(note) and (failed or result.count(b"\n") >= 3):
        return digest(result + note.translate(None, _DIGITS)) ^ middle
    return 0


def _cause(step: Step, content: bytes) -> int:
    words = filterfalse(_NUMBER.search, _words(content))
    own = set(map(word_hash, words)) - members(step.words)
    return combined_hash(*sorted(own)) if len(own) >= _FEWEST_WORDS_OF_CAUSE else 0


def _mentions_call(step: Step, content: bytes) -> bool:
    """Whether a result names something from its call, as "no such file: a.csv" does."""
    return not members(step.words).isdisjoint(map(word_hash, _words(content)))


def _words(content: bytes) -> set[bytes]:
    return meaningful(words_of(content.decode(errors="ignore")))


def _lines(content: bytes) -> set[bytes]:
    """A result's distinct lines, without line numbers. Each field of JSON counts as a line."""
    if _BACKSLASH in content:  # Looking for one byte is much faster than replacing two.
        content = content.replace(b"\\n", b"\n")
    if content.startswith((b"{", b"[{", b'["')):
        content = content.translate(_JSON_BREAKS).replace(b', "', b'\n"').replace(b',"', b'\n"')
    lines = content.splitlines()
    if len(lines) > _MOST_LINES:
        lines = lines[: _MOST_LINES // 2] + lines[-_MOST_LINES // 2 :]
    # In a short result, a number at the start of a line may be what changed, so it is kept.
    margin = _LINE_NUMBER if len(lines) >= 8 else b" \t"
    distinct = set(map(bytes.lstrip, lines, repeat(margin)))
    distinct.discard(b"")
    return distinct or set(lines) - {b""}
