"""Applying the record to one run's results, and learning from them which entries are stale.

It comes after the cache, which holds only what the tools said, so an edit to the record takes
effect at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_defence.catalogue import is_parse_failure
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.identity import identities
from pytest_defence.engine.plan import Plan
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
    diagnostics_of,
)
from pytest_defence.record.baseline import Entry
from pytest_defence.record.decisions import Baseline, Decision, ExceptionEntry, Record, RecordCheck

STALE = "defence.stale-record"
EXPIRED = "defence.expired-exception"
RECORD_PAIR = Pair(RECORD_FILE, RecordCheck.name)

_PARTIAL = Skipped("only a full sweep shows whether every entry of the record still matches")
_PRUNE = (Fix("run defence record prune"),)


class Acceptance:
    def __init__(self, record: Record, plan: Plan) -> None:
        self.record = record
        self._plan = plan
        self._validators = plan.validators
        self._awaited = len(plan.pairs)
        self._held: Result | None = None
        self._exceptions: dict[str, list[ExceptionEntry]] = {}
        for each in self.record.exceptions:
            self._exceptions.setdefault(each.id, []).append(each)
        baselines = self.record.baselines
        self._adopted = {entry for each in baselines if not each.expired for entry in each.entries}
        self._baselined = {(e.path, e.validator) for each in baselines for e in each.entries}
        self._matched: set[Entry | ExceptionEntry] = set()
        self._answered: set[Pair] = set()
        """The pairs of which all the findings are known."""
        self._unanswered: set[Pair] = set()
        """Those that may hide some. A file that its tool declines is in neither."""
        self._unparsed: set[str] = set()
        """The files that some validator could not parse, which may have stopped the others too."""
        self._unnamed: set[Pair] = set()
        """The pairs with an error that has no identifier, as when a linter's compiler gives up."""

    def settle(self, result: Result) -> Iterator[Result]:
        """Take each of the run's results. The record's own comes out last, judged by the rest."""
        self._awaited -= 1
        audits = result.pair == RECORD_PAIR and not self._plan.request.edit
        if audits and isinstance(result.verdict, Clean):
            self._held = result
        else:
            yield self.apply(result)
        if self._held and not self._awaited:
            yield self._held._replace(verdict=self._audit())

    def apply(self, result: Result) -> Result:
        verdict = result.verdict
        if isinstance(verdict, Clean | Finding):
            result = self._accept(result, verdict)
        if isinstance(result.verdict, Finding):
            said = result.verdict.diagnostics
            adapter = self._plan.validator(result.pair).adapter
            if any(is_parse_failure(each, adapter) for each in said):
                self._unparsed.add(result.pair.path)
            if any(each.severity == "error" and not each.code for each in said):
                self._unnamed.add(result.pair)
        if _is_whole(result):
            self._answered.add(result.pair)
        elif not isinstance(verdict, Skipped) or verdict.unavailable:
            self._unanswered.add(result.pair)
        if isinstance(verdict, Skipped) or not self._excepted(NOT_CHECKED, result.pair):
            return result
        if isinstance(verdict, NoVerdict):
            return result._replace(excused=True)
        return _unexpectedly_checked(result)

    def unaccepted(self, result: Result) -> list[Entry]:
        """The entries that would accept what is left of a finding."""
        said = diagnostics_of(result.verdict)
        return [
            entry
            for entry in self._entries(result.pair, said)
            if entry.id != NOT_CHECKED and not self._accepts(entry, result.pair)
        ]

    def stale_entries(self, baseline: Baseline) -> list[Entry]:
        """Those that this run has shown to match nothing."""
        return sorted(e for e in baseline.entries if e not in self._matched and self._looked_for(e))

    def _accept(self, result: Result, verdict: Clean | Finding) -> Result:
        pair, said = result.pair, verdict.diagnostics
        if not said:
            return result
        if (pair.path, self._family(pair)) in self._baselined:
            entries = self._entries(pair, said)
            self._matched.update(entries)
        else:
            entries = [self._entry(pair, each, "") for each in said]
        kept: list[Diagnostic] = []
        accepted: list[Diagnostic] = []
        for each, entry in zip(said, entries, strict=True):
            (accepted if self._accepts(entry, pair) else kept).append(each)
        if isinstance(verdict, Finding) and not kept and not verdict.unlisted:
            verdict = Clean(metrics=verdict.metrics)
        rest = replace(verdict, diagnostics=tuple(kept))
        return result._replace(verdict=rest, accepted=tuple(accepted))

    def _accepts(self, entry: Entry, pair: Pair) -> bool:
        return entry.id != NOT_CHECKED and (
            self._excepted(entry.id, pair) or entry in self._adopted
        )

    def _excepted(self, identifier: str, pair: Pair) -> bool:
        named = self._exceptions.get(identifier, ())
        covering = [each for each in named if each.covers(pair.path, self._family(pair))]
        self._matched.update(covering)
        return any(not each.expired for each in covering)

    def _entries(self, pair: Pair, said: Sequence[Diagnostic]) -> list[Entry]:
        """``resolve`` may have had another file checked, and the lines are then that file's."""
        found: dict[str | None, Iterator[str]] = {}
        for file in {each.file for each in said}:
            about = [each for each in said if each.file == file]
            found[file] = iter(identities(about, self._plan.tree.text_if_any(file or pair.path)))
        return [self._entry(pair, each, next(found[each.file])) for each in said]

    def _entry(self, pair: Pair, said: Diagnostic, identity: str) -> Entry:
        return Entry(pair.path, self._family(pair), said.code or pair.validator, identity)

    def _family(self, pair: Pair) -> str:
        return self._validators[pair.validator].family

    def _looked_for(self, entry: Entry) -> bool:
        pair = Pair(entry.path, entry.validator)
        if self._may_hide(pair, entry.id):
            return False
        one_rule = entry.validator == "rules" and Pair(entry.path, entry.id) in self._answered
        if one_rule or pair in self._answered:
            return True
        validator = self._validators.get(entry.validator)
        left_out = validator and validator.settings.opt_in and self._plan.tree.exists(entry.path)
        return self._plan.full and not left_out and pair not in self._unanswered

    def _may_hide(self, pair: Pair, identifier: str) -> bool:
        """Whether the tool may have stopped before it came to findings of this kind."""
        return pair.path in self._unparsed or (
            pair in self._unnamed and identifier != pair.validator
        )

    def _is_stale(self, exception: ExceptionEntry) -> bool:
        if not self._plan.full or exception in self._matched:
            return False
        unsure = {pair for pair in self._answered if self._may_hide(pair, exception.id)}
        if any(exception.covers(p.path, self._family(p)) for p in unsure | self._unanswered):
            return False
        return not any(
            each.select(exception.paths.filter(self._plan.files))
            for each in self._validators.values()
            if each.settings.opt_in
            and not each.part_of
            and exception.validator in (None, each.name)
        )

    def _audit(self) -> Clean | Finding | Skipped:
        stale = [
            _about(each, f"the exception for {each.id} in {_paths(each)} matches nothing")
            for each in self.record.exceptions
            if self._is_stale(each)
        ]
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
            Diagnostic(f"this expired on {each.expires}", each.line, None, EXPIRED, "warning")
            for each in decisions
            if each.expired
        )
        if stale:
            return Finding((*stale, *expired))
        return Clean(expired) if self._plan.full or not decisions else _PARTIAL


def _about(exception: ExceptionEntry, msg: str) -> Diagnostic:
    return Diagnostic(msg, exception.line, code=STALE, suggestions=(Fix("delete it"),))


def _paths(exception: ExceptionEntry) -> str:
    return ", ".join(exception.paths.patterns)


def _is_whole(result: Result) -> bool:
    """Whether a finding's absence from this result means that the file does not have it."""
    verdict = result.verdict
    if isinstance(verdict, Finding):
        return not (verdict.unlisted or any(d.code == NOT_CHECKED for d in verdict.diagnostics))
    return isinstance(verdict, Clean)


def _unexpectedly_checked(result: Result) -> Result:
    verdict = result.verdict
    why = f"[XPASS(strict)] {result.pair.validator} gave a verdict, but the record expects none"
    advice = Fix(f"take this file out of the exception in {RECORD_FILE}")
    said = (Diagnostic(why, code=NOT_CHECKED, suggestions=(advice,)), *diagnostics_of(verdict))
    failed = replace(verdict, diagnostics=said) if isinstance(verdict, Finding) else Finding(said)
    return result._replace(verdict=failed)
