"""Writes fixes in one transaction, to the files and, before a commit, to git's index."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from pytest_defence.edits import last_fix, staging
from pytest_defence.edits.commit import commit, is_displaced
from pytest_defence.edits.journal import claim
from pytest_defence.edits.proposal import Rewrite
from pytest_defence.edits.subjects import capture
from pytest_defence.edits.undo import undo
from pytest_defence.engine.plan import Plan
from pytest_defence.errors import UsageError
from pytest_defence.model import Fixed
from pytest_defence.system import signals
from pytest_defence.system.files import ABSENT, Revision, Version
from pytest_defence.text import flatten
from pytest_defence.tree.index import Index
from pytest_defence.workspace import Workspace

_OVERTAKEN = "someone else saved the file meanwhile, and their version stays"


def land(
    workspace: Workspace,
    plan: Plan,
    rewrites: Mapping[str, Rewrite],
    waiting: Callable[[str], object],
    *,
    unsafe: bool,
) -> list[Fixed]:
    """Write the fixes and return each one's outcome. An error or interruption undoes them all."""
    root = plan.tree.root
    index = plan.tree if isinstance(plan.tree, Index) else None
    locks = staging.locks(index) if index else []
    with claim(root, [*rewrites, *locks], waiting) as journal:
        revisions, refused = _work_tree_revisions(root, rewrites, is_staged=bool(index))
        if index and index.differences():
            from pytest_defence.edits.unstaged import harm_to_unstaged_work

            refused |= harm_to_unstaged_work(workspace, plan, rewrites, revisions, unsafe=unsafe)
        staged = {name: rewrites[name].new for name in revisions if name not in refused}
        indexes = staging.prepare(index, staged) if index and staged else []
        revisions = {
            name: revision
            for name, revision in revisions.items()
            if name in staged and revision.old != revision.new
        }
        locked = {new_index.lock: Revision(ABSENT, new_index.new) for new_index in indexes}
        journaled = revisions | locked
        journal.begin(
            {name: revision.old for name, revision in journaled.items()},
            {name: revision.new for name, revision in journaled.items()},
        )
        try:
            for name in commit(journal, revisions):
                refused[name] = _OVERTAKEN
                if index:  # Its fix is in the index that was prepared.
                    raise UsageError(f"{flatten(name)}: {_OVERTAKEN}. Nothing was fixed")
            with signals.deferred():
                for new_index in indexes:
                    staging.swap(new_index, journal.token)
                if revisions:
                    last_fix.keep(journal)
                else:
                    journal.remove()
                journal.old.clear()
        except BaseException as error:
            undo(journal)
            if isinstance(error, OSError):
                cause = f"{flatten(str(error.filename or 'a file'))}: {error.strerror}"
                raise UsageError(f"nothing was fixed, since it could not write {cause}") from None
            raise
    return [Fixed(name, rewrite.fixers, refused.get(name)) for name, rewrite in rewrites.items()]


def _work_tree_revisions(
    root: Path, rewrites: Mapping[str, Rewrite], *, is_staged: bool
) -> tuple[dict[str, Revision], dict[str, str]]:
    """Work out what each fix makes of the work tree's file, or why it cannot be made there."""
    revisions, refused = {}, {}
    for name, rewrite in rewrites.items():
        try:
            if is_staged and is_displaced(root / name):  # The work tree has no such file now.
                revisions[name] = Revision(ABSENT, ABSENT)
                continue
            current = _read_if_writable(root, name)
            if not (is_staged or current.reads_as(rewrite.old)):
                raise UsageError(_OVERTAKEN)
            new = staging.merged(current, rewrite) if is_staged else rewrite.new
            revisions[name] = Revision(current, _with_mode(new, current, rewrite))
        except UsageError as refusal:
            refused[name] = str(refusal)
    return revisions, refused


def _read_if_writable(root: Path, name: str) -> Version:
    if not os.path.lexists(root / name):  # As in a sparse checkout.
        return ABSENT
    version = capture(root, name)
    if version.kind == "file" and not os.access(root / name, os.W_OK):
        raise UsageError("the file is read-only")
    return version


def _with_mode(new: Version, current: Version, rewrite: Rewrite) -> Version:
    """Give a version the file's current permissions, plus any change to its executable bit."""
    if new.kind != "file":
        return new
    if current.mode is None:
        return new._replace(mode=0o755 if rewrite.new.is_executable else None)
    if rewrite.new.is_executable == rewrite.old.is_executable:
        return new._replace(mode=current.mode)
    if rewrite.new.is_executable:
        # Whoever may read the file may now execute it.
        return new._replace(mode=current.mode | (current.mode & 0o444) >> 2)
    return new._replace(mode=current.mode & ~0o111)
