"""Before and after: which findings an edit brought, and whether they undo it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import final

from pytest_defence.adapters.parser import DUPLICATE_KEY
from pytest_defence.catalogue import is_parse_failure
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.model import (
    NOT_CHECKED,
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Result,
    diagnostics_of,
)
from pytest_defence.tree import Tree


@final
@dataclass(frozen=True, slots=True)
class Change:
    """What one validator said of one file, before an edit and after it."""

    before: Result | None
    """``None`` if it was not measured: a new file, the slow tier, a skip or no verdict."""
    after: Result
    new: tuple[Diagnostic, ...] = ()
    """What it did not say before. Without a baseline, all that it says."""
    regressed: bool = False
    rolls_back: bool = False
    """It regressed, and the validator undoes such edits."""

    @property
    def validator(self) -> str:
        return self.after.pair.validator

    @property
    def counts(self) -> tuple[int | None, int | None]:
        """The findings before and after. ``None`` is "not measured", which is not 0."""
        return _count(self.before), _count(self.after)

    @property
    def not_checked(self) -> bool:
        return isinstance(self.after.verdict, NoVerdict) and not self.after.excused


def compare(before: Run | None, after: Run) -> list[Change]:
    """A change for each result of ``after``. A link and the file behind it count as one file."""
    now = after.plan.tree
    then = before.plan.tree if before else now
    real = cache(then.resolve)
    baselines = {
        (real(each.pair.path), each.pair.validator): each
        for each in map(_about_the_file, before.results if before else ())
        if _count(each) is not None
    }
    broken = {
        file
        for (file, _), each in baselines.items()
        if before and fails_to_parse(before.plan.validator(each.pair), each)
    }
    changes = []
    for result in map(_about_the_file, after.results):
        file, validator = real(result.pair.path), after.plan.validator(result.pair)
        baseline = baselines.get((file, validator.name))
        fresh = _fresh(baseline, then, result, now)
        # What a tool makes of a file that does not parse is no measure of the next step in
        # repairing it, which may move the error or uncover others.
        repairing = file in broken and (
            baseline is None
            or isinstance(baseline.verdict, Finding)
            or fails_to_parse(validator, baseline)
        )
        regressed = not repairing and _is_worse(validator, baseline, result, fresh)
        changes.append(
            Change(baseline, result, fresh, regressed, regressed and validator.rolls_back)
        )
    return changes


def _about_the_file(result: Result) -> Result:
    """Without the record's complaint that it expected no verdict, which is no fault of an edit."""
    verdict = result.verdict
    if not (isinstance(verdict, Finding) and verdict.diagnostics):
        return result
    rest = tuple(each for each in verdict.diagnostics if each.code != NOT_CHECKED)
    faulty = rest or verdict.unlisted
    return result._replace(verdict=replace(verdict, diagnostics=rest) if faulty else Clean())


def _count(result: Result | None) -> int | None:
    if result and isinstance(result.verdict, Finding):
        return result.verdict.count
    return 0 if result and isinstance(result.verdict, Clean) else None


def fails_to_parse(validator: Validator, result: Result) -> bool:
    verdict = result.verdict
    found = (*(verdict.diagnostics if isinstance(verdict, Finding) else ()), *result.accepted)
    if result.resolved_to:
        return False
    if validator.syntax and (found or isinstance(verdict, Finding)):
        return not found or any(each.code != DUPLICATE_KEY for each in found)
    return any(is_parse_failure(each, validator.adapter) for each in found)


def _fresh(before: Result | None, old: Tree, after: Result, new: Tree) -> tuple[Diagnostic, ...]:
    said = diagnostics_of(after.verdict)
    if before is None or not (said or after.notes):
        return said
    from pytest_defence.engine.identity import new_findings

    then = now = ""
    if not after.resolved_to:  # Else the lines are another file's.
        then, now = old.text_if_any(before.pair.path), new.text_if_any(after.pair.path)
    fresh = new_findings(diagnostics_of(before.verdict), then, said, now)
    noted = {(each.file, each.code, each.msg) for each in before.notes}
    return (*fresh, *(d for d in after.notes if (d.file, d.code, d.msg) not in noted))


def _is_worse(
    validator: Validator, before: Result | None, after: Result, fresh: Sequence[Diagnostic]
) -> bool:
    verdict = after.verdict
    if not isinstance(verdict, Finding):
        return False
    if before is None or not isinstance(before.verdict, Finding):
        return True
    if fails_to_parse(validator, after) or verdict.unlisted > before.verdict.unlisted:
        return True
    warnings_fail_it = all(each.severity != "error" for each in verdict.diagnostics)
    own = [each for each in fresh if each not in after.notes]
    return any(warnings_fail_it or each.severity == "error" for each in own)
