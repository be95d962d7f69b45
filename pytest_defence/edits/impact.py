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

from pytest_defence.edits.buffers import (
    Cancellation,
    Cancelled,
    check_in_mirror,
    chosen,
    mirrored,
    pairs_for,
    project_files,
)
from pytest_defence.engine.identity import brought
from pytest_defence.engine.quote import read_inside
from pytest_defence.engine.validators import Validator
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
from pytest_defence.text import decode
from pytest_defence.workspace import Project

MAX_DEPENDANTS = 2000
"""For one validator. The files nearest to the change come first."""
_BEYOND_BOUND = NoVerdict(f"only the {MAX_DEPENDANTS:,} files nearest to the change are compared")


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
    project: Project,
    buffers: Mapping[str, bytes],
    *,
    validators: Collection[str] | None = None,
    cancellation: Cancellation | None = None,
) -> dict[str, Impact]:
    """For each buffer, what the whole change breaks according to the validators that read it."""
    programs = [each for each in chosen(project, validators) if each.program_scoped]
    readers = {file: {each.name for each in programs if _reads(each, file)} for file in buffers}
    names = {name for each in readers.values() for name in each}
    gains = _gains(project, buffers, names, cancellation) if names else {}
    return {
        file: _summary({pair: each for pair, each in gains.items() if pair.validator in own})
        for file, own in readers.items()
    }


def _reads(validator: Validator, file: str) -> bool:
    setup = (*validator.adapter.markers, *validator.adapter.config_files)
    return bool(validator.select([file])) or os.path.basename(file) in setup


def _gains(
    project: Project,
    buffers: Mapping[str, bytes],
    names: Collection[str],
    cancellation: Cancellation | None,
) -> dict[Pair, Verdict]:
    """For each other file, a finding with what it gained, ``Clean`` for nothing, or why not."""
    on_disk = project_files(project)
    others = pairs_for(project, (f for f in on_disk - buffers.keys() if _own(project, f)), names)
    asked = [pair for name in names for pair in _nearest(others, name, buffers)]

    def run(change: Mapping[str, bytes], edited: Collection[str]) -> dict[Pair, Verdict]:
        pairs = sorted([*asked, *pairs_for(project, edited, names)])
        try:
            with mirrored(project, change) as mirror:
                results = check_in_mirror(project, mirror, pairs, cancellation=cancellation)
        except Cancelled as stopped:
            return dict.fromkeys(pairs, NoVerdict(str(stopped), timeout=True))
        return {result.pair: result.verdict for result in results}

    after = run(buffers, buffers) if asked else {}
    suspects = [pair for pair in asked if diagnostics_of(after[pair])]
    before = run({}, on_disk & buffers.keys()) if suspects else {}
    gains = {pair: after.get(pair, _BEYOND_BOUND) for pair in others}
    return gains | {pair: _gain(project, pair, before[pair], after[pair]) for pair in suspects}


def _own(project: Project, file: str) -> bool:
    return not os.path.islink(project.root / file)


def _nearest(pairs: Sequence[Pair], validator: str, edited: Collection[str]) -> list[Pair]:
    around = {directory for file in edited for directory in PurePath(file).parents}

    def shared_depth(pair: Pair) -> int:
        return len(around.intersection(PurePath(pair.path).parents))

    own = (pair for pair in pairs if pair.validator == validator)
    return sorted(own, key=shared_depth, reverse=True)[:MAX_DEPENDANTS]


def _gain(project: Project, pair: Pair, before: Verdict, after: Verdict) -> Verdict:
    if _is_unknown(before):
        return before
    try:
        text = decode(read_inside(project.root)(pair.path), "replace")
    except OSError as error:
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    gained = brought(diagnostics_of(before), text, diagnostics_of(after), text)
    return Finding(tuple(gained)) if gained else Clean()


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
