"""Before and after: which findings an edit brought, and whether they undo it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import final

from pytest_defence.adapters.parser import DUPLICATE_KEY
from pytest_defence.catalogue import is_parse_failure
from pytest_defence.engine.comparison.moves import Moves, find_moves, reworded
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.model import (
    NOT_CHECKED,
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Pair,
    Result,
    Skipped,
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
    """The diagnostics that are new. Without a baseline, all of them are."""
    regressed: bool = False
    rolls_back: bool = False
    """It regressed, by more than the validator tolerates, and that undoes an edit."""
    by: Validator | None = None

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


def compare(before: Run | None, after: Run, moves: Moves | None = None) -> list[Change]:
    """Return a change for each result of ``after``. A link and its target count as one file.

    A moved file is compared with its old self. Unless the ``moves`` are given, they are found
    among the files of the two runs.
    """
    now = after.plan.tree
    then = before.plan.tree if before else now
    if moves is None:
        had, has = ({r.pair.path for r in run.results} for run in (before or after, after))
        moves = find_moves(then, now, had ^ has)
    vacated = set(moves.values()) - set(moves)
    real = cache(then.resolve)
    baselines = {
        (real(result.pair.path), result.pair.validator): result
        for result in map(_about_the_file, before.results if before else ())
        if _count(result) is not None
    }
    broken = set()
    if before:
        for (file, _), result in baselines.items():
            if fails_to_parse(before.plan.validator(result.pair), result):
                broken.add(file)
    changes = []
    for result in map(_about_the_file, after.results):
        path, validator = result.pair.path, after.plan.validator(result.pair)
        file = "" if path in vacated else real(moves.get(path, path))
        baseline = baselines.get((file, validator.name))
        if baseline and isinstance(baseline.verdict, Clean) and path not in moves:
            result = _unless_disguised(result)
        if baseline and path in moves:
            baseline = carried_over(baseline, result)
        fresh = _fresh(baseline, then, result, now)
        # What a tool makes of a file that does not parse is no measure of the next step in
        # repairing it, which may move the error or uncover others.
        repairing = file in broken and (
            baseline is None
            or isinstance(baseline.verdict, Finding)
            or fails_to_parse(validator, baseline)
        )
        regressed = not repairing and _is_worse(validator, baseline, result, fresh)
        rolls_back = regressed and blocks(validator, result, baseline, fresh)
        changes.append(Change(baseline, result, fresh, regressed, rolls_back, validator))
    return changes


def baseline_of(after: Run, moves: Moves) -> Callable[[Pair, Validator], bool] | None:
    """Return a test for the earlier pairs that ``compare`` needs, or ``None`` if it needs none.

    Those are the pairs that say something, the rest of their programs, and their files' parsers.
    """
    earlier = {p: Pair(moves.get(p.path, p.path), p.validator) for p, *_ in after.results}
    with_output = [
        earlier[r.pair]
        for r in after.results
        if isinstance(r.verdict, Finding)
        or diagnostics_of(r.verdict)
        or r.notes
        or (isinstance(r.verdict, Skipped) and r.verdict.disguised)
    ]
    pairs, files, names = (
        set(with_output),
        {p.path for p in with_output},
        {p.validator for p in with_output},
    )
    asked = set(earlier.values())

    def is_needed(pair: Pair, validator: Validator) -> bool:
        in_program = validator.program_scoped and validator.name in names
        is_parser = validator.syntax and pair.path in files
        return pair in pairs or (pair in asked and (in_program or is_parser))

    return is_needed if with_output else None


def blocks(
    validator: Validator,
    result: Result,
    before: Result | None = None,
    fresh: Sequence[Diagnostic] = (),
) -> bool:
    """Whether a result forbids a write: by anything in it, or else by what ``before`` lacks."""
    verdict = result.verdict
    if not (validator.rolls_back and isinstance(verdict, Finding)):
        return False
    if verdict.must_fix is False and not (validator.settings.rollback_on_fail or validator.syntax):
        return False
    old = before.verdict if before and isinstance(before.verdict, Finding) else None
    if verdict.unlisted > (old.unlisted if old else 0):
        return True
    if not verdict.diagnostics:
        return not result.notes  # Those are other files' findings.
    counted = failing(verdict)
    if old and not fails_to_parse(validator, result):
        counted = list(set(counted).intersection(fresh))
    return any(not tolerates(validator, diagnostic) for diagnostic in counted)


def tolerates(validator: Validator, diagnostic: Diagnostic) -> bool:
    return (diagnostic.code or validator.name) in validator.settings.tolerate


def failing(verdict: Finding) -> Sequence[Diagnostic]:
    """Return a finding's errors, or else the warnings that failed it."""
    return [
        diagnostic for diagnostic in verdict.diagnostics if diagnostic.severity == "error"
    ] or verdict.diagnostics


