"""A plan with its results, and the counts that every report ends with."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_defence.engine.plan import Plan
from pytest_defence.model import (
    PERHAPS,
    Clean,
    Fixed,
    NoVerdict,
    Result,
    Skipped,
    Status,
    diagnostics_of,
)
from pytest_defence.text import flatten


class Counts(NamedTuple):
    """Of files, except the last. A file can both have findings and be not checked."""

    checked: int
    """Every validator that was asked about it gave a verdict."""
    with_findings: int
    not_checked: int
    """At least one validator skipped it or gave no verdict."""
    unmatched: int
    deselected: int
    """Pairs."""


class Fixes(NamedTuple):
    files: Sequence[Fixed]
    known: Sequence[Result] = ()
    """Raw results that still hold, since there was nothing to write."""
    accepted: int = 0
    """How many findings the record accepted in the files that were then written."""

    @property
    def written(self) -> set[str]:
        return {each.path for each in self.files if not each.refusal}


@dataclass(eq=False, repr=False)
class Run:
    plan: Plan
    results: list[Result] = field(default_factory=list)
    has_record: bool = False
    fixes: Fixes | None = None
    """What fixing did before the run, if it was asked for."""

    def shown(self, file: str) -> str:
        """A project-relative name as the user would type it, so that a terminal can open it."""
        root, cwd = self.plan.tree.root, self.plan.request.cwd
        return flatten(file if cwd == root else os.path.relpath(root / file, cwd))

    def warn(self, warning: str) -> None:
        if warning not in self.plan.warnings:
            self.plan = self.plan._replace(warnings=(*self.plan.warnings, warning))

    def having(self, *statuses: Status) -> list[Result]:
        return [result for result in self.results if result.verdict.status in statuses]

    @property
    def failed(self) -> bool:
        return bool(self.having("finding") or self.unexcused)

    @property
    def unexcused(self) -> list[Result]:
        """The results with no verdict, except those that the record expects to have none."""
        return [result for result in self.having("no_verdict") if not result.excused]

    @property
    def accepted(self) -> Counter[str]:
        """How many findings the record accepted, by identifier."""
        return Counter(d.code or r.pair.validator for r in self.results for d in r.accepted)

    @property
    def mendable(self) -> tuple[int, int]:
        """How many findings ``defence fix`` would mend, and how many more it might."""
        fixes = [
            self.plan.validator(result.pair).fix_for(said)
            for result in self.having("finding")
            for said in diagnostics_of(result.verdict)
        ]
        return sum(fix not in (None, PERHAPS) for fix in fixes), fixes.count(PERHAPS)

    @property
    def outran_the_record(self) -> bool:
        """Whether fixing has taken away findings that the record accepts."""
        written = self.fixes.written if self.fixes else ()
        left = sum(len(each.accepted) for each in self.results if each.pair.path in written)
        return bool(self.fixes and left < self.fixes.accepted)

    @property
    def assumed(self) -> Counter[str]:
        """How many pairs are clean on the word of an exit status alone, by validator."""
        return Counter(
            result.pair.validator
            for result in self.results
            if isinstance(result.verdict, Clean) and result.verdict.evidence == "assumed"
        )

    @property
    def unreached(self) -> int:
        """Pairs that were selected, but that the run stopped short of."""
        return max(0, len(self.plan.pairs) - len(self.results))

    def counts(self) -> Counts:
        files = {result.pair.path for result in self.results}
        faulty = {result.pair.path for result in self.having("finding")}
        unchecked = {result.pair.path for result in self.having("skipped", "no_verdict")}
        return Counts(
            len(files - unchecked),
            len(faulty),
            len(unchecked),
            len(self.plan.unmatched),
            self.plan.deselected,
        )

    def by_validator(self) -> dict[str, Counter[Status]]:
        counts: dict[str, Counter[Status]] = {name: Counter() for name in self.plan.validators}
        seen = Counter((result.pair.validator, result.verdict.status) for result in self.results)
        for (name, status), count in seen.items():
            counts[name][status] = count
        return {name: each for name, each in counts.items() if each}

    def causes(self, status: Status, *, excused: bool = False) -> dict[tuple[str, str], list[str]]:
        """The files with no verdict, or those skipped, by validator and reason."""
        groups: dict[tuple[str, str], list[str]] = {}
        for result in self.having(status):
            pair, verdict = result.pair, result.verdict
            if isinstance(verdict, Skipped | NoVerdict) and result.excused == excused:
                groups.setdefault((pair.validator, verdict.reason), []).append(pair.path)
        return groups
