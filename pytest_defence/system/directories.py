"""Locates the directories in which files are kept outside the project."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_NAME = "pytest-defence"


def cache_directory() -> Path:
    """Return the directory for what may be deleted at any time."""
    return _directory("cache", "~/.cache", "~/Library/Caches")


def state_directory() -> Path:
    """Return the directory for what must outlive a crash."""
    return _directory("state", "~/.local/state", "~/Library/Application Support")


def make_private(directory: Path) -> None:
    """Make a directory right in the cache or the state directory, for this user alone."""
    directory.parent.mkdir(0o700, parents=True, exist_ok=True)
    directory.mkdir(0o700, exist_ok=True)
    if directory.stat().st_mode & 0o077:
        directory.chmod(0o700)


def _directory(kind: str, default: str, macos: str) -> Path:
    if chosen := os.environ.get(f"DEFENCE_{kind.upper()}_DIR"):
        return Path(chosen).absolute()
    if base := os.environ.get(f"XDG_{kind.upper()}_HOME"):
        return Path(base, _NAME)
    if sys.platform == "win32":
        return local_directory() / kind
    return Path(os.path.expanduser(macos if sys.platform == "darwin" else default), _NAME)


if sys.platform == "win32":

    def local_directory() -> Path:
        """Return our directory in ``%LOCALAPPDATA%``, asking the system so no variable moves it."""
        import platformdirs

        return platformdirs.user_state_path(_NAME, appauthor=False)


def temporary_root() -> str:
    """Return where ``tempfile`` makes its directories, without the cost of importing it."""
    return next(filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP"))), "/tmp")


def journal_directory() -> Path:
    return state_directory() / "journal"


def journal_paths() -> list[Path]:
    """List the journals, oldest first."""
    directory = journal_directory()
    try:
        return [directory / n for n in sorted(os.listdir(directory)) if n.endswith(".jsonl")]
    except OSError:
        return []
