"""Puts files back, for a rollback and for recovery alike, and never over someone else's work."""

from __future__ import annotations

import contextlib
import hashlib
import os
from itertools import permutations
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.edits.commit import commit_file, is_displaced
from pytest_defence.edits.journal import Damaged, Journal, exclusively, read_journal
from pytest_defence.errors import UsageError
from pytest_defence.system import signals
from pytest_defence.system.directories import journal_paths, make_private, state_directory
from pytest_defence.system.files import Revision, Version, read_version
from pytest_defence.system.paths import realpath
from pytest_defence.system.temporary import clear_abandoned
from pytest_defence.system.writing import draft_for, has_hard_links, is_torn, write_version

# A killed command's last write may be stamped a moment after its tombstone.
_GRACE_NS = 100_000_000


class Undone(NamedTuple):
    """What became of one file when its edit was undone."""

    path: Path
    outcome: Literal["untouched", "restored", "removed", "conflict", "failed"]
    """A ``conflict`` leaves what someone else wrote. ``failed`` leaves the journal, to retry."""
    kept: tuple[Path, ...] = ()
    """Copies of the content that lost out: the old file after a conflict, and otherwise the new."""
    error: str | None = None

    @property
    def is_as_before(self) -> bool:
        return self.outcome not in ("conflict", "failed")


@signals.deferred()
def undo(journal: Journal) -> dict[str, Undone]:
    """Put every file back, and remove the journal unless that has to be tried again.

    No signal that can be caught takes effect until it is done.
    """
    undone = {name: _undo_file(journal, name) for name in journal.old}
    for directory in sorted(journal.directories, key=len, reverse=True):
        with contextlib.suppress(OSError):  # It holds something else by now.
            (journal.root / directory).rmdir()
    if all(file.outcome != "failed" for file in undone.values()):
        with contextlib.suppress(OSError):
            journal.remove()
    return undone


def recover(cwd: str | os.PathLike[str] = ".") -> list[Undone]:
    """Undo the killed edits of the project around ``cwd``, and of those below it."""
    clear_abandoned()
    if not journal_paths():
        return []
    try:
        with exclusively():
            journals, damaged = abandoned(Path(cwd))
            undone = [file for journal in journals for file in undo(journal).values()]
    except OSError as error:
        raise UsageError(f"the journals cannot be locked: {error}") from None
    if damaged and not undone:
        raise UsageError(damaged[0])
    return undone


def abandoned(directory: Path) -> tuple[list[Journal], list[str]]:
    """Return the journals that need recovery, latest first, and the errors of unreadable ones."""
    directory = Path(realpath(directory))
    journals, damaged = [], []
    for path in journal_paths():
        try:
            journal, live = read_journal(path)
        except Damaged as error:
            damaged.append(str(error))
            continue
        if journal and journal.old and not live:
            root = journal.root
            if directory.is_relative_to(root) or root.is_relative_to(directory):
                journals.append(journal)
    return journals[::-1], damaged


def keep_copy(path: Path, version: Version, token: str) -> tuple[Path, ...]:
    """Save a version of ``path`` in the state directory, if it has any content to lose."""
    if version.kind not in ("file", "link") or not version.data:
        return ()
    directory = state_directory() / "kept"
    make_private(directory)
    copy = directory / hashlib.sha256(version.data).hexdigest()[:16] / path.name
    draft_for(copy, token).unlink(missing_ok=True)
    write_version(copy, version, token)
    return (copy,)


def _undo_file(journal: Journal, name: str) -> Undone:
    path, old, token = journal.root / name, journal.old[name], journal.token
    kept: tuple[Path, ...] = ()
    try:
        with contextlib.suppress(OSError):
            draft_for(path, token).unlink()
        current = read_version(path)
        if current == old:
            return Undone(path, "untouched")
        surely_ours = name in journal.written and current.reads_as(journal.written[name])
        if not (surely_ours or _may_be_ours(journal, name, current)) or is_displaced(path):
            return Undone(path, "conflict", keep_copy(path, old, token))
        if not surely_ours:
            # Keep a command's own result too, since a formatter may have rewritten it.
            by_command = [] if journal.written else journal.seen.get(name, [])[:1]
            copies: list[Path] = []
            for version in (*by_command, current):
                if not version.reads_as(old):
                    copies += keep_copy(path, version, token)
            kept = tuple(dict.fromkeys(copies))
        if not commit_file(journal, name, Revision(current, old)):
            return Undone(path, "conflict", keep_copy(path, old, token))
    except OSError as error:
        return Undone(path, "failed", kept, error.strerror)
    return Undone(path, "removed" if old.kind == "absent" else "restored", kept)


def _may_be_ours(journal: Journal, name: str, current: Version) -> bool:
    """Tell whether this edit, or its command, may have written a file's current version."""
    if current.kind == "other":
        return False
    if name in journal.written or name not in journal.running:
        ours = list(journal.seen.get(name, ()))
        if name in journal.written:
            ours.append(journal.written[name])
        return any(map(current.reads_as, ours)) or _is_torn(journal, name, current, ours)
    try:
        ended = journal.tombstone.stat().st_mtime_ns
        return (journal.root / name).lstat().st_mtime_ns <= ended + _GRACE_NS
    except OSError:
        return True


def _is_torn(journal: Journal, name: str, current: Version, ours: list[Version]) -> bool:
    """Tell whether a kill cut short a write in place, between two of the file's versions."""
    if not has_hard_links(journal.root / name):
        return False
    versions = [version.data for version in (journal.old[name], *ours)]
    return any(is_torn(current.data, old, new) for old, new in permutations(versions, 2))
