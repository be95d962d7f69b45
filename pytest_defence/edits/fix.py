"""Fixes files from end to end: in memory, then in one transaction, and checks what is left."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pytest_defence.edits.fixing import fix_in_memory
from pytest_defence.edits.proposal import Proposal
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Fixes, Progress, Run, unwatched
from pytest_defence.model import Fixed
from pytest_defence.system.process import Cancellation
from pytest_defence.tree.index import Index
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace, tree_at


class Afterwards(NamedTuple):
    """What fixing did, and the same request planned over the files as they are now."""

    fixes: Fixes
    workspace: Workspace
    plan: Plan


def propose(
    workspace: Workspace,
    plan: Plan,
    *,
    unsafe: bool = False,
    progress: Progress = unwatched,
    cancelled: Cancellation | None = None,
) -> Proposal:
    """Run ``fix_in_memory``, and refuse the fixes that would leave our settings unreadable."""
    proposal = fix_in_memory(workspace, plan, unsafe, progress, cancelled)
    if not proposal.rewrites:
        return proposal
    from pytest_defence.edits.own_settings import unloadable

    versions = {name: rewrite.new for name, rewrite in proposal.rewrites.items()}
    for name, reason in unloadable(workspace, Overlay(plan.tree, versions), versions).items():
        fixers = proposal.rewrites.pop(name).fixers
        proposal.refusals.append(Fixed(name, fixers, f"it broke the file: {reason}"))
    return proposal


def fix(
    workspace: Workspace,
    plan: Plan,
    *,
    unsafe: bool = False,
    waiting: Callable[[str], object] = lambda name: None,
    progress: Progress = unwatched,
) -> Run:
    """Fix the plan's files, and return the run that says what remains."""
    fixes, workspace, plan = write_fixes(
        workspace, plan, unsafe=unsafe, waiting=waiting, progress=progress
    )
    known = {result.pair for result in fixes.known}
    advance = progress("checking", [pair for pair in plan.pairs if pair not in known])
    run = workspace.run(plan, progress=advance, known=fixes.known)
    run.fixes = fixes
    return run


def write_fixes(
    workspace: Workspace,
    plan: Plan,
    *,
    unsafe: bool = False,
    waiting: Callable[[str], object] = lambda name: None,
    progress: Progress = unwatched,
) -> Afterwards:
    """Fix the plan's files where its tree has them: on disk, or in the index and on disk."""
    rewrites, refusals, raw = propose(workspace, plan, unsafe=unsafe, progress=progress)
    if not rewrites:
        return Afterwards(Fixes(refusals, raw), workspace, plan)
    from pytest_defence.edits.landing import land

    recorded = rewrites if workspace.has_record else {}
    touched = plan.only(pair for pair in plan.pairs if pair.path in recorded)
    before = workspace.run(touched, known=[r for r in raw if r.pair.path in recorded]).results
    files = land(workspace, plan, rewrites, waiting, unsafe=unsafe)
    written = {file.path: rewrites[file.path] for file in files if not file.refusal}
    fixes = Fixes(
        sorted([*files, *refusals], key=lambda file: file.path),
        accepted=sum(len(result.accepted) for result in before if result.pair.path in written),
        beyond_layout={
            name: rewrite.revision for name, rewrite in written.items() if not rewrite.is_layout
        },
    )
    is_edit = all(rewrite.old.kind == rewrite.new.kind for rewrite in rewrites.values())
    if isinstance(plan.tree, Index) and is_edit:
        workspace = workspace.reloaded(plan.tree.after_edits(rewrites))
    else:
        workspace = workspace.reloaded(tree_at(workspace.root, staged=isinstance(plan.tree, Index)))
    return Afterwards(fixes, workspace, workspace.plan(workspace.tree, plan.request))
