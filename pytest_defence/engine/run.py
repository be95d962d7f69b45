"""A plan with its results, and the counts that every report ends with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, get_args

from pytest_defence.engine.plan import Plan
from pytest_defence.model import (
    POSSIBLE_FIX,
    Clean,
    Fixed,
    NoVerdict,
    Pair,
    Result,
    Skipped,
    Status,
    diagnostics_of,
)
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten

Progress: TypeAlias = Callable[[str, Sequence[Pair]], Callable[[Result], object] | None]
"""A callback for each stage of some work and its pairs. It may return one for each result."""
GapKind: TypeAlias = Literal["no_verdict", "unreached", "excused", "unavailable", "left_out"]
"""Why a pair was not checked, the gravest first. The last two are skips."""


class Counts(NamedTuple):
    """The totals of a run, in files. A file can both have findings and be not checked."""

    checked: int
    """Every validator that was asked about it gave a verdict."""
    with_findings: int
    not_checked: int
    """At least one validator skipped it or gave no verdict."""
    unmatched: int
    deselected: int
    """This one counts pairs, not files."""
    left_out: int
    """The unchecked files that validators only chose to pass over, as a config may ask."""


class Gap(NamedTuple):
    """One cause for which a validator did not check some files."""

    kind: GapKind
    validator: str
    reason: str
    files: list[str]

    @property
    def fails(self) -> bool:
        return self.kind in ("no_verdict", "unreached")


class Fixes(NamedTuple):
    files: Sequence[Fixed]
    known: Sequence[Result] = ()
    """Raw results that still hold, since there was nothing to write."""
    accepted: int = 0
    """How many findings the record accepted in the files that were then written."""
    beyond_layout: Mapping[str, Revision] = {}
    """The written fixes that changed more than layout."""

    @property
    def written(self) -> set[str]:
        return {fixed.path for fixed in self.files if not fixed.refusal}


@dataclass(eq=False, repr=False)
class Run:
    plan: Plan
    results: list[Result] = field(default_factory=list)
    has_record: bool = False
    fixes: Fixes | None = None
    """What fixing did before the run, if it was asked for."""
    _sifted: tuple[object, int, list[Result]] = field(default=(None, 0, []), init=False)

    @property
    def eventful(self) -> list[Result]:
        """The results that say more than that a file passed. In a sweep they are few."""
        source, count, eventful = self._sifted
        if source is not self.results or count != len(self.results):
            eventful = [
                result
                for result in self.results
                if type(result.verdict) is not Clean
                or result.verdict.diagnostics
                or result.notes
                or result.accepted
                or result.waived
            ]
            self._sifted = self.results, len(self.results), eventful
        return eventful

    def shown(self, file: str) -> str:
        """Return a file's name as the user would type it, so that a terminal can open it."""
        root, cwd = self.plan.tree.root, self.plan.request.cwd
        name = flatten(file if cwd == root else relpath(root / file, cwd))
        return f"./{name}" if name.lstrip().startswith("::") else name  # CI would obey the line.

    def warn(self, warning: str) -> None:
        if warning not in self.plan.warnings:
            self.plan = self.plan._replace(warnings=(*self.plan.warnings, warning))

    def having(self, *statuses: Status) -> list[Result]:
        results = self.results if "clean" in statuses else self.eventful
        return [result for result in results if result.verdict.status in statuses]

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
        return Counter(d.code or r.pair.validator for r in self.eventful for d in r.accepted)

    @property
    def waived(self) -> int:
        """How many findings are shown as warnings, and do not fail."""
        return sum(result.waived for result in self.eventful)

    @property
    def fixable(self) -> tuple[int, int]:
        """How many findings ``defence fix`` would fix, and how many more it might."""
        fixes = [
            self.plan.validator(result.pair).fix_for(diagnostic)
            for result in self.having("finding")
            for diagnostic in diagnostics_of(result.verdict)
        ]
        return sum(fix not in (None, POSSIBLE_FIX) for fix in fixes), fixes.count(POSSIBLE_FIX)

    @property
    def fixed_accepted_findings(self) -> bool:
        """Whether fixing has taken away findings that the record accepts."""
        written = self.fixes.written if self.fixes else ()
        left = sum(len(r.accepted) for r in self.eventful if r.pair.path in written)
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
        unanswered = self.having("skipped", "no_verdict")
        unchecked = {result.pair.path for result in unanswered}
        missed = {result.pair.path for result in unanswered if gap_in(result) != "left_out"}
        return Counts(
            len(files - unchecked),
            len(faulty),
            len(unchecked),
            len(self.plan.unmatched),
            self.plan.deselected,
            len(unchecked - missed),
        )

    def by_validator(self) -> dict[str, Counter[Status]]:
        counts: dict[str, Counter[Status]] = {name: Counter() for name in self.plan.validators}
        seen = Counter((result.pair.validator, result.verdict.status) for result in self.results)
        for (name, status), count in seen.items():
            counts[name][status] = count
        return {name: statuses for name, statuses in counts.items() if statuses}

    def gaps(self) -> list[Gap]:
        """Return each cause for which a selected pair was not checked, the gravest first."""
        groups: dict[tuple[GapKind, str, str], list[str]] = {}
        for result in self.eventful:
            if isinstance(verdict := result.verdict, Skipped | NoVerdict):
                cause = gap_in(result), result.pair.validator, verdict.reason
                groups.setdefault(cause, []).append(result.pair.path)
        if self.unreached:
            reached = {result.pair for result in self.results}
            for path, name in (pair for pair in self.plan.pairs if pair not in reached):
                groups.setdefault(("unreached", name, "the run stopped first"), []).append(path)
        gaps = (Gap(*cause, files) for cause, files in groups.items())
        return sorted(gaps, key=lambda gap: get_args(GapKind).index(gap.kind))


def gap_in(result: Result) -> GapKind:
    """Classify a result that was skipped or has no verdict."""
    if isinstance(result.verdict, Skipped):
        return "unavailable" if result.verdict.unavailable else "left_out"
    return "excused" if result.excused else "no_verdict"


def unwatched(stage: str, pairs: Sequence[Pair]) -> None:
    """Ignore progress. This is the ``Progress`` of work that nobody watches."""
