"""Applies the record to one run's results, and learns from them which entries are stale.

It comes after the cache, which holds only what the tools said, so an edit to the record takes
effect at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_defence.catalogue import is_parse_failure
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.comparison.compare import fails_to_parse
from pytest_defence.engine.plan import LEFT_OUT, Plan
from pytest_defence.model import (
    NOT_CHECKED,
    Clean,
    Diagnostic,
    Finding,
    Fix,
    NoVerdict,
    Pair,
    Result,
    Skipped,
    Verdict,
    diagnostics_of,
    is_bare_pass,
)
from pytest_defence.record.baseline import Entry
from pytest_defence.record.decisions import Baseline, Decision, ExceptionEntry, Record, RecordCheck
from pytest_defence.record.matching import Matching

STALE = "defence.stale-record"
MOVED = "defence.moved-baseline"
EXPIRED = "defence.expired-exception"
RECORD_PAIR = Pair(RECORD_FILE, RecordCheck.name)

_PARTIAL = Skipped("only a full sweep shows whether every entry of the record still matches")
_PAST_SYNTAX_ERROR = Skipped("it is not checked past the syntax error that the record accepts")
_PRUNE = (Fix("run defence record prune"),)


class Acceptance:
    def __init__(self, record: Record, plan: Plan) -> None:
        self.record = record
        self._plan = plan
        self._validators = plan.validators
        self._results_to_come = len(plan.pairs)
        self._record_result: Result | None = None
        self._exceptions: dict[str, list[ExceptionEntry]] = {}
        for exception in self.record.exceptions:
            self._exceptions.setdefault(exception.id, []).append(exception)
        baselines = self.record.baselines
        self._baselines = {baseline.file for baseline in baselines}
        """The baseline files. No tool is given them, so no run can judge an entry for one."""
        in_force = [baseline for baseline in baselines if not baseline.expired]
        self._adopted = {entry: baseline for baseline in in_force for entry in baseline.entries}
        entries = [entry for baseline in baselines for entry in baseline.entries]
        summaries = {name: v.settings.summary for name, v in plan.validators.items()}
        self.matching = Matching(plan.tree, entries, summaries)
        self._matched: set[Entry | ExceptionEntry] = set()
        self._answered: set[Pair] = set()
        """The pairs of which all the findings are known."""
        self._unanswered: set[Pair] = set()
        """The pairs that may hide findings. A file that its tool declines is in neither."""
        self._unparsed: set[str] = set()
        """The files that some validator could not parse, which may have stopped the others too."""
        self._suspect: dict[Pair, set[str]] = {}
        """The identifiers of new errors that may be a tool's own way to say that it gave up."""

    def settle(self, result: Result) -> Iterator[Result]:
        """Apply the record to a result. The record's own result is held until the rest judge it."""
        self._results_to_come -= 1
        yield from self._take(result)
        if not self._results_to_come:
            yield from self._audited()

    def settle_all(self, results: Sequence[Result]) -> list[Result]:
        """Apply the record to a result for every pair. It has nothing to do with most passes."""
        if NOT_CHECKED in self._exceptions:
            return [final for result in results for final in self.settle(result)]
        settled: list[Result] = []
        for result in results:
            if is_bare_pass(result.verdict) and result.pair != RECORD_PAIR:
                self._answered.add(result.pair)
                settled.append(result)
            else:
                settled += self._take(result)
        return [*settled, *self._audited()]

    def _take(self, result: Result) -> Iterator[Result]:
        audits = result.pair == RECORD_PAIR and not self._plan.request.edit
        if audits and isinstance(result.verdict, Clean):
            self._record_result = result
        else:
            yield self.apply(result)

    def _audited(self) -> Iterator[Result]:
        if self._record_result:
            yield self._record_result._replace(verdict=self._audit())

    def apply(self, result: Result) -> Result:
        verdict = result.verdict
        if isinstance(verdict, Clean | Finding):
            result = self._accept(result, verdict)
        if isinstance(verdict, Finding):
            result = self._unless_cut_short(result)
        if _is_complete(verdict):
            self._answered.add(result.pair)
        elif not isinstance(verdict, Skipped) or verdict.unavailable:
            self._unanswered.add(result.pair)
        if isinstance(verdict, Skipped) or not self._excepted(NOT_CHECKED, result.pair):
            return result
        if isinstance(verdict, NoVerdict):
            return result._replace(excused=True)
        return _unexpectedly_checked(result)

    def unaccepted(self, result: Result) -> list[Entry]:
        """Return the entries that would accept the findings which the record does not."""
        pair, diagnostics = result.pair, diagnostics_of(result.verdict)
        entries = self.matching.entries(pair, self._family(pair), diagnostics)
        return [
            entry
            for diagnostic, entry, known in zip(
                diagnostics, entries, self._known(pair, diagnostics), strict=True
            )
            if entry.id != NOT_CHECKED and not self._accepting(pair, diagnostic, known)
        ]

    def stale_entries(self, baseline: Baseline) -> list[Entry]:
        """Return the entries of a baseline that this run has shown to match nothing."""
        unmatched = baseline.entries - self._matched
        return sorted(filter(self._looked_for, unmatched))

    def _accept(self, result: Result, verdict: Clean | Finding) -> Result:
        pair, diagnostics = result.pair, verdict.diagnostics
        if not diagnostics:
            return result
        known = self._known(pair, diagnostics)
        self._matched.update(filter(None, known))
        kept: list[Diagnostic] = []
        accepted: list[Diagnostic] = []
        justifications = []
        for diagnostic, entry in zip(diagnostics, known, strict=True):
            if decision := self._accepting(pair, diagnostic, entry):
                accepted.append(diagnostic)
                justifications.append(decision.justification)
            else:
                kept.append(self._with_expiry(pair, diagnostic, entry))
        if isinstance(verdict, Finding) and not kept and not verdict.unlisted:
            verdict = Clean(metrics=verdict.metrics)
        rest = replace(verdict, diagnostics=tuple(kept))
        return result._replace(
            verdict=rest, accepted=tuple(accepted), justifications=tuple(justifications)
        )

    def _with_expiry(self, pair: Pair, diagnostic: Diagnostic, entry: Entry | None) -> Diagnostic:
        """Add to a finding's message why it is back, if the record once accepted it."""
        lapsed: list[Decision] = [b for b in self.record.baselines if entry in b.entries]
        lapsed += self._covering(diagnostic.code or pair.validator, pair, diagnostic.msg)
        last_days = [d.expires for d in lapsed if d.expires and d.expired]
        if not last_days:
            return diagnostic
        reason = f"its entry in {RECORD_FILE} expired on {max(last_days)}"
        return replace(diagnostic, msg=f"{diagnostic.msg} ({reason})")

    def _unless_cut_short(self, result: Result) -> Result:
        """Note where a tool may have stopped, and skip a file whose syntax error is accepted."""
        validator = self._plan.validator(result.pair)
        adapter, remaining = validator.adapter, diagnostics_of(result.verdict)
        reported = (*remaining, *result.accepted)
        if any(is_parse_failure(diagnostic, adapter) for diagnostic in reported):
            self._unparsed.add(result.pair.path)
        has_known_codes = adapter.in_process or adapter.parse_errors
        codes = {
            diagnostic.code or result.pair.validator
            for diagnostic in remaining
            if diagnostic.severity == "error" and not (diagnostic.code and has_known_codes)
        }
        if codes:
            self._suspect[result.pair] = codes
        if isinstance(result.verdict, Clean) and fails_to_parse(validator, result):
            return result._replace(verdict=_PAST_SYNTAX_ERROR)
        return result

    def _known(self, pair: Pair, diagnostics: Sequence[Diagnostic]) -> list[Entry | None]:
        return self.matching.known(pair, self._family(pair), diagnostics)

    def _accepting(
        self, pair: Pair, diagnostic: Diagnostic, entry: Entry | None
    ) -> Decision | None:
        """Return the exception or baseline in force that accepts a finding, if any does."""
        identifier = diagnostic.code or pair.validator
        if identifier == NOT_CHECKED:
            return None
        baseline = self._adopted.get(entry) if entry else None
        return self._excepted(identifier, pair, diagnostic.msg) or baseline

    def _excepted(
        self, identifier: str, pair: Pair, message: str | None = None
    ) -> ExceptionEntry | None:
        """Return an exception in force that covers a finding, and mark all that match as used."""
        covering = self._covering(identifier, pair, message)
        self._matched.update(covering)
        return next((exception for exception in covering if not exception.expired), None)

    def _covering(self, identifier: str, pair: Pair, message: str | None) -> list[ExceptionEntry]:
        return [
            exception
            for exception in self._exceptions.get(identifier, ())
            if exception.message in (None, message)
            and exception.covers(pair.path, self._family(pair))
        ]

    def _family(self, pair: Pair) -> str:
        return self._validators[pair.validator].family

    def _looked_for(self, entry: Entry) -> bool:
        """Tell whether this run would have reported an entry's finding if it were still there."""
        path = self.matching.name_now(entry) if self._plan.full else self.matching.name_met(entry)
        pair = Pair(path, entry.validator)
        if path in self._baselines or self._may_hide(pair, entry.id):
            return False
        one_rule = entry.validator == "rules" and Pair(path, entry.id) in self._answered
        if one_rule or pair in self._answered:
            return True
        validator = self._validators.get(entry.validator)
        left_out = validator and not validator.settings.is_swept and self._plan.tree.exists(path)
        if not self._plan.full or left_out or pair in self._unanswered:
            return False
        return not self.matching.may_be_elsewhere(entry, self._unsure)

    @cached_property
    def _unsure(self) -> set[Pair]:
        """Once all results are in, the pairs that may have findings which were not reported."""
        return self._unanswered | {pair for pair in self._answered if self._may_hide(pair, "")}

    def _may_hide(self, pair: Pair, identifier: str) -> bool:
        """Tell whether the tool may have stopped before it came to findings of this kind."""
        others = (code != identifier for code in self._suspect.get(pair, ()))
        return pair.path in self._unparsed or any(others)

    def _is_stale(self, exception: ExceptionEntry) -> bool:
        if not self._plan.full or exception in self._matched:
            return False
        if any(map(exception.paths.matches, self.matching.history.sparse)):
            return False
        named = exception.paths.filter(self._plan.files)
        if named and self._baselines.issuperset(named):
            return False
        unsure = {pair for pair in self._answered if self._may_hide(pair, exception.id)}
        if any(exception.covers(p.path, self._family(p)) for p in unsure | self._unanswered):
            return False
        return not any(
            validator.select(named)
            for validator in self._validators.values()
            if not validator.settings.is_swept
            and not validator.part_of
            and exception.validator in (None, validator.name)
        )

    def _audit(self) -> Clean | Finding | Skipped:
        if self._plan.request.hooks_skipped and LEFT_OUT in self._plan.answers.values():
            return _PARTIAL  # A validator may have answered with only some of its checks.
        stale = list(map(_stale_exception, filter(self._is_stale, self.record.exceptions)))
        stale += [
            Diagnostic(
                f"{baseline.file} holds a stale entry: {entry.id} in {entry.path}",
                code=STALE,
                suggestions=_PRUNE,
            )
            for baseline in self.record.baselines
            for entry in self.stale_entries(baseline)
        ]
        decisions: list[Decision] = [*self.record.exceptions, *self.record.baselines]
        expired = tuple(
            Diagnostic(
                f"this expired on {decision.expires}", decision.line, None, EXPIRED, "warning"
            )
            for decision in decisions
            if decision.expired
        )
        moved = tuple(
            Diagnostic(
                f"the baseline still knows {new} as {old}",
                code=MOVED,
                severity="warning",
                suggestions=_PRUNE,
            )
            for old, new in self.matching.renames
        )
        if stale:
            return Finding((*stale, *expired, *moved))
        return Clean((*expired, *moved)) if self._plan.full or not decisions else _PARTIAL


def _stale_exception(exception: ExceptionEntry) -> Diagnostic:
    paths = ", ".join(exception.paths.patterns)
    message = f"the exception for {exception.id} in {paths} matches nothing"
    return Diagnostic(message, exception.line, code=STALE, suggestions=(Fix("delete it"),))


def _is_complete(verdict: Verdict) -> bool:
    """Tell whether a verdict lists every finding that the file has."""
    if isinstance(verdict, Finding):
        return not (verdict.unlisted or any(d.code == NOT_CHECKED for d in verdict.diagnostics))
    return isinstance(verdict, Clean)


def _unexpectedly_checked(result: Result) -> Result:
    verdict = result.verdict
    message = f"[XPASS(strict)] {result.pair.validator} gave a verdict, but the record expects none"
    advice = Fix(f"take this file out of the exception in {RECORD_FILE}")
    failure = Diagnostic(message, code=NOT_CHECKED, suggestions=(advice,))
    diagnostics = (failure, *diagnostics_of(verdict))
    if isinstance(verdict, Finding):
        return result._replace(verdict=replace(verdict, diagnostics=diagnostics))
    return result._replace(verdict=Finding(diagnostics))
