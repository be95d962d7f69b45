"""Tells whether an edit awaits recovery. Every command asks, so "no" costs one listing."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence.system.directories import journal_paths
from pytest_defence.system.paths import relpath


def recovery_notice(directory: str | os.PathLike[str]) -> str | None:
    """Return a line to show if ``defence recover`` has work to do around ``directory``."""
    if not journal_paths():
        return None
    from pytest_defence.edits.undo import abandoned
    from pytest_defence.text import flatten

    journals, damaged = abandoned(Path(directory))
    names = [
        relpath(journal.root / name, directory) for journal in journals for name in journal.old
    ]
    if not names:
        return damaged[0] if damaged else None
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"an edit of {flatten(names[0])}{more} did not finish. Run `defence recover` to undo it"
