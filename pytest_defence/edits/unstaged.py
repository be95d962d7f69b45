"""Whether a fix of what is staged would harm the work that is not.

A fix that is right for the commit may be wrong for the work tree: an import is staged, and its only
use is not.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytest_defence.edits.fixing import Rewrite, fix_in_memory
from pytest_defence.edits.impact import impact_between
from pytest_defence.edits.review import review
from pytest_defence.engine.placement import as_saved
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import unwatched
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import joinpath
from pytest_defence.tree import Tree
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

_LEFT = "so both were left as they were"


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
    merged = Overlay(saved, {name: it.new for name, it in revisions.items() if it.new != it.old})
    partial = [
        name
        for name, (old, new) in revisions.items()
        if old.kind == new.kind == "file" and old.data.split() != rewrites[name].old.data.split()
    ]
    harm: dict[str, str] = {}
    if partial:
        # The fixers must make the same of the work tree with the commit's fixes as without them.
        fixers = {fixer for name in partial for fixer in rewrites[name].fixers}
        alone, after = (
            _fixed(workspace, tree, partial, fixers, unsafe) for tree in (saved, merged)
        )
        unwanted = (name for name in partial if alone[name] != after[name])
        harm |= dict.fromkeys(unwanted, f"its unstaged changes need what the fix changes, {_LEFT}")
        checked = workspace.plan_edit(merged, partial, select=plan.request.select)
        for change in review(workspace, saved, checked, {}).changes:
            # What a fixer would fix in the unstaged part was there before, at another line.
            if change.regressed and not (change.new and all(new.fix for new in change.new)):
                why = f"{change.validator} would then object to its unstaged changes, {_LEFT}"
                harm[change.after.pair.path] = why
    if substantial := [n for n in revisions if n not in harm and not rewrites[n].is_layout]:
        running = {pair.validator for pair in plan.pairs if pair not in plan.answers}
        impact = impact_between(
            workspace, saved, merged, substantial, lambda validator: validator.name in running
        )
        for file in impact.files:
            if joinpath(saved.root, file) in unstaged:
                why = f"the fix would give the unstaged {file} a new finding, {_LEFT}"
                harm |= dict.fromkeys(substantial, why)
    return harm


def _fixed(
    workspace: Workspace, tree: Tree, names: list[str], fixers: Collection[str], unsafe: bool
) -> dict[str, bytes]:
    plan = workspace.plan_edit(tree, names, select=("*",))
    plan = plan.only(pair for pair in plan.pairs if pair.validator in fixers)
    rewrites = fix_in_memory(workspace, plan, unsafe, unwatched, None).rewrites
    return {
        name: rewrites[name].new.data if name in rewrites else tree.read(name) for name in names
    }
