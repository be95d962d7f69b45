"""Where files are kept outside the project."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def cache_directory() -> Path:
    """For what may be deleted at any time."""
    return _directory("DEFENCE_CACHE_DIR", "XDG_CACHE_HOME", "~/.cache", "~/Library/Caches")


def state_directory() -> Path:
    """For what must outlive a crash."""
    macos = "~/Library/Application Support"
    return _directory("DEFENCE_STATE_DIR", "XDG_STATE_HOME", "~/.local/state", macos)


def _directory(ours: str, xdg: str, default: str, macos: str) -> Path:
    if chosen := os.environ.get(ours):
        return Path(chosen).absolute()
    base = os.environ.get(xdg) or os.path.expanduser(macos if sys.platform == "darwin" else default)
    return Path(base, "pytest-defence")


def journal_directory() -> Path:
    return state_directory() / "journal"


def journal_paths() -> list[Path]:
    """Oldest first."""
    directory = journal_directory()
    try:
        return [directory / n for n in sorted(os.listdir(directory)) if n.endswith(".jsonl")]
    except OSError:
        return []
