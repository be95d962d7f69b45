"""Judges a change by what the validators report with it and did not report without it.

``apply``, ``guard``, ``fix``, the agents' hooks and the MCP server all judge a change here.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_defence.edits.own_settings import regression, unloadable
from pytest_defence.edits.receipt import FileReceipt, action_of
from pytest_defence.edits.subjects import Subject
from pytest_defence.engine.comparison.compare import Change, baseline_of, compare
from pytest_defence.engine.comparison.moves import Moves
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Target
from pytest_defence.engine.run import Run
from pytest_defence.system.files import Version
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace


@dataclass(frozen=True)
class Review:
    workspace: Workspace
    run: Run
    """The run on the files with the change."""
    changes: Sequence[Change]
    """Each result of the run, paired with the result without the change."""
    moves: Moves

    def with_settings(self, changed: Collection[str], *, is_written: bool) -> Review:
        """Add a regression for each changed file that leaves our own settings unreadable."""
        broken = unloadable(self.workspace, self.run.plan.tree, changed, is_written=is_written)
        blamed = {change.after.pair.path for change in self.changes if change.rolls_back}
        added = (regression(name, reason) for name, reason in broken.items() if name not in blamed)
        return replace(self, changes=[*self.changes, *added])

    def of(self, subject: Subject) -> tuple[Change, ...]:
        """Return the changes in one file, by any of its names."""
        return tuple(change for name in subject.names for change in self._by_file.get(name, ()))

    @cached_property
    def _by_file(self) -> dict[str, list[Change]]:
        grouped: dict[str, list[Change]] = {}
        for change in self.changes:
            grouped.setdefault(change.after.pair.path, []).append(change)
        return grouped

    def receipts(
        self, subjects: Iterable[Subject], old: Mapping[str, Version], new: Mapping[str, Version]
    ) -> list[FileReceipt]:
        """Return a receipt for each file. A file whose old version is unknown counts as edited."""
        receipts = []
        for subject in subjects:
            name = subject.name
            action = action_of(old[name], new[name]) if name in old else "edited"
            moved_from = self.moves.get(name)
            receipts.append(FileReceipt(name, action, self.of(subject), moved_from=moved_from))
        return receipts


def review(
    workspace: Workspace,
    before: Tree | Run | None,
    plan: Plan,
    moves: Moves,
    cancelled: Cancellation | None = None,
) -> Review:
    """Run a plan on the tree with the change, and compare that with the files ``before`` it.

    If ``before`` is a tree, only the pairs that now report something are run on it. It may also be
    a run that the caller made before the change, or ``None`` for nothing to compare with.
    """
    after = workspace.run(plan, cancelled)
    if isinstance(before, Tree):
        before = _baseline(workspace, before, after, moves, cancelled)
    return Review(workspace, after, compare(before, after, moves), moves)


def _baseline(
    workspace: Workspace, before: Tree, after: Run, moves: Moves, cancelled: Cancellation | None
) -> Run | None:
    request = after.plan.request
    if request.edit:
        files = (moves.get(file, file) for file in after.plan.files)
        targets = (Target(workspace.root / file) for file in files if before.kind(file) == "file")
        request = request._replace(targets=tuple(targets))
    if request.targets == ():
        return None
    is_needed = baseline_of(after, moves)
    if not is_needed:
        return None
    plan = workspace.plan(before, request)
    plan = plan.only(pair for pair in plan.pairs if is_needed(pair, plan.validator(pair)))
    return workspace.run(plan, cancelled)
