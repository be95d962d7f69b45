"""Keeps the journal of a project's last fix for a week, for ``defence fix --undo``."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from pytest_defence.edits.commit import commit
from pytest_defence.edits.journal import Damaged, Journal, claim, read_journal
from pytest_defence.edits.undo import Undone, keep_copy, undo
from pytest_defence.errors import UsageError
from pytest_defence.system.directories import make_private, state_directory
from pytest_defence.system.files import Revision, Version, read_version

_KEPT_SECONDS = 7 * 24 * 3600


def keep(journal: Journal) -> None:
    """Commit a fix, whose journal takes the place of the project's last one."""
    path = _path_for(journal.root)
    make_private(path.parent)
    _remove_expired(path.parent)
    journal.keep_as(path)


def undo_last_fix(root: Path, waiting: Callable[[str], object]) -> list[Undone]:
    """Put back each work-tree file of the last fix that has not changed since."""
    path = _path_for(root)
    _remove_expired(path.parent)
    try:
        last, _ = read_journal(path)
    except Damaged as error:
        raise UsageError(str(error)) from None
    if last is None:
        return []
    names = [name for name in last.old if not os.path.isabs(name)]  # The others are git's locks.
    with claim(root, names, waiting) as journal:
        try:
            current = {name: read_version(root / name) for name in names}
            revisions = {
                name: Revision(current[name], last.old[name])
                for name in names
                if current[name].reads_as(last.written[name])
            }
            journal.begin(
                {name: revision.old for name, revision in revisions.items()},
                {name: revision.new for name, revision in revisions.items()},
            )
            restored = revisions.keys() - set(commit(journal, revisions))
            undone = [_outcome(last, name, name in restored, current[name]) for name in names]
            journal.remove()
            path.unlink()
        except BaseException as error:
            undo(journal)
            if isinstance(error, OSError):
                raise UsageError(f"nothing was undone: {error}") from None
            raise
    return undone


def _outcome(last: Journal, name: str, is_restored: bool, current: Version) -> Undone:
    path, old = last.root / name, last.old[name]
    if is_restored:
        return Undone(path, "removed" if old.kind == "absent" else "restored")
    if current.reads_as(old):
        return Undone(path, "untouched")
    return Undone(path, "conflict", keep_copy(path, old, last.token))


def _path_for(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return state_directory() / "fixes" / f"{name}.jsonl"


def _remove_expired(directory: Path) -> None:
    for path in directory.glob("*.jsonl"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
