"""Opens a file as text, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

import zstandard

_NAME = re.compile(r"[^.].*\.(json|jsonl|ndjson|traj)(\.gz|\.zst)?", re.IGNORECASE)
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_LEGACY = "loopfuse-windows-1252"


class Damaged(Exception):
    """The rest of a file can't be read."""


def transcripts_under(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.rglob("*") if _NAME.fullmatch(path.name) and path.is_file()
    )


@contextmanager
def as_text(source: IO[bytes]) -> Iterator[TextIO]:
    """Goes by the first bytes, never the name, so that a pipe works like a file."""
    try:
        head, stream = _peek(source)
        if head.startswith(_GZIP):
            head, stream = _peek(gzip.GzipFile(fileobj=stream))
        elif head.startswith(_ZSTD):
            reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            head, stream = _peek(reader)
        encoding = json.detect_encoding(head)
        errors = _LEGACY if encoding.startswith("utf-8") else "replace"
        yield io.TextIOWrapper(stream, encoding, errors)
    except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise Damaged(f"the compressed data is damaged or cut short ({error})") from error


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back."""

    def __init__(self, head: bytes, rest: IO[bytes] | io.BufferedIOBase) -> None:
        self._head = head
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head or self._rest.read(len(buffer))
        self._head = b""
        buffer[: len(data)] = data
        return len(data)


def _peek(stream: IO[bytes] | io.BufferedIOBase) -> tuple[bytes, io.BufferedReader]:
    head = stream.read(4)
    return head, io.BufferedReader(_Rewound(head, stream), 1 << 16)


def _read_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """A wrong guess can only misspell a letter: equal bytes stay equal, so no verdict changes."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(_LEGACY, _read_as_windows_1252)
