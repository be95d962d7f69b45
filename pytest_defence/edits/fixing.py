"""Fixes files in memory. This checks them first, and leaves those that need it to ``rounds``."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from pytest_defence.edits.proposal import Proposal
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Progress
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, UsageError
from pytest_defence.model import Result
from pytest_defence.system import git
from pytest_defence.system.paths import joinpath
from pytest_defence.system.process import Cancellation
from pytest_defence.tree.index import Index
from pytest_defence.tree.sandbox import Sandboxes
from pytest_defence.workspace import Workspace


def fix_in_memory(
    workspace: Workspace, plan: Plan, unsafe: bool, progress: Progress, stop: Cancellation | None
) -> Proposal:
    """Return what the plan's fixers would make of its files. Nothing is written."""
    stop, files = Cancellation(parent=stop), _fixable_files(plan)
    fixable = _fixable_part(plan, files)
    proposal = Proposal({}, [], ())
    with Sandboxes(stop.is_set) as sandboxes, contextlib.suppress(Cancelled):
        workspace = replace(workspace, sandboxes=sandboxes)
        # Most commits need no fix, so there the other validators run alongside the fixers' checks.
        checked = plan if isinstance(plan.tree, Index) else fixable
        if any(_generates_for_program(fixable.validator(pair)) for pair in fixable.pairs):
            checked = fixable  # Its finding could otherwise fall on a file that is not to be fixed.
        raw = _check_until_fixable(workspace, checked, fixable, unsafe, progress, stop)
        proposal = proposal._replace(raw=raw)
        has_formatters = any(project.config.formatters for project in workspace.projects.values())
        if has_formatters or any(fixable.offers_fix(result, unsafe=unsafe) for result in raw):
            from pytest_defence.edits.rounds import Rounds

            proposal = Rounds(workspace, plan, fixable, files, unsafe, progress, stop).run(raw)
    if stop.is_set():
        raise UsageError(f"nothing was fixed, since {stop.reason}")
    return proposal


def _check_until_fixable(
    workspace: Workspace,
    plan: Plan,
    fixable: Plan,
    unsafe: bool,
    progress: Progress,
    stop: Cancellation,
) -> list[Result]:
    """Return a plan's raw results. Once a fix is due, only its ``fixable`` part is waited for."""
    awaited, is_fix_due = set(fixable.pairs), False
    raw, advance = [], progress("looking for fixes", plan.pairs)
    with contextlib.closing(workspace.execute(plan, stop)) as results:
        for result in results:
            raw.append(result)
            if advance:
                advance(result)
            if result.pair in awaited:
                awaited.remove(result.pair)
                is_fix_due = is_fix_due or plan.offers_fix(result, unsafe=unsafe)
            if is_fix_due and not (awaited or workspace.has_record):  # That may accept the finding.
                break
    return raw


def _fixable_part(plan: Plan, files: set[str]) -> Plan:
    """Return the pairs whose validators may fix these files."""
    fixable = [pair for pair in plan.pairs if _may_fix(plan.validator(pair), plan)]
    # A generator must run though the commit only deletes one of its files.
    reached = {pair.validator for pair in fixable if pair.path in files}
    return plan.only(
        pair
        for pair in fixable
        if pair.path in files
        or (pair.validator not in reached and _generates_for_program(plan.validator(pair)))
    )


def _may_fix(validator: Validator, plan: Plan) -> bool:
    return validator.fixes and (validator.settings.autofix or not isinstance(plan.tree, Index))


def _generates_for_program(validator: Validator) -> bool:
    if not validator.program_scoped:
        return False
    from pytest_defence.engine.execution.fixers import generates

    return generates(validator)


def _fixable_files(plan: Plan) -> set[str]:
    """Return the plan's files. Staged fixes stay within the files that the commit changes.

    A merge changes only the files that differ from every parent.
    """
    if not isinstance(plan.tree, Index):
        return set(plan.files)
    changes = set(plan.tree.staged_paths())
    for parent in plan.request.parents[1:]:
        changes.intersection_update(git.changed_files(plan.tree.root, parent, staged=True))
    return {file for file in plan.files if joinpath(plan.tree.root, file) in changes}
