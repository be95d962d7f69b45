"""Checks whether a fix of staged content would harm the unstaged work.

A fix that is right for the commit may be wrong for the work tree: an import is staged, and its only
use is not.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytest_defence.edits.fixing import fix_in_memory
from pytest_defence.edits.impact import impact_between
from pytest_defence.edits.proposal import Rewrite
from pytest_defence.edits.review import review
from pytest_defence.engine.placement import as_saved
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import unwatched
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import joinpath
from pytest_defence.tree import Tree
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

_BOTH_LEFT = "so both were left as they were"


def harm_to_unstaged_work(
    workspace: Workspace,
    plan: Plan,
    rewrites: Mapping[str, Rewrite],
    revisions: Mapping[str, Revision],
    *,
    unsafe: bool,
) -> dict[str, str]:
    """Return why each harmful fix is refused. ``revisions`` are the fixes in the work tree."""
    saved, unstaged = as_saved(plan.tree), set(plan.tree.differences())
    changed = {name: new for name, (old, new) in revisions.items() if new != old}
    merged = Overlay(saved, changed)
    partly_staged = [
        name
        for name, (old, new) in revisions.items()
        if old.kind == new.kind == "file" and old.data.split() != rewrites[name].old.data.split()
    ]
    harm: dict[str, str] = {}
    if partly_staged:
        # The fixers must make the same of the work tree with the commit's fixes as without them.
        fixers = {fixer for name in partly_staged for fixer in rewrites[name].fixers}
        without_fixes = _fixed_contents(workspace, saved, partly_staged, fixers, unsafe)
        with_fixes = _fixed_contents(workspace, merged, partly_staged, fixers, unsafe)
        for name in partly_staged:
            if without_fixes[name] != with_fixes[name]:
                harm[name] = f"its unstaged changes need what the fix changes, {_BOTH_LEFT}"
        checked = workspace.plan_edit(merged, partly_staged, select=plan.request.select)
        for change in review(workspace, saved, checked, {}).changes:
            # What a fixer would fix in the unstaged part was there before, at another line.
            is_fixable = change.new and all(diagnostic.fix for diagnostic in change.new)
            if change.regressed and not is_fixable:
                harm[change.after.pair.path] = (
                    f"{change.validator} would then object to its unstaged changes, {_BOTH_LEFT}"
                )
    substantial = [name for name in revisions if name not in harm and not rewrites[name].is_layout]
    if substantial:
        running = {pair.validator for pair in plan.pairs if pair not in plan.answers}
        impact = impact_between(
            workspace, saved, merged, substantial, lambda validator: validator.name in running
        )
        for file in impact.files:
            if joinpath(saved.root, file) in unstaged:
                reason = f"the fix would give the unstaged {file} a new finding, {_BOTH_LEFT}"
                harm |= dict.fromkeys(substantial, reason)
    return harm


def _fixed_contents(
    workspace: Workspace, tree: Tree, names: list[str], fixers: Collection[str], unsafe: bool
) -> dict[str, bytes]:
    plan = workspace.plan_edit(tree, names, select=("*",))
    plan = plan.only(pair for pair in plan.pairs if pair.validator in fixers)
    rewrites = fix_in_memory(workspace, plan, unsafe, unwatched, None).rewrites
    return {
        name: rewrites[name].new.data if name in rewrites else tree.read(name) for name in names
    }
