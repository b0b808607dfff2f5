"""From a result to the second half of its step: what it says, and whether any of it is new."""

import re

from msgspec.structs import replace

from detectors import novelty
from detectors.hashing import digest, meaningful, members, mixed, sketch, utf8, with_media, words_of
from detectors.masks import Masker, blanked, clock_in
from detectors.messages import Message
from detectors.patterns import compiled
from detectors.turns import Step

_READ = 8000  # bytes at each end of a result that are masked and compared; the rest is only hashed
_SHORT = 400
_MOST_LINES = 400

_ELIDED = compiled(
    r"(?i)^\W*(\w+:\s*)?\W*((old|older|earlier|previous|stale) )?"
    r"((tool|environment|function|command) )?((call )?(results?|outputs?|content|observation)\W+)*"
    r"((was|has been|is|\d+ \w+) )?(elided|omitted|cleared|pruned|compacted|masked|evicted"
    r"|(removed|truncated|dropped|hidden|trimmed) (to save|to fit|to free|for brevity|from (the )?"
    r"(context|history)))\b|^\W*\[(removed|truncated|redacted|dropped|\.\.\.)\]\W*$"
)
# Marks of a failure that a file or page which merely mentions errors doesn't have.
_OPENS_WITH_FAILURE = compiled(
    r"(?i)^([^\n]*[:>\]]\s*){0,2}\W*(\w*error|\w*exception|fatal|failed|failure|traceback"
    r"|an error occurred)([: \n\]!>-]|$)"
)
_FAILURE_FIELD = compiled(
    r"""(?i)\b(error\\?["']: ?\\?["'{][^,}\\]{2}|is_?error\\?["']: ?true"""
    r"""|(ok|success)\\?["']: ?false|(status|code)\\?["']: ?\\?["']?([45]\d\d\b|error|fail))"""
)
_EXIT_CODE = r"(exit(ed)?|return)[ _]?(with )?(exit )?(code|status)\W{1,4}[1-9]\d{0,2}\b"
_EXITS_BADLY = compiled(rf"(?i)\b{_EXIT_CODE}|[\[(]exit(ed)?\W{{1,2}}[1-9]\d{{0,2}}[\])]")
_PASSES = compiled(
    r"(?im)\b(tests?|checks?|specs?|\d+) (have |has )?(passed|passing)|^\W*(ok|pass|passed)\b"
    r"|\b(build|compiled|finished|completed|linted) (succe|with(out| no) (error|warning))"
    r"|\b(no|0) (issues|errors|problems|failures)\b|test result: ok|^\W*success|^\W*built in"
)
_FAILURES = compiled(
    r"(?i)\b[1-9]\d{0,5} (failed|failing|failures?|errors?|problems?)\b|(failures|errors)=\d{1,6}"
)
_ENDS_IN_FAILURE = compiled(
    r"(?m)^(E +)?[\w.]*(Error|Exception)(: |$)|^(FAILED|FAIL|ERROR|error|fatal|npm ERR!)[ :\[]"
    r"|\b[1-9]\d* (failed|failing|errors?)\b|^Traceback \(|: (fatal )?error[: ]"
)
_SOUNDS_LIKE_FAILURE = compiled(
    r"(?i)\b(cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused|invalid"
    r"|timed out|not allowed|forbidden|unauthori[sz]ed|unavailable|does not exist|is locked"
    r"|failed|unknown (tool|command|function)|not a valid|too many requests|rate.limit)"
)
_POSITION = compiled(r"(?i)\b(line|char|character|column|col|position|pos|offset|byte)s?\W{1,3}\d+")
_PENDING = compiled(
    r"(?i)\bstill (running|in progress|processing|pending|working|building|waiting|starting)"
    r"|\b(try again|retry|check (back|again)|poll again)\W+(later|after|in \d|in a |shortly|soon)"
    r"|retry.?after|\bkeep waiting|\bplease wait|\bnot (yet )?(ready|finished|complete|done)\b"
    r"|\b(status|state|phase)\W{1,6}(is )?(running|pending|queued|in.?progress|processing|waiting"
    r"|starting|building|provisioning|creating|deploying)\b|\bno new output"
    r"|^\W*(\w+ ){0,4}(running|pending|queued|in.progress|processing|waiting)\W*$"
    r"|\[(running|pending)\]|\bprocess (is )?running"
)
_NOTHING = compiled(
    r"(?i)\bnot found|\bno (\w+ )?(results?|match|records?|rows|items|output|such|data|hits)"
    r"|\b(0|zero) (results|matches|rows|hits)|\bnothing\b|\b404\b|does not exist|could not find"
    r"|\bno \w+ found|not produce any output|^\W*(null|none)?\W*$|^\W*\w+\W+\[\]\W*$"
)
_DONE = compiled(
    r"(?i)\b(ok|okay|done|success|successful|successfully|succeeded|applied|saved|created"
    r"|updated|deleted|removed|added|sent|delivered|posted|written|wrote|moved|copied|closed|noted"
    r"|recorded|stored|queued|accepted|submitted|completed?|marked|clicked|typed|pressed|played|scrolled)\b"
    r"|^\W*(\w+\W+)?true\W*$"
)
# What a harness wraps around every result.
_WRAPPING = compiled(
    r"(?im)^\[[^\n\]]*\b(exit|directory|interpreter|result)\b[^\n]*\]:?$|</?\w+>(-?\d+</\w+>)?"
    r"|^[\w ]{0,20}(observation|output|result)[^\n:]{0,40}:|\b(exit|return).?code\W{1,4}\d+"
)
_JSON_BREAKS = bytes.maketrans(b"{}[]", b"\n\n\n\n")
_LINE_NUMBER = b"0123456789 \t|:"


