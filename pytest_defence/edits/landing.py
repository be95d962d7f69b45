"""Writing what was fixed: one transaction for the files and, before a commit, for git's index."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from pytest_defence.edits import last_fix, staging
from pytest_defence.edits.commit import commit, is_displaced
from pytest_defence.edits.fixing import Rewrite
from pytest_defence.edits.journal import claim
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
    """What became of each. On any error or interruption, all that was written is put back."""
    root = plan.tree.root
    index = plan.tree if isinstance(plan.tree, Index) else None
    locks = staging.locks(index) if index else []
    with claim(root, [*rewrites, *locks], waiting) as journal:
        revisions, refused = _in_work_tree(root, rewrites, is_staged=bool(index))
        if index and index.differences():
            from pytest_defence.edits.unstaged import harm_to_unstaged_work

            refused |= harm_to_unstaged_work(workspace, plan, rewrites, revisions, unsafe=unsafe)
        staged = {name: rewrites[name].new for name in revisions if name not in refused}
        indexes = staging.prepare(index, staged) if index and staged else []
        revisions = {n: it for n, it in revisions.items() if n in staged and it.old != it.new}
        locked = {new.lock: Revision(ABSENT, new.new) for new in indexes}
        journal.begin(
            {name: revision.old for name, revision in (revisions | locked).items()},
            {name: revision.new for name, revision in (revisions | locked).items()},
        )
        try:
            for name in commit(journal, revisions):
                refused[name] = _OVERTAKEN
                if index:  # Its fix is in the index that was prepared.
                    raise UsageError(f"{flatten(name)}: {_OVERTAKEN}. Nothing was fixed")
            with signals.deferred():
                for new in indexes:
                    staging.swap(new, journal.token)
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


def _in_work_tree(
    root: Path, rewrites: Mapping[str, Rewrite], *, is_staged: bool
) -> tuple[dict[str, Revision], dict[str, str]]:
    """Work out what each fix makes of the work tree's file, or why it cannot be made there."""
    revisions, refused = {}, {}
    for name, rewrite in rewrites.items():
        try:
            if is_staged and is_displaced(root / name):  # The work tree has no such file now.
                revisions[name] = Revision(ABSENT, ABSENT)
                continue
            now = _writable(root, name)
            if not (is_staged or now.reads_as(rewrite.old)):
                raise UsageError(_OVERTAKEN)
            new = staging.merged(now, rewrite) if is_staged else rewrite.new
            revisions[name] = Revision(now, _with_mode(new, now, rewrite))
        except UsageError as refusal:
            refused[name] = str(refusal)
    return revisions, refused


def _writable(root: Path, name: str) -> Version:
    if not os.path.lexists(root / name):  # As in a sparse checkout.
        return ABSENT
    version = capture(root, name)
    if version.kind == "file" and not os.access(root / name, os.W_OK):
        raise UsageError("the file is read-only")
    return version


def _with_mode(new: Version, now: Version, rewrite: Rewrite) -> Version:
    """Give a version the file's own permissions, but for a change to whether it is executable."""
    if new.kind != "file":
        return new
    if now.mode is None:
        return new._replace(mode=0o755 if rewrite.new.is_executable else None)
    if rewrite.new.is_executable == rewrite.old.is_executable:
        return new._replace(mode=now.mode)
    if rewrite.new.is_executable:
        return new._replace(mode=now.mode | (now.mode & 0o444) >> 2)
    return new._replace(mode=now.mode & ~0o111)