def carried_over(before: Result, after: Result) -> Result:
    """Reword a file's earlier result for the file's new name.

    What the record accepted under the old name is no news, even if it is no longer accepted.
    """
    lapsed = before.accepted if len(after.accepted) < len(before.accepted) else ()
    messages = {diagnostic.msg for diagnostic in diagnostics_of(after.verdict)}

    def renamed(diagnostic: Diagnostic) -> Diagnostic:
        spellings = chain(
            [diagnostic.msg], reworded(diagnostic.msg, before.pair.path, after.pair.path)
        )
        return replace(
            diagnostic, msg=next((text for text in spellings if text in messages), diagnostic.msg)
        )

    diagnostics = tuple(map(renamed, (*diagnostics_of(before.verdict), *lapsed)))
    if isinstance(before.verdict, Finding) or (isinstance(before.verdict, Clean) and not lapsed):
        return before._replace(verdict=replace(before.verdict, diagnostics=diagnostics))
    return before._replace(verdict=Finding(diagnostics))


def _unless_disguised(result: Result) -> Result:
    """Make a finding of a skip that a clean file's new content caused: it could hide any error."""
    verdict = result.verdict
    if not (isinstance(verdict, Skipped) and verdict.disguised):
        return result
    message = f"the file passed before this change, and would now be skipped: {verdict.reason}"
    return result._replace(verdict=Finding((Diagnostic(message, code=NOT_CHECKED),)))


def _about_the_file(result: Result) -> Result:
    """Drop the record's complaint that it expected no verdict, which is no fault of an edit."""
    verdict = result.verdict
    if not (isinstance(verdict, Finding) and verdict.diagnostics):
        return result
    rest = tuple(diagnostic for diagnostic in verdict.diagnostics if diagnostic.code != NOT_CHECKED)
    faulty = rest or verdict.unlisted
    return result._replace(verdict=replace(verdict, diagnostics=rest) if faulty else Clean())


def _count(result: Result | None) -> int | None:
    if result is None:
        return None
    if isinstance(result.verdict, Finding):
        return result.verdict.count
    return 0 if isinstance(result.verdict, Clean) or result.accepted else None


def fails_to_parse(validator: Validator, result: Result) -> bool:
    verdict = result.verdict
    found = result.accepted
    if isinstance(verdict, Finding) or result.waived:
        found = (*diagnostics_of(verdict), *found)
    if result.resolved_to:
        return False
    if validator.syntax and (found or isinstance(verdict, Finding)):
        return not found or any(diagnostic.code != DUPLICATE_KEY for diagnostic in found)
    return any(is_parse_failure(diagnostic, validator.adapter) for diagnostic in found)


def _fresh(before: Result | None, old: Tree, after: Result, new: Tree) -> tuple[Diagnostic, ...]:
    diagnostics = diagnostics_of(after.verdict)
    if before is None or not (diagnostics or after.notes):
        return diagnostics
    from pytest_defence.engine.comparison.identity import new_findings

    then = now = ""
    if not after.resolved_to:  # Else the lines are another file's.
        then, now = old.text_if_any(before.pair.path), new.text_if_any(after.pair.path)
    fresh = new_findings(diagnostics_of(before.verdict), then, diagnostics, now)
    noted = {(note.file, note.code, note.msg) for note in before.notes}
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
    return not set(fresh).isdisjoint(failing(verdict))
