"""Writes the user's files, and only what the journal can put back. No other module writes them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pytest_defence.edits.journal import Journal
from pytest_defence.engine.execution.workers import in_parallel
from pytest_defence.system import signals
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import realpath, slashed
from pytest_defence.system.writing import replace_version

_WRITERS = 16


def commit(journal: Journal, revisions: Mapping[str, Revision]) -> list[str]:
    """Write the new version of each file that still holds its old one, and return the others.

    The journal must know the new versions already. Raises ``OSError``.
    """

    def write(names: list[str]) -> list[str]:
        return [name for name in names if not commit_file(journal, name, revisions[name])]

    overtaken: list[str] = []
    with signals.deferred():
        # Removals come last, so that a moved file is at every moment in one place or the other.
        for removing in (False, True):
            by_directory: dict[str, list[str]] = {}  # The files of a directory share one draft.
            for name, revision in revisions.items():
                if (revision.new.kind == "absent") == removing:
                    by_directory.setdefault(os.path.dirname(name), []).append(name)
            jobs = [partial(write, names) for names in by_directory.values()]
            # Most of a durable write is waiting for the disk, which can take many at once.
            for names in in_parallel(jobs, _WRITERS):
                overtaken += names
            if overtaken and not removing:
                # Nothing is removed, since the other end of a move may not have been written.
                removals = [name for name, (_, new) in revisions.items() if new.kind == "absent"]
                return overtaken + removals
    return overtaken


def commit_file(journal: Journal, name: str, revision: Revision) -> bool:
    """Write one file, and return False if someone else has changed it or its directory."""
    path = journal.root / name
    try:
        return not is_displaced(path) and replace_version(path, *revision, journal.token)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def is_displaced(path: Path) -> bool:
    """Tell whether a parent directory has become a link, so that a path names another file."""
    return realpath(path.parent) != slashed(path.parent)
