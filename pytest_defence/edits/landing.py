"""Writing what was fixed: one transaction for the files and, before a commit, for git's index."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_defence.edits import staging
from pytest_defence.edits.fixing import Rewrite
from pytest_defence.edits.journal import Journal, claim, unwritable
from pytest_defence.edits.subjects import capture
from pytest_defence.edits.undo import undo
from pytest_defence.errors import UsageError
from pytest_defence.model import Fixed
from pytest_defence.system import signals
from pytest_defence.system.files import Version, read_version, write_in_place, write_version
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.tree.index import Index

_WRITERS = 16
_OVERTAKEN = "someone else saved the file meanwhile, and their version stays"


def land(
    tree: Tree, rewrites: Mapping[str, Rewrite], waiting: Callable[[str], object]
) -> list[Fixed]:
    """What became of each. On any error or interruption, all that was written is put back."""
    index = tree if isinstance(tree, Index) else None
    locks = staging.locks(index) if index else []
    with claim(tree.root, [*rewrites, *locks], waiting) as journal:
        old, new, refused = {}, {}, {}
        for name, rewrite in rewrites.items():
            try:
                old[name] = _writable(tree.root, name)
                new[name] = (staging.merged if index else _replaced)(old[name], rewrite)
            except UsageError as refusal:
                refused[name] = str(refusal)
        staged = {name: rewrites[name].new for name in new}
        indexes = staging.prepare(index, staged) if index and staged else []
        written = {name: version for name, version in new.items() if version != old[name]}
        before = {name: old[name] for name in written} | {
            each.lock: Version("absent") for each in indexes
        }
        try:
            journal.begin(before, written | {each.lock: each.new for each in indexes})
        except OSError as error:
            journal.old.clear()  # Nothing is to be recovered.
            raise unwritable(error) from None
        try:
            for name in _write_all(journal, written):
                refused[name] = _OVERTAKEN
                if index:  # Its fix is in the index that was prepared.
                    raise UsageError(f"{flatten(name)}: {_OVERTAKEN}. Nothing was fixed")
            with signals.deferred():
                for each in indexes:
                    staging.swap(each, journal.token)
                journal.remove()
                journal.old.clear()
        except BaseException as error:
            undo(journal)
            if isinstance(error, OSError):
                cause = f"{flatten(str(error.filename or 'a file'))}: {error.strerror}"
                raise UsageError(f"nothing was fixed, since it could not write {cause}") from None
            raise
    return [Fixed(name, each.fixers, refused.get(name)) for name, each in rewrites.items()]


def _writable(root: Path, name: str) -> Version:
    if not os.path.lexists(root / name):  # As in a sparse checkout.
        return Version("absent")
    version = capture(root, name)
    if version.kind == "file" and not os.access(root / name, os.W_OK):
        raise UsageError("the file is read-only")
    return version


def _replaced(now: Version, rewrite: Rewrite) -> Version:
    if not now.reads_as(Version("file", rewrite.old)):
        raise UsageError(_OVERTAKEN)
    return now._replace(data=rewrite.new)


def _write_all(journal: Journal, versions: Mapping[str, Version]) -> list[str]:
    """Returns the files that someone else has written since they were read."""

    def write(name: str) -> bool:
        path = journal.root / name
        if read_version(path) != journal.old[name]:
            return False
        if name in linked:
            write_in_place(path, versions[name].data)
        else:
            write_version(path, versions[name], journal.token)
        return True

    # A rename would part one of these from its other names, and a kill may cut its write short.
    linked = {name for name in versions if _has_other_names(journal.root / name)}
    by_directory: dict[str, list[str]] = {}
    for name in versions:  # The files of one directory share a draft, so they take turns.
        by_directory.setdefault(os.path.dirname(name), []).append(name)
    if linked:
        journal.hand_over(linked)
    # Most of a durable write is waiting for the disk, which can take many at once.
    with signals.deferred(), ThreadPoolExecutor(_WRITERS) as pool:
        left = pool.map(lambda names: [n for n in names if not write(n)], by_directory.values())
        return [name for names in left for name in names]


def _has_other_names(path: Path) -> bool:
    return path.exists() and path.stat().st_nlink > 1
