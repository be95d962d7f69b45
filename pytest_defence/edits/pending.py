"""Whether an edit is waiting to be recovered. Every command asks, so "no" costs one listing."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence.system.directories import journal_paths
from pytest_defence.system.paths import relpath


def recovery_notice(directory: str | os.PathLike[str]) -> str | None:
    """One line to show if ``defence recover`` has work to do around ``directory``."""
    if not journal_paths():
        return None
    from pytest_defence.edits.undo import abandoned
    from pytest_defence.text import flatten

    journals, damaged = abandoned(Path(directory))
    names = [relpath(each.root / name, directory) for each in journals for name in each.old]
    if not names:
        return damaged[0] if damaged else None
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"an edit of {flatten(names[0])}{more} did not finish. Run `defence recover` to undo it"
