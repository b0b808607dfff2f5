"""The phrases with which tools report that they failed, are busy, found nothing or are done.

They come from shells, test runners, HTTP APIs and agent harnesses. Repeats are found by hash, so a
missing phrase mostly makes a nudge or a stop come earlier or later.
"""

from collections.abc import Callable

from detectors.primitives.patterns import compiled, predicate


def _any_of(*patterns: str, flags: str = "i") -> Callable[[bytes], object]:
    return predicate(f"(?{flags})" + "|".join(patterns))


_QUOTE = r"""\\?["']"""

# Placeholders that a client puts where it has dropped a result.
ELIDED = _any_of(
    r"^\W*(\w+:?\W+){0,4}(results?|outputs?|content|observation)\W+(\w+ ){0,2}"
    r"(elided|omitted|pruned|compacted|evicted|cleared|removed|truncated|dropped|hidden|trimmed)\b",
    r"^\W*[\[<(][^\n]*\b(elided|omitted|pruned|compacted|evicted)\b[^\n]*[\]>)]\W*$",
    r"^\W*[\[<(][\w ]*\b(cleared|removed|truncated|redacted|dropped|masked|hidden)[\]>)]\W*$",
)

# Text that a harness adds around every result, such as the exit code.
WRAPPING = compiled(
    # A quote or a brace shows a JSON list, which is the result itself.
    r'(?im)^\[[^\n\]{"]*\b(exit|directory|interpreter|result)\b[^\n]*\]:?$'
    r"|<(returncode|exit_?code)>-?\d+|</?\w+>"
    r"|^[\w ]{0,20}(observation|output|result)[^\n:]{0,40}:"
    r"|\b(exit|return).?code\W{1,4}\d+"
)

# The next four patterns are strict, so that a file or page that only mentions errors doesn't match.
OPENS_WITH_FAILURE = _any_of(
    r"^([^\n]*[:>\])]\s*){0,2}\W*(\w*error|\w*exception|fatal|failed|failure|traceback"
    r"|an error occurred|fehler|erreur|erro|errore|fout)([: \n\]!>-]|$)",
    r"^[^\n:]{0,12}(错误|錯誤|失败|エラー|失敗|오류|실패|Ошибка)",
)
FAILURE_FIELD = _any_of(
    rf"\berror{_QUOTE}: ?({_QUOTE}|\{{{_QUOTE})\w",
    rf"\bis_?error{_QUOTE}: ?true",
    rf"\b(ok|success){_QUOTE}: ?false",
    rf"(status|code){_QUOTE}: ?({_QUOTE})?([45]\d\d\b|error|fail)",
)
BAD_EXIT = _any_of(
    r"\b(exit(ed)?|return)[ _]?(with )?(exit )?(code|status)\W{1,4}[1-9]\d{0,2}\b",
    r"[\[(]exit(ed)?\W{1,2}[1-9]\d{0,2}[\])]",
)
ENDS_IN_FAILURE = _any_of(
    r"^(E +)?[\w.]*(Error|Exception)(: |$)",
    r"^(FAILED|FAIL|ERROR|error|fatal|npm ERR!)[ :\[]",
    r"\b[1-9]\d* (failed|failing|errors?)\b",
    r"^Traceback \(",
    r": (fatal )?error[: ]",
    flags="m",
)
# These words also occur in ordinary text, so they count as a failure only in a short result.
SOUNDS_LIKE_FAILURE = _any_of(
    r"\b(cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused|invalid"
    r"|timed out|not allowed|forbidden|unauthori[sz]ed|unavailable|does not exist|is locked"
    r"|unknown (tool|command|function)|not a valid|too many requests|rate.limit)",
    r"(^|[a-z] )failed\b($|[^\\\x22':=]|: \D)",
)
CANT_PARSE = _any_of(r"\bpars(e|ed|ing)\b|\b(malformed|unterminated|(in|not )valid json)")
FAILURES_COUNTED = compiled(
    r"(?i)\b[1-9]\d{0,5} (failed|failing|failures?|errors?|problems?)\b|(failures|errors)=\d{1,6}"
)
POSITION = compiled(r"(?i)\b(line|char|character|column|col|position|pos|offset|byte)s?\W{1,3}\d+")

