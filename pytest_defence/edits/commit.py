"""The only writer of the user's files. It writes nothing that the journal could not put back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_defence.edits.journal import Journal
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
    # Most of a durable write is waiting for the disk, which can take many at once.
    with signals.deferred(), ThreadPoolExecutor(_WRITERS) as pool:
        # Removals come last, so that a moved file is at every moment in one place or the other.
        for removing in (False, True):
            by_directory: dict[str, list[str]] = {}  # The files of a directory share one draft.
            for name, revision in revisions.items():
                if (revision.new.kind == "absent") == removing:
                    by_directory.setdefault(os.path.dirname(name), []).append(name)
            overtaken += (
                name for names in pool.map(write, by_directory.values()) for name in names
            )
            if overtaken:  # Then nothing is removed, since the rest of a move may be among them.
                removals = (n for n, it in revisions.items() if it.new.kind == "absent")
                return overtaken if removing else [*overtaken, *removals]
    return []


def commit_file(journal: Journal, name: str, revision: Revision) -> bool:
    """Write one file, and return False if someone else has changed it or its directory."""
    path = journal.root / name
    try:
        return not is_displaced(path) and replace_version(path, *revision, journal.token)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def is_displaced(path: Path) -> bool:
    """Whether a directory above it has become a link, so that it now names some other file."""
    return realpath(path.parent) != slashed(path.parent)
