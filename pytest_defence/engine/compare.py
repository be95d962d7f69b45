"""Before and after: which findings an edit brought, and whether they undo it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import final

from pytest_defence.adapters.parser import DUPLICATE_KEY
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Result, diagnostics_of
from pytest_defence.rules.parsing import is_parse_failure
from pytest_defence.text import decode


@final
@dataclass(frozen=True, slots=True)
class Comparison:
    """What one validator said of one file, before an edit and after it."""

    before: Result | None
    """``None`` if it was not measured: a new file, the slow tier, a skip or no verdict."""
    after: Result
    new: tuple[Diagnostic, ...]
    """What it did not say before. Without a baseline, all that it says."""
    regressed: bool
    rolls_back: bool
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


def compare(
    validators: Mapping[str, Validator],
    before: Sequence[Result],
    after: Sequence[Result],
    old: bytes,
    new: bytes,
) -> list[Comparison]:
    """Compare the results for one file, whose content went from ``old`` to ``new``."""
    before, after = (list(map(_about_the_file, results)) for results in (before, after))
    baselines = {each.pair.validator: each for each in before if _count(each) is not None}
    was_broken = any(_fails_to_parse(validators[name], each) for name, each in baselines.items())
    comparisons = []
    for result in after:
        validator = validators[result.pair.validator]
        baseline = baselines.get(validator.name)
        fresh = _fresh(baseline, result, old, new)
        # What a tool makes of a file that does not parse is no measure of the next step in
        # repairing it, which may move the error or uncover others.
        repairing = was_broken and (
            baseline is None
            or isinstance(baseline.verdict, Finding)
            or _fails_to_parse(validator, baseline)
        )
        regressed = not repairing and _is_worse(validator, baseline, result, fresh)
        rolls_back = regressed and validator.rolls_back
        comparisons.append(Comparison(baseline, result, fresh, regressed, rolls_back))
    return comparisons


def _about_the_file(result: Result) -> Result:
    """Without the record's complaint that it expected no verdict, which is no fault of an edit."""
    verdict = result.verdict
    if not (isinstance(verdict, Finding) and verdict.diagnostics):
        return result
    from pytest_defence.rules.base import NOT_CHECKED

    rest = tuple(each for each in verdict.diagnostics if each.code != NOT_CHECKED)
    faulty = rest or verdict.unlisted
    return result._replace(verdict=replace(verdict, diagnostics=rest) if faulty else Clean())


def _count(result: Result | None) -> int | None:
    if result and isinstance(result.verdict, Finding):
        return result.verdict.count
    return 0 if result and isinstance(result.verdict, Clean) else None


def _fails_to_parse(validator: Validator, result: Result) -> bool:
    verdict = result.verdict
    found = (*(verdict.diagnostics if isinstance(verdict, Finding) else ()), *result.accepted)
    if result.resolved_to:
        return False
    if validator.syntax and (found or isinstance(verdict, Finding)):
        return not found or any(each.code != DUPLICATE_KEY for each in found)
    return any(map(is_parse_failure, found))


def _fresh(before: Result | None, after: Result, old: bytes, new: bytes) -> tuple[Diagnostic, ...]:
    said = diagnostics_of(after.verdict)
    if before is None or not (said or after.notes):
        return said
    from pytest_defence.engine.identity import brought

    # The lines that `resolve` has a tool cite are another file's.
    then, now = ("", "") if after.resolved_to else (decode(old, "replace"), decode(new, "replace"))
    fresh = brought(diagnostics_of(before.verdict), then, said, now)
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
    if _fails_to_parse(validator, after) or verdict.unlisted > before.verdict.unlisted:
        return True
    warnings_fail_it = all(each.severity != "error" for each in verdict.diagnostics)
    own = [each for each in fresh if each not in after.notes]
    return any(warnings_fail_it or each.severity == "error" for each in own)