PASSES = _any_of(
    r"\b(tests?|checks?|specs?|\d+) (have |has )?(passed|passing)",
    r"^\W*(ok|pass|passed|success|built in)\b",
    r"\b(build|compiled|finished|completed|linted) (succe|with(out| no) (error|warning))",
    r"\b(no|0) (issues|errors|problems|failures)\b",
    r"test result: ok",
    flags="im",
)

_BUSY = "running|in.?progress|processing|starting|building|provisioning|deploying|executing"
SAYS_TO_WAIT = _any_of(
    r"\bstill (\w+ing|queued|alive|active)",
    rf"\b(status|state|phase|process|job|task|command)\W{{1,6}}(is )?({_BUSY})\b",
    r"\b(try again|retry|check (back|again)|poll again)\W+(later|after|in \d|in a |shortly|soon)",
    r"retry.?after|\bplease wait|\bno new (output|messages|events|data)",
    r"läuft noch|wird (noch )?(verarbeitet|ausgeführt)|später|en cours|plus tard",
    r"en curso|procesando|más tarde|em andamento|позже",
    r"处理中|运行中|进行中|后重试|稍后|処理中|実行中|しばらく|진행 중",
)
# "Pending" may be the state of an order, so these are trusted only in a short result.
SOUNDS_PENDING = _any_of(
    rf"(\b|_)({_BUSY}|pending|queued|waiting|creating)( ?[^ \w`]| ?$|  | \d| for | on )",
    r"throttl(ed|ing)|slow down",
    r"\b(not|hasn.t) (yet )?(ready|finished|complete|done|exited)|\byet\W*$|\w{3}ing(\.\.\.|…)\s*$",
    r"\b(done|finished|ready|completed?)\W{1,4}false",
    # After one batch of rows is processed, the same call processes the next batch.
    r"\b[1-9]\d+ \w+ (affected|deleted|processed)",
    r"\b(deleted?|removed|purged|processed|migrated|archived) [1-9]\d+",
)

NOTHING = _any_of(
    r"\bnot found|\bnothing\b|\b404\b|does not exist|could not find|\bno \w+ found",
    r"\b(no (\w+ )?|0 |zero )(results?|match|records?|rows|items|output|such|data|hits)",
    r"^\W*(\w+\W+){0,2}(slot|seat|room|name|date|item)s?( is)? (unavailable|not available|taken)",
    r"\b(sold out|fully booked|already taken)",
    r"not produce any output|^\W*\w+\W+\[\]",
    r"^[[:punct:]\s]*(null|none)?[[:punct:]\s]*$",
)

# A hash or address at the start of a line, as in a debugger or a commit log, is content, not noise.
BARE_HASH = _any_of(r"^(0x[0-9a-f]{6,}|[0-9a-f]{8,9}|[0-9a-f]{11,40})( |$)", flags="m")
# "40s of 500s" is a position in a recording, and so is content, unless `TIME_SPENT` matches too.
PLAYBACK_POSITION = _any_of(r"(\d ?s|\d:\d\d)(\.\d+)? ?(of|/) ?\d+(\.\d+)?( ?s\b|:\d\d)")
TIME_SPENT = _any_of(r"elapsed|wait|time.?out|timed|limit|budget")

DONE = _any_of(
    r"\b(ok|okay|done|success|successful|successfully|succeeded|applied|saved|created|updated"
    r"|deleted|removed|added|sent|delivered|posted|written|wrote|moved|copied|closed|noted|recorded"
    r"|stored|queued|accepted|submitted|completed?|marked|clicked|typed|pressed|played|scrolled)\b",
    r"^\W*(\w+\W+)?(true|\w{3,}ed)\W*$",
)

# What a harness that asks for approval answers when the person says no. It changes no verdict.
_PERSON = r"(user|human|operator|reviewer)"
_SAYS_NO = r"(reject|den(y|ie)|declin|refus|cancel|abort|interrupt|(not|n't) (approv|want|allow))"
REFUSED = _any_of(
    rf"\b{_PERSON} (\w+ ?){{0,2}}{_SAYS_NO}",
    rf"{_SAYS_NO}\w* by (\w+ )?{_PERSON}",
    rf"\btool (call|use|execution) (\w+ ){{0,2}}{_SAYS_NO}",
)
