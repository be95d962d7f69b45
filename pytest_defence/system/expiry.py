"""Removing the sandboxes and environments that nobody uses any more."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from pytest_defence.system.files import remove_tree
from pytest_defence.system.locks import holding

UNUSED_DAYS = 30


def mark_as_used(directory: Path) -> None:
    with contextlib.suppress(OSError):  # The cache may be read-only.
        os.utime(directory)


def remove_unused(parent: Path, days: float = UNUSED_DAYS) -> int:
    """Remove the directories in ``parent`` that have been unused for ``days``, and count them.

    A directory that another process has locked stays.
    """
    removed = 0
    deadline = time.time() - days * 24 * 3600
    for directory in parent.glob("*"):
        with contextlib.suppress(OSError):
            if days and directory.stat().st_mtime > deadline:
                continue
            with holding(directory, wait=False) as is_free:
                if is_free:
                    remove_tree(directory)
                    removed += 1
    return removed
