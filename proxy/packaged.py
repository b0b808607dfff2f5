"""The folders that ship with Loopfuse: inside `proxy` in a wheel, beside it in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent

CONFIG = _ROOT / "config"
MIGRATIONS = _ROOT / "migrations"
