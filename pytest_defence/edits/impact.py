"""Finds what a change breaks in the files that it does not touch.

The program-scoped validators run with the change and without it, and only the difference is
kept. Finding none proves nothing: a dependant may be one that no tool can see.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from pytest_defence.engine.comparison.compare import Change, compare
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.planning.planner import selected
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Pair,
    Result,
    Skipped,
    Verdict,
    diagnostics_of,
)
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace

MAX_DEPENDANTS = 2000
"""How many files one validator compares. Those nearest to the change come first."""
_BEYOND_BOUND: Verdict = NoVerdict(
    f"only the {MAX_DEPENDANTS:,} files nearest to the change are compared"
)


@dataclass(frozen=True)
class Impact:
    status: Literal["computed", "not_applicable", "unavailable", "disabled"]
    breaks: Sequence[Result] = ()
    """The results of the files that gained findings, each with only the new diagnostics."""
    compared: int = 0
    """How many other files had a verdict both with the change and without it."""
    total: int = 0
    reason: str | None = None
    """Why the remaining files could not be compared."""
    is_faulty: bool = False
    """Whether the comparison failed for another reason than a tool that is not installed."""

    @property
    def files(self) -> list[str]:
        """Return the paths of the files that gained findings."""
        return sorted({result.pair.path for result in self.breaks})

    def without_repeats(self, results: Sequence[Result]) -> list[Result]:
        """Return the edited files' results, without the notes that ``breaks`` repeats."""
        return [
            result._replace(notes=self.unreported(result.pair.validator, result.notes))
            for result in results
        ]

    def unreported(
        self, validator: str, diagnostics: Sequence[Diagnostic]
    ) -> tuple[Diagnostic, ...]:
        """Return a validator's diagnostics, without those that ``breaks`` already holds."""
        if not diagnostics:
            return ()
        reported = set()
        for pair, verdict, *_ in self.breaks:
            if pair.validator == validator:
                for diagnostic in diagnostics_of(verdict):
                    reported.add((pair.path, diagnostic.line, diagnostic.col, diagnostic.msg))
        return tuple(
            diagnostic
            for diagnostic in diagnostics
            if (diagnostic.file, diagnostic.line, diagnostic.col, diagnostic.msg) not in reported
        )


def impact_between(
    workspace: Workspace,
    before: Tree,
    after: Tree,
    changed: Collection[str],
    wanted: Callable[[Validator], object] = lambda validator: True,
    cancelled: Cancellation | None = None,
) -> Impact:
    """Return the findings that other files gain between two trees, by the ``wanted`` validators.

    ``changed`` names each file that was edited, made or removed, so both ends of a move. Either
    tree may be the disk. If the files cannot be compared, the result says so and nothing is raised.
    """
    readers = {
        validator.name
        for file in changed
        for validator in _readers(workspace, file, (before, after))
        if wanted(validator)
    }
    try:
        return _summary(_gains(workspace, before, after, changed, readers, cancelled))
    except UsageError as error:
        return Impact("unavailable", reason=str(error), is_faulty=True)


def impacts_of(
    workspace: Workspace,
    after: Tree,
    parts: Mapping[str, Collection[str]],
    select: Sequence[str] = (),
    cancelled: Cancellation | None = None,
) -> dict[str, Impact]:
    """Return, for each part of an unsaved change, what the whole breaks by that part's validators.

    A part is the names of one file: its own, or both ends of its move.
    """
    trees = (workspace.tree, after)
    readers: dict[str, set[str]] = {part: set() for part in parts}
    for part, files in parts.items():
        for file in files:
            readers[part].update(reader.name for reader in _readers(workspace, file, trees, select))
    changed = {file for files in parts.values() for file in files}
    gains = _gains(workspace, *trees, changed, set().union(*readers.values()), cancelled)
    return {
        part: _summary({pair: gain for pair, gain in gains.items() if pair.validator in names})
        for part, names in readers.items()
    }


def impact_of(workspace: Workspace, edit: Plan) -> dict[str, Impact]:
    """Return what an unsaved edit breaks, for each file that its plan targets."""
    files = (relpath(target.path, workspace.root) for target in edit.request.targets or ())
    return impacts_of(workspace, edit.tree, {file: [file] for file in files}, edit.request.select)