def read_result(step: Step, message: Message, masker: Masker, seen: bytes) -> tuple[Step, bytes]:
    """The step with its result, and the table of lines seen with this result's in it."""
    raw, middle = _ends(message.text)
    if is_elided(message):
        return step, seen
    masked = masker.text(raw)
    if len(step.words) >= 8:  # two words: a call that says less, like "next", isn't a duplicate
        masked = masker.receipt(masked)
    text = mixed(digest(b" ".join(masked.split())), middle)
    content = blanked(_WRAPPING, masked).strip(b"~ \t\r\n") if len(masked) < 2 * _SHORT else masked
    short = len(content) < _SHORT and not message.media
    ending = raw[-800:].partition(b"\n")[2] if len(raw) > 800 else raw
    failed = message.failed or _failed(raw[:300], ending, content if short else b"")
    pieces = _pieces(content)
    seen, new_lines = novelty.noted(seen, pieces)
    blank = short and bool(_NOTHING.search(content)) and not (failed and _names(step, content))
    return replace(
        step,
        result=with_media(text, message.media),
        text=text,
        error=mixed(digest(blanked(_POSITION, masked)), middle) if failed else 0,
        blank=blank,
        acknowledges=short
        and not (failed or step.looks)
        and len(pieces) <= 8
        and _says_done(content),
        passes=not failed and not step.edits and bool(_PASSES.search(ending)),
        failures=_failures(ending) if failed else 0,
        waits=step.waits or _pending(raw),
        lines=len(pieces),
        new_lines=new_lines,
        clock=clock_in(raw) if masked != raw else 0,
    ), seen


def _ends(text: str) -> tuple[bytes, int]:
    """Both ends of a long text, cut at line breaks, and a hash of what lies between them."""
    data = utf8(text)
    if len(data) <= 2 * _READ:
        return data, 0
    head = data.rfind(b"\n", _READ // 2, _READ) + 1 or _READ
    tail = data.find(b"\n", len(data) - _READ, len(data) - _READ // 2) + 1 or len(data) - _READ
    return data[:head] + data[tail:], digest(memoryview(data)[head:tail])


def _failed(opening: bytes, ending: bytes, short_content: bytes) -> bool:
    return bool(
        _OPENS_WITH_FAILURE.search(opening[:120])
        or (b"{" in opening[:40] and _FAILURE_FIELD.search(opening))
        or _EXITS_BADLY.search(opening + b"\n" + ending[-300:])
        or _ENDS_IN_FAILURE.search(ending)
        or (short_content and _SOUNDS_LIKE_FAILURE.search(short_content))
    )


def _says_done(content: bytes) -> bool:
    """Also of a result that is empty, or only an id."""
    return not content or bool(_DONE.search(content)) or (len(content) < 24 and b"~" in content)


def _failures(ending: bytes) -> int:
    return sum(int(re.sub(rb"\D", b"", match.group())) for match in _FAILURES.finditer(ending))


def _pending(raw: bytes) -> bool:
    return bool(_PENDING.search(raw if len(raw) <= 2 * _SHORT else raw[:200] + raw[-_SHORT:]))


def _names(step: Step, content: bytes) -> bool:
    """Whether a result names something from its call, as "no such file: a.csv" does."""
    words = meaningful(words_of(content.decode(errors="ignore")))
    return not members(sketch(words, len(words))).isdisjoint(members(step.words))


def _pieces(content: bytes) -> set[bytes]:
    """Lines, without the numbers that an editor puts before them; of JSON, fields."""
    content = content.replace(b"\\n", b"\n")
    if content.startswith((b"{", b"[{")):
        content = content.translate(_JSON_BREAKS).replace(b', "', b'\n"').replace(b',"', b'\n"')
    lines = content.splitlines()
    if len(lines) > _MOST_LINES:
        lines = lines[: _MOST_LINES // 2] + lines[-_MOST_LINES // 2 :]
    if len(lines) < 8:  # in a short result, a leading number may be the news
        return {line.strip() for line in lines} - {b""}
    return {line.lstrip(_LINE_NUMBER) or line.strip(b" \t") for line in lines} - {b""}


def is_elided(message: Message) -> bool:
    """A placeholder that a client put where a result once was."""
    return len(message.text) < _SHORT and not message.media and bool(_ELIDED.search(message.text))
