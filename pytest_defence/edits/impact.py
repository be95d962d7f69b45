"""What a change breaks in the files that it does not touch.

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
"""For one validator. The files nearest to the change come first."""
_BEYOND_BOUND: Verdict = NoVerdict(
    f"only the {MAX_DEPENDANTS:,} files nearest to the change are compared"
)


@dataclass(frozen=True)
class Impact:
    status: Literal["computed", "not_applicable", "unavailable", "disabled"]
    breaks: Sequence[Result] = ()
    """Each holds only the diagnostics that its file gained."""
    compared: int = 0
    """How many other files had a verdict both with the change and without it."""
    total: int = 0
    reason: str | None = None
    """Why the rest had none."""
    is_faulty: bool = False
    """That is more than a tool that is not installed."""

    @property
    def files(self) -> list[str]:
        """Those that gained findings."""
        return sorted({each.pair.path for each in self.breaks})

    def without_repeats(self, results: Sequence[Result]) -> list[Result]:
        """The edited files' results, less their notes of what ``breaks`` says too."""
        return [r._replace(notes=self.untold(r.pair.validator, r.notes)) for r in results]

    def untold(self, validator: str, said: Sequence[Diagnostic]) -> tuple[Diagnostic, ...]:
        """What a validator said along with an edited file, less what ``breaks`` says too."""
        told = {
            (pair.path, each.line, each.col, each.msg)
            for pair, verdict, *_ in self.breaks
            if said and pair.validator == validator
            for each in diagnostics_of(verdict)
        }
        return tuple(d for d in said if (d.file, d.line, d.col, d.msg) not in told)


def impact_between(
    workspace: Workspace,
    before: Tree,
    after: Tree,
    changed: Collection[str],
    wanted: Callable[[Validator], object] = lambda validator: True,
    cancelled: Cancellation | None = None,
) -> Impact:
    """What the other files gain from one tree to the next, by the ``wanted`` validators.

    ``changed`` names each file that was edited, made or removed, so both ends of a move. Either
    tree may be the disk. If the files cannot be compared, that is said and not raised.
    """
    readers = {
        each.name
        for file in changed
        for each in _readers(workspace, file, (before, after))
        if wanted(each)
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
    """For each part of an unsaved change, what all of it breaks by the validators of that part.

    A part is the names of one file: its own, or both ends of its move.
    """
    trees = (workspace.tree, after)
    readers = {
        part: {each.name for file in files for each in _readers(workspace, file, trees, select)}
        for part, files in parts.items()
    }
    changed = {file for files in parts.values() for file in files}
    gains = _gains(workspace, *trees, changed, set().union(*readers.values()), cancelled)
    return {
        part: _summary({pair: each for pair, each in gains.items() if pair.validator in own})
        for part, own in readers.items()
    }


def impact_of(workspace: Workspace, edit: Plan) -> dict[str, Impact]:
    """The same for each file of an edit's plan."""
    files = (relpath(each.path, workspace.root) for each in edit.request.targets or ())
    return impacts_of(workspace, edit.tree, {file: [file] for file in files}, edit.request.select)


def _readers(
    workspace: Workspace, file: str, trees: Sequence[Tree], select: Sequence[str] = ()
) -> Iterator[Validator]:
    """The program-scoped validators that read a file in any of the trees."""
    project, own = workspace.locate(file)
    everyone = [each.name for each in workspace.validators]
    for each in selected(project.validators, select, everyone):
        if each.program_scoped and (
            os.path.basename(own) in each.setup_files
            or any(each.on(tree.at(project.root, tree.top)).select([own]) for tree in trees)
        ):
            yield each


def _gains(
    workspace: Workspace,
    old: Tree,
    new: Tree,
    edited: Collection[str],
    names: Collection[str],
    cancelled: Cancellation | None,
) -> dict[Pair, Verdict]:
    """For each other file, a finding with what it gained, ``Clean`` for nothing, or why not."""
    if not names:
        return {}
    request = Request(workspace.root, select=tuple(sorted(names)), no_cache=True, edit=True)
    changed = {*edited, *map(new.real_name, edited)}
    whole = workspace.plan(new, request)
    others = [pair for pair in whole.pairs if pair.path not in changed]
    asked = {pair for name in names for pair in _nearest(others, name, edited)}
    if not asked:
        return {}

    def run(plan: Plan) -> Run:
        wanted = (pair for pair in plan.pairs if pair in asked or pair.path in changed)
        return workspace.run(plan.only(wanted), cancelled)

    after = run(whole)
    gains = dict.fromkeys(others, _BEYOND_BOUND) | {
        pair: verdict for pair, verdict, *_ in after.results if pair in asked
    }
    if suspects := {p for p in asked if isinstance(gains[p], Finding) or diagnostics_of(gains[p])}:
        before = run(workspace.plan(old, request))
        changes = compare(before, after, moves={})
        gains |= {c.after.pair: _gain(c) for c in changes if c.after.pair in suspects}
        gains |= {p: v for p, v, *_ in before.results if p in suspects and _is_unknown(v)}
    return gains


def _nearest(pairs: Sequence[Pair], validator: str, edited: Collection[str]) -> list[Pair]:
    around = {directory for file in edited for directory in PurePath(file).parents}

    def shared_depth(pair: Pair) -> int:
        return len(around.intersection(PurePath(pair.path).parents))

    own = (pair for pair in pairs if pair.validator == validator)
    return sorted(own, key=shared_depth, reverse=True)[:MAX_DEPENDANTS]


def _gain(change: Change) -> Verdict:
    gained = tuple(each for each in change.new if each not in change.after.notes)
    if gained or not change.regressed:
        return Finding(gained) if gained else Clean()
    before, after = change.counts  # The tool counted more than it listed.
    return Finding((), max(1, (after or 0) - (before or 0)))


def _is_unknown(verdict: Verdict) -> bool:
    return isinstance(verdict, NoVerdict) or (isinstance(verdict, Skipped) and verdict.unavailable)


def _summary(gains: Mapping[Pair, Verdict]) -> Impact:
    """A file that its tool declines is no part of the program, and is not counted."""
    unknown = {
        pair: verdict.reason
        for pair, verdict in gains.items()
        if isinstance(verdict, NoVerdict | Skipped) and _is_unknown(verdict)
    }
    known = {pair.path for pair, each in gains.items() if isinstance(each, Clean | Finding)}
    unchecked = {pair.path for pair in unknown}
    return Impact(
        status="computed" if known else "unavailable" if unknown else "not_applicable",
        breaks=[Result(pair, each) for pair, each in gains.items() if isinstance(each, Finding)],
        compared=len(known - unchecked),
        total=len(known | unchecked),
        reason=next((f"{pair.validator}: {why}" for pair, why in unknown.items()), None),
        is_faulty=any(isinstance(each, NoVerdict) for each in gains.values()),
    )