def _readers(
    workspace: Workspace, file: str, trees: Sequence[Tree], select: Sequence[str] = ()
) -> Iterator[Validator]:
    """Yield the program-scoped validators that read a file in any of the trees."""
    project, name = workspace.locate(file)
    all_names = [validator.name for validator in workspace.validators]
    for validator in selected(project.validators, select, all_names):
        if validator.program_scoped and (
            os.path.basename(name) in validator.setup_files
            or any(validator.on(tree.at(project.root, tree.top)).select([name]) for tree in trees)
        ):
            yield validator


def _gains(
    workspace: Workspace,
    old: Tree,
    new: Tree,
    edited: Collection[str],
    validators: Collection[str],
    cancelled: Cancellation | None,
) -> dict[Pair, Verdict]:
    """Map each unedited pair to a finding of what it gained, ``Clean``, or why that is unknown."""
    if not validators:
        return {}
    request = Request(workspace.root, select=tuple(sorted(validators)), no_cache=True, edit=True)
    changed = {*edited, *map(new.real_name, edited)}
    full_plan = workspace.plan(new, request)
    others = [pair for pair in full_plan.pairs if pair.path not in changed]
    nearest = {pair for name in validators for pair in _nearest(others, name, edited)}
    if not nearest:
        return {}

    def run(plan: Plan) -> Run:
        wanted = (pair for pair in plan.pairs if pair in nearest or pair.path in changed)
        return workspace.run(plan.only(wanted), cancelled)

    after = run(full_plan)
    gains = dict.fromkeys(others, _BEYOND_BOUND) | {
        pair: verdict for pair, verdict, *_ in after.results if pair in nearest
    }
    suspects = {
        pair for pair in nearest if isinstance(gains[pair], Finding) or diagnostics_of(gains[pair])
    }
    if suspects:
        before = run(workspace.plan(old, request))
        for change in compare(before, after, moves={}):
            if change.after.pair in suspects:
                gains[change.after.pair] = _gain(change)
        for pair, verdict, *_ in before.results:
            if pair in suspects and _is_unknown(verdict):
                gains[pair] = verdict
    return gains


def _nearest(pairs: Sequence[Pair], validator: str, edited: Collection[str]) -> list[Pair]:
    edited_directories = {directory for file in edited for directory in PurePath(file).parents}

    def shared_depth(pair: Pair) -> int:
        return len(edited_directories.intersection(PurePath(pair.path).parents))

    candidates = (pair for pair in pairs if pair.validator == validator)
    return sorted(candidates, key=shared_depth, reverse=True)[:MAX_DEPENDANTS]


def _gain(change: Change) -> Verdict:
    gained = tuple(diagnostic for diagnostic in change.new if diagnostic not in change.after.notes)
    if gained:
        return Finding(gained)
    if not change.regressed:
        return Clean()
    before, after = change.counts  # The tool counted more than it listed.
    return Finding((), max(1, (after or 0) - (before or 0)))


def _is_unknown(verdict: Verdict) -> bool:
    return isinstance(verdict, NoVerdict) or (isinstance(verdict, Skipped) and verdict.unavailable)


def _summary(gains: Mapping[Pair, Verdict]) -> Impact:
    """Sum up the gains. A file that its tool declines is outside the program, and not counted."""
    unknown = {
        pair: verdict.reason
        for pair, verdict in gains.items()
        if isinstance(verdict, NoVerdict | Skipped) and _is_unknown(verdict)
    }
    known = {pair.path for pair, gain in gains.items() if isinstance(gain, Clean | Finding)}
    unchecked = {pair.path for pair in unknown}
    status: Literal["computed", "not_applicable", "unavailable"] = "not_applicable"
    if known:
        status = "computed"
    elif unknown:
        status = "unavailable"
    return Impact(
        status=status,
        breaks=[Result(pair, gain) for pair, gain in gains.items() if isinstance(gain, Finding)],
        compared=len(known - unchecked),
        total=len(known | unchecked),
        reason=next((f"{pair.validator}: {reason}" for pair, reason in unknown.items()), None),
        is_faulty=any(isinstance(gain, NoVerdict) for gain in gains.values()),
    )
