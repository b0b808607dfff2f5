"""Takes the noise out of a text: ids, clocks, durations and nonces, but never all digits."""

import re
from itertools import islice

from detectors.patterns import Compiled, compiled, reach, users_pattern
from detectors.settings import Masks

_MOST_MATCHES = 400  # of one pattern in one text, which bounds the time that masking takes
_OWN_REACH = 16384
_PIECES = re.compile(rb"(?s).{1,1024}\Z|.{1,1024}\n|.{1,1024}[ ,]|.{1,1024}")

_UUID = r"(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_TIME = r"\d\d?:\d\d:\d\d([.,]\d+)?( ?[AP]M)?(Z| ?[+-]\d\d:?\d\d)?"
_TIMESTAMPS = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]({_TIME}|\d\d:\d\dZ?)",
    rf"\b{_TIME}",
    r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? \d\d:\d\d(:\d\d)?",
    r"\b1[6-9]\d{8}(\d{3}|\.\d+)?\b",  # seconds or milliseconds since 1970
)
_HASHES = (
    r"\b0x[0-9a-fA-F]{6,}",
    r"/tmp/(tmp[\w.-]{6,}|pytest-of-\w+/pytest-\d+)",
)
# These need a letter and a digit, which one RE2 pattern can't ask for.
_TOKENS = r"\b([a-zA-Z]{1,10}[_-])?[0-9a-f]{8,}\b|\b[a-z]{1,10}_[0-9A-Za-z]{16,}\b"
_MIXED = re.compile(rb"\d[a-zA-Z]|[a-zA-Z]\d")
_UNITS = r"ns|us|µs|ms|s|secs?|seconds?|milliseconds?"
_DURATIONS = (
    rf"\b(\d+h ?)?(\d+m(in)? ?)?\d+(\.\d+)? ?({_UNITS})\b",
    r"\b\d+(\.\d+)? ?(m|mins?|minutes?|h|hours?) (ago|elapsed)\b",
)
_RECEIPT = compiled(
    r"(?i)\b(sent|delivered|posted|created|submitted|published|queued|accepted|scheduled|placed"
    r"|booked|filed|opened|recorded|inserted|added|saved|charged)\b"
)
_PROGRESS = compiled(
    r"(?i)\d ?(%|/ ?\d|of \d)|total|remaining|left|so far|progress|position|count|page|cursor"
)
_SERIAL = compiled(
    r"(?i:(\b|_)(id|seq|sequence|serial|receipt|ref|reference|number|no|confirmation|ticket|order)"
    r'\\?"?[:=. ]+\\?"?#?[\w-]*\d[\w-]*)|[a-z]Id\\?": ?\\?"?[\w-]+|#\d+|\b[A-Z]{1,8}-\d+|/\d+\b'
)
_RECEIPT_BYTES = 600
_CLOCK = compiled(r"(\d{4}-\d\d-\d\d[T ]|\b)\d\d?:\d\d(:\d\d)?|\b1[6-9]\d{8}\b")
_DAY = 86400


class Masker:
    def __init__(self, masks: Masks) -> None:
        noise = [_key_and_value(masks.keys)] if masks.keys else []
        noise += [_UUID] * masks.uuids
        noise += _TIMESTAMPS * masks.timestamps + _HASHES * masks.hashes
        noise += _DURATIONS * masks.durations
        self._noise = compiled("|".join(noise)) if noise else None
        self._tokens = compiled(_TOKENS) if masks.hashes else None
        self._own = [users_pattern(pattern) for pattern in masks.patterns]
        self._masks = masks

    def receipt(self, text: bytes) -> bytes:
        is_receipt = self._masks.receipts and len(text) < _RECEIPT_BYTES and _RECEIPT.search(text)
        return blanked(_SERIAL, text) if is_receipt and not _PROGRESS.search(text) else text

    def arguments(self, text: bytes) -> bytes:
        return self.text(text) if self._masks.arguments else self._without_own(text)

    def text(self, text: bytes) -> bytes:
        text = self._without_own(text)
        if self._noise:
            text = blanked(self._noise, text)
        return blanked(self._tokens, text, only=_MIXED) if self._tokens else text

    def _without_own(self, text: bytes) -> bytes:
        for pattern in self._own:
            end = min(reach(pattern) // len(self._own), _OWN_REACH)
            text = _blanked_in_pieces(pattern, text[:end]) + text[end:]
        return text


def blanked(
    pattern: Compiled, text: bytes, only: re.Pattern[bytes] | None = None, most: int = _MOST_MATCHES
) -> bytes:
    kept, end = [], 0
    for match in islice(pattern.finditer(text), most):
        start, stop = match.span()
        if start < stop and (only is None or only.search(text, start, stop)):
            kept.append(text[end:start])
            end = stop
    return b"~".join([*kept, text[end:]]) if kept else text


def _blanked_in_pieces(pattern: Compiled, text: bytes) -> bytes:
    """Each match may cost a search to the end of the text, so the texts are kept short."""
    return b"".join(blanked(pattern, piece, most=64) for piece in _PIECES.findall(text))


def clock_in(text: bytes) -> int:
    """The first time of day that a text shows, in seconds, or 0. Only differences mean much."""
    match = _CLOCK.search(text)
    if match is None:
        return 0
    numbers = [int(number) for number in re.findall(rb"\d+", match.group())]
    if len(numbers) == 1:
        return numbers[0]
    day = numbers[2] if len(numbers) > 3 else 1
    hours, minutes, seconds = [*(numbers[3:] or numbers), 0][:3]
    return day * _DAY + hours * 3600 + minutes * 60 + seconds


def _key_and_value(keys: list[str]) -> str:
    """`request_id` also matches requestId, request-id and "Request ID"."""
    names = "|".join(re.escape(key).replace(r"\*", r"\w*").replace("_", "[_ -]?") for key in keys)
    names = names.replace(r"\w*[_ -]?", r"\w+[_-]")
    return rf"""(?i:\b(x-)?({names}))\\?["']? ?[:=] ?\\?["']?[\w.:+/=-]+"""
