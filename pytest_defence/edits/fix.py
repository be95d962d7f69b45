"""Fixing from end to end: mend in memory, write in one transaction, say what became of it."""

from __future__ import annotations

from collections.abc import Callable

from pytest_defence.edits.fixing import Mending, mend
from pytest_defence.edits.own_settings import unloadable
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Fixes, Progress, unwatched
from pytest_defence.model import Fixed
from pytest_defence.system.files import Version
from pytest_defence.system.process import Cancellation
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


def propose(
    workspace: Workspace,
    plan: Plan,
    *,
    unsafe: bool = False,
    progress: Progress = unwatched,
    cancelled: Cancellation | None = None,
) -> Mending:
    """As ``mend``, but for fixes that would leave our own settings unreadable."""
    mending = mend(workspace, plan, unsafe, progress, cancelled)
    versions = {name: Version("file", each.new) for name, each in mending.rewrites.items()}
    for name, why in unloadable(workspace, Overlay(plan.tree, versions), versions).items():
        fixers = mending.rewrites.pop(name).fixers
        mending.refusals.append(Fixed(name, fixers, f"it broke the file: {why}"))
    return mending


def fix(
    workspace: Workspace,
    plan: Plan,
    *,
    unsafe: bool = False,
    waiting: Callable[[str], object] = lambda name: None,
    progress: Progress = unwatched,
) -> Fixes:
    """Fix the plan's files where its tree has them: on disk, or in the index and on disk."""
    rewrites, refusals, raw = propose(workspace, plan, unsafe=unsafe, progress=progress)
    if not rewrites:
        return Fixes(refusals, raw, 0)
    from pytest_defence.edits.landing import land

    touched = plan.only(p for p in plan.pairs if workspace.has_record and p.path in rewrites)
    before = workspace.run(touched).results
    files = land(plan.tree, rewrites, waiting)
    written = {each.path for each in files if not each.refusal}
    accepted = sum(len(each.accepted) for each in before if each.pair.path in written)
    return Fixes(sorted([*files, *refusals], key=lambda each: each.path), (), accepted)
