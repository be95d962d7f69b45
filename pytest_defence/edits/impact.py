"""What a change breaks in the files that it does not touch.

The program-scoped validators run with the change and without it, and only the difference is
kept. Finding none proves nothing: a dependant may be one that no tool can see.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from pytest_defence.engine.compare import Change, compare
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.planner import selected
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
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
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.tree.overlay import Overlay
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

    def without_repeats(self, results: Sequence[Result]) -> list[Result]:
        """The edited files' results, less their notes of what ``breaks`` says too."""
        told = {
            (pair, said.line, said.col, said.msg)
            for pair, verdict, *_ in self.breaks
            for said in diagnostics_of(verdict)
        }

        def untold(result: Result) -> Iterator[Diagnostic]:
            for note in result.notes:
                if ((note.file, result.pair.validator), note.line, note.col, note.msg) not in told:
                    yield note

        return [each._replace(notes=tuple(untold(each))) for each in results]


def impact_of(
    workspace: Workspace, edit: Plan, cancelled: Cancellation | None = None
) -> dict[str, Impact]:
    """For each file of an edit, what all of it breaks according to the validators that read it."""
    files = [os.path.relpath(each.path, workspace.root) for each in edit.request.targets or ()]
    readers = {file: set(_readers(workspace, edit, file)) for file in files}
    names = tuple(sorted({name for each in readers.values() for name in each}))
    gains = _gains(workspace, edit.tree, files, names, cancelled) if names else {}
    return {
        file: _summary({pair: each for pair, each in gains.items() if pair.validator in own})
        for file, own in readers.items()
    }


def _readers(workspace: Workspace, edit: Plan, file: str) -> Iterator[str]:
    own, part = workspace.locate(file)[1], edit.part_for(file)
    for each in selected(part.validators, edit.request.select, edit.validators):
        if each.program_scoped and (
            each.select([own]) or os.path.basename(own) in each.setup_files
        ):
            yield each.name


def _gains(
    workspace: Workspace,
    tree: Tree,
    edited: Collection[str],
    names: tuple[str, ...],
    cancelled: Cancellation | None,
) -> dict[Pair, Verdict]:
    """For each other file, a finding with what it gained, ``Clean`` for nothing, or why not."""
    request = Request(workspace.root, select=names, no_cache=True, edit=True)
    changed = {*edited, *map(tree.real_name, edited)}
    whole = workspace.plan(tree, request)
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
    if suspects := {pair for pair in asked if diagnostics_of(gains[pair])}:
        before = run(workspace.plan(Overlay(workspace.tree, {}), request))  # In a mirror too.
        gains |= {
            c.after.pair: _gain(c) for c in compare(before, after) if c.after.pair in suspects
        }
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
    return Finding(gained) if gained else Clean()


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
    )
