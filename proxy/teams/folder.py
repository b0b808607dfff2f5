"""The files of a config folder, and noticing that one was saved.

It polls, because file events get lost on network mounts, in containers and behind a symlink that
is swapped, as Kubernetes does.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from proxy.errors import SetupError
from proxy.teams.documents import SUFFIXES, BadDocument, Document, read_regular_file
from proxy.teams.team import DEFAULT

TOP_LEVEL = ("default", "strict", "operator", "keys")
TEAMS = "teams"

POLL_SECONDS = 0.2
SETTLE_SECONDS = 0.5
# A file that only lost its end may be half saved, so it waits longer.
SETTLE_SECONDS_IF_SHORTER = 1.1

_Stamp = tuple[tuple[str, int, int, int, int], ...]


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes = b""
    problem: str | None = None  # why the content must not be used

    def document(self) -> Document:
        if self.problem:
            raise BadDocument([self.problem])
        return Document(str(self.path), self.content)


class Folder:
    """The current files of a config folder.

    `files` has the keys `default`, `strict`, `operator`, `keys` and `teams/NAME`.
    """

    def __init__(self, path: Path, earlier: Mapping[str, File] | None = None) -> None:
        self.path = path
        self.problem: str | None = None
        try:
            self._stamps = self._scan()
        except OSError as error:
            raise SetupError(self._unreadable(error)) from None
        self._changing: dict[str, tuple[_Stamp, float]] = {}
        self.files = {
            name: _unless_cut_short(_read(stamp), (earlier or {}).get(name))
            for name, stamp in self._stamps.items()
        }

    def refresh(self) -> bool:
        """Reads each changed file once it has stopped changing.

        Returns whether anything changed.
        """
        before = dict(self.files), self.problem
        try:
            stamps, self.problem = self._scan(), None
        except OSError as error:
            stamps, self.problem = self._stamps, self._unreadable(error)
        now, earlier = time.monotonic(), self._changing
        self._changing = {}
        for name in stamps.keys() | self._stamps.keys():
            stamp = stamps.get(name, ())
            if stamp != self._stamps.get(name):
                seen, since = earlier.get(name, (None, now))
                self._changing[name] = stamp, since if seen == stamp else now
        for name, (stamp, since) in self._changing.items():
            if now - since >= SETTLE_SECONDS:
                self._reread(name, stamp, now - since)
        return (self.files, self.problem) != before

    def _reread(self, name: str, stamp: _Stamp, still_for: float) -> None:
        if not stamp:
            del self._stamps[name], self.files[name]
            return
        file = _read(stamp)
        if stamp != _stamp([path for path, *_ in stamp]):
            return  # the file changed during the read, so a later poll reads it again
        old = self.files.get(name)
        shorter = old and old.content != file.content and old.content.startswith(file.content)
        if not shorter or still_for >= SETTLE_SECONDS_IF_SHORTER:
            self._stamps[name], self.files[name] = stamp, _unless_cut_short(file, old)

    def _scan(self) -> dict[str, _Stamp]:
        paths: dict[str, list[str]] = {}
        for stem, path in yaml_files(self.path):
            if stem in TOP_LEVEL:
                paths.setdefault(stem, []).append(path)
        if os.path.lexists(self.path / TEAMS):
            for stem, path in yaml_files(self.path / TEAMS):
                # A broken link or a folder counts as no file, so its team is refused. The default
                # team would be open without a file, so its entry is kept, to be reported as broken.
                if stem == DEFAULT or os.path.isfile(path):  # noqa: PTH113
                    paths.setdefault(f"{TEAMS}/{stem}", []).append(path)
        return {name: stamp for name in sorted(paths) if (stamp := _stamp(paths[name]))}

    def _unreadable(self, error: OSError) -> str:
        advice = "; `loopfuse init` makes one" if isinstance(error, FileNotFoundError) else ""
        return f"{error.filename}: can't be read as a config folder: {error.strerror}{advice}"


def yaml_files(folder: Path) -> list[tuple[str, str]]:
    """Lists the stem and path of each YAML file, except editors' and Kubernetes' hidden files."""
    with os.scandir(folder) as entries:
        return sorted(
            (entry.name.rpartition(".")[0], entry.path)
            for entry in entries
            if entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith((".", "~", "#"))
        )


def _stamp(paths: list[str]) -> _Stamp:
    """Returns the inode, size and times of each path, which change when the file is saved.

    For a broken link they are the link's own, so it is reported and not taken for a removed file.
    """
    stamp = []
    for path in paths:
        with suppress(OSError):
            found = os.stat(path, follow_symlinks=os.path.exists(path))  # noqa: PTH110, PTH116
            stamp.append((path, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return tuple(stamp)


def _read(stamp: _Stamp) -> File:
    path, *twins = (Path(path) for path, *_ in stamp)
    if twins:
        return File(path, problem=f"{path}: {twins[0].name} exists too; keep one of them")
    try:
        return File(path, read_regular_file(path))
    except BadDocument as error:
        return File(path, problem=str(error))


def _unless_cut_short(file: File, old: File | None) -> File:
    if old and file.problem:
        # The last content is kept, to compare the next save with.
        return File(file.path, old.content, file.problem)
    if old and _cut_short(old.content, file.content):
        advice = "save it again, ending with a new line; write {} for no settings"
        return File(file.path, old.content, f"{file.path}: is empty or cut short; {advice}")
    return file


def _cut_short(old: bytes, new: bytes) -> bool:
    """Says whether `new` looks like an unfinished save of `old`.

    It does if it is blank, or is `old` cut off before its first setting or inside a line.
    """
    if not _has_settings(old):
        return False
    if not _has_settings(new):
        return old.startswith(new) or not new.strip()
    rest = old.removeprefix(new)
    between_lines = new.endswith(b"\n") or rest.startswith((b"\r", b"\n"))
    return rest not in (old, b"") and old.endswith(b"\n") and not between_lines


def _has_settings(content: bytes) -> bool:
    return any(line.strip()[:1] not in (b"", b"#") for line in content.splitlines())
