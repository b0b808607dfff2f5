"""Builds the teams from a config folder's files. A broken file keeps its last good version."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from detectors.policy.settings import merge
from proxy.logs import printable
from proxy.packaged import CONFIG
from proxy.store.records import Mode
from proxy.teams.compiling import Compiled, Compiler, refuse_require_key
from proxy.teams.documents import BadDocument, Data, Document, read_document
from proxy.teams.folder import TEAMS, File
from proxy.teams.keys import KeyFile
from proxy.teams.locks import Locks, why_unlockable
from proxy.teams.operator import Operator
from proxy.teams.policy import overlay
from proxy.teams.team import DEFAULT, NAME, CompiledPolicies, Team

Value = TypeVar("Value")

_NO_FILE = File(Path("default.yaml"))


@dataclass(frozen=True)
class Config:
    """The whole configuration that is in force. A reload replaces it in one step."""

    operator: Operator
    teams: dict[str, Team]
    # Each key's hash to its team's name, or to None if it is revoked.
    key_owners: dict[str, str | None]
    errors: list[str]
    warnings: list[str]
    # Whether `operator.yaml` says `require_key`, so that an open team is open on purpose.
    access_stated: bool


@dataclass
class LastGood:
    """The last valid version of each file, for a worker that starts while a file is broken."""

    files: dict[str, File]


@dataclass(frozen=True)
class _Attempt:
    file: File
    compiled: Compiled | None  # the last good policy if the file has errors
    errors: tuple[str, ...] = ()


class Loader:
    def __init__(self, mode: Mode | None) -> None:
        self._packaged_operator = read_document(CONFIG / "operator.yaml").data
        self._packaged_strict = read_document(CONFIG / "strict.yaml").data
        default = read_document(CONFIG / "default.yaml").data
        operator = Operator.model_validate(self._packaged_operator)
        self._packaged = Compiler(
            default, overlay(default, self._packaged_strict), operator, None, mode
        )
        self._compiler = self._packaged
        self._operator = operator
        self._access_stated = False
        self._keys = KeyFile(keys=())
        self._strict: Data = {}
        self._access_files: dict[str, Path] = {}  # files whose removal must not take effect
        self._keyed: set[str] = set()  # teams that need a key, even if their keys are lost
        self._attempts: dict[str, _Attempt] = {}
        self._errors: list[str] = []
        self.last_good = LastGood({})

    def load(self, files: Mapping[str, File]) -> Config:
        self._errors = []
        self._operator = self._read_access_file(
            files, "operator", self._read_operator, self._operator
        )
        self._keys = self._read_access_file(
            files, "keys", lambda it: it.validate(KeyFile), self._keys
        )
        default = self._load_presets(files)
        named = {n.removeprefix(f"{TEAMS}/"): f for n, f in files.items() if "/" in n}
        teams = {DEFAULT: self._team(DEFAULT, None, default)}
        for name, file in sorted(named.items()):
            if not NAME.fullmatch(name):
                rule = "up to 64 ASCII letters, digits, '.', '-' and '_', a letter or digit first"
                self._errors.append(printable(f"{file.path}: a team's name is {rule}"))
                continue
            attempt = self._attempt(f"{TEAMS}/{name}", file, self._compiler)
            if attempt.compiled:
                teams[name] = self._team(name, file.path, attempt.compiled, attempt.errors)
        self._attempts = {n: a for n, a in self._attempts.items() if n in files or n == DEFAULT}
        self._remember(files)
        owners = {key.sha256: None if key.revoked else key.team for key in self._keys.keys}
        return Config(
            self._operator, teams, owners, self._errors, self._warnings(), self._access_stated
        )

    def compile_policies(self, document: Document) -> CompiledPolicies:
        return self._compiler.compile(document).policies

    def _remember(self, files: Mapping[str, File]) -> None:
        held = {*files, *self._access_files, *(n for n, a in self._attempts.items() if a.errors)}
        kept = {name: file for name, file in self.last_good.files.items() if name in held}
        self.last_good.files = kept | {
            name: file
            for name, file in files.items()
            if not any(error.startswith(f"{file.path}:") for error in self._errors)
        }

    def _read_access_file(
        self, files: Mapping[str, File], name: str, read: Callable[[Document], Value], last: Value
    ) -> Value:
        """Reads `operator.yaml` or `keys.yaml`, and returns `last` if it is broken or gone.

        These files control access, so losing one must not let everybody in.
        """
        if name in files:
            self._access_files[name] = files[name].path
            return self._or_last(partial(_read, files[name], read), last)
        if name in self._access_files:
            self._errors.append(f"{self._access_files[name]}: is gone, and holds until a restart")
        return last

    def _or_last(self, read: Callable[[], Value], last: Value) -> Value:
        try:
            return read()
        except BadDocument as error:
            self._errors += error.problems
            return last

    def _read_operator(self, document: Document) -> Operator:
        document.refuse_if_blank("write `require_key: false` to let in requests without a key")
        operator = document.validate(Operator, partial(merge, self._packaged_operator))
        if problems := [
            document.problem(("locked", index), problem)
            for index, lock in enumerate(operator.locked)
            if (problem := why_unlockable(lock))
        ]:
            raise BadDocument(problems)
        if self._operator.require_key and "require_key" not in document.data:
            problem = "require_key is gone; to stop requiring keys, write `require_key: false`"
            raise BadDocument([document.problem((), problem)])
        if self._operator.locked and "locked" not in document.data:
            problem = "locked is gone; to lift every lock, write `locked: []`"
            raise BadDocument([document.problem((), problem)])
        self._access_stated = "require_key" in document.data
        return operator

    def _load_presets(self, files: Mapping[str, File]) -> Compiled:
        """Loads `default.yaml` and `strict.yaml` into the compiler. Returns the default policy."""
        packaged = replace(self._packaged, operator=self._operator)
        if self._operator != self._compiler.operator:
            self._mark_for_recompiling()
        attempt = self._attempt(DEFAULT, self._default_file(files, packaged), packaged)
        default = attempt.compiled or packaged.compile(_NO_FILE.document())
        locks = Locks(self._operator.locked, default.policy)
        base = locks.imposed_on(default.data)
        compiler = replace(packaged, default=base, strict=base, locks=locks)
        strict = locks.imposed_on(overlay(base, self._packaged_strict))
        if file := files.get("strict"):
            read = partial(_strict_overrides, replace(compiler, strict=strict))
            self._strict = self._or_last(partial(_read, file, read), self._strict)
        else:
            self._strict = {}
        below = base if self._strict.get("extends") == "default" else strict
        compiler = replace(compiler, strict=locks.imposed_on(overlay(below, self._strict)))
        if repr((base, compiler.strict)) != repr((self._compiler.default, self._compiler.strict)):
            # Compared by repr, since the order of patterns matters.
            self._mark_for_recompiling(but=DEFAULT)
        self._compiler = compiler
        return default

    def _default_file(self, files: Mapping[str, File], packaged: Compiler) -> File:
        """`default.yaml` holds the values of locked settings, so losing it must not change them."""
        file, locked = files.get(DEFAULT), self._operator.locked
        last, kept = self._attempts.get(DEFAULT), self.last_good.files.get(DEFAULT)
        if not file and kept and last and last.compiled:
            without = packaged.compile(_NO_FILE.document()).policy
            if Locks(locked, last.compiled.policy).broken_by(without):
                problem = (
                    f"{kept.path}: is gone, and holds until a restart, as it has locked values"
                )
                return replace(kept, problem=problem)
        return file or _NO_FILE

    def _mark_for_recompiling(self, but: str | None = None) -> None:
        """Makes the next load compile every file again, while keeping its last good policy."""
        for name, attempt in self._attempts.items():
            if name != but:
                self._attempts[name] = replace(attempt, file=File(Path()))

    def _attempt(self, name: str, file: File, compiler: Compiler) -> _Attempt:
        attempt = self._attempts.get(name)
        if attempt is None or attempt.file != file:
            last = attempt.compiled if attempt else None
            try:
                attempt = _Attempt(file, compiler.compile(file.document()))
            # Even a bug in Loopfuse must not stop the other files from loading.
            except Exception as error:
                kept = compiler.restore(name, last) if last else None
                attempt = _Attempt(file, kept, _problems(file, error))
            self._attempts[name] = attempt
        self._errors += attempt.errors
        return attempt

    def _team(
        self, name: str, path: Path | None, compiled: Compiled, errors: tuple[str, ...] = ()
    ) -> Team:
        keys = [key for key in self._keys.keys if key.team == name]
        stated = compiled.policy.require_key
        if keys or stated:
            self._keyed.add(name)
        elif stated is False:  # only an explicit `false` opens a team; a missing line never does
            self._keyed.discard(name)
        live = frozenset(key.sha256 for key in keys if not key.revoked)
        needs_key = name in self._keyed or self._operator.require_key
        overridden_mode = compiled.policy.mode if self._packaged.mode else None
        names = {key.sha256: key.name or key.id for key in keys}
        return Team(name, compiled.policies, path, needs_key, live, errors, overridden_mode, names)

    def _warnings(self) -> list[str]:
        warnings = []
        for index, hook in enumerate(self._operator.webhooks):
            try:
                hook.secret()
            except ValueError as error:
                warnings.append(
                    f"{self._access_files['operator']}: webhooks[{index}] is off: {error}"
                )
        return warnings


def _read(file: File, read: Callable[[Document], Value]) -> Value:
    return read(file.document())


def _problems(file: File, error: Exception) -> tuple[str, ...]:
    if isinstance(error, BadDocument):
        return tuple(error.problems)
    return (printable(f"{file.path}: met a fault in Loopfuse: {error!r}"),)


def _strict_overrides(compiler: Compiler, document: Document) -> Data:
    """Checks `strict.yaml`, which extends the packaged one unless it says otherwise."""
    refuse_require_key(document)
    document.data.setdefault("extends", "strict")
    compiler.compile(document)
    return document.data
