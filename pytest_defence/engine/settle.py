"""Making raw results final: in order, each diagnostic on its own file, with the source quoted."""

from __future__ import annotations

import unicodedata
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.survey import joined
from pytest_defence.engine.impostors import TEMPLATES, unless_template
from pytest_defence.engine.plan import Plan
from pytest_defence.model import (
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
)
from pytest_defence.redaction import Secrets, secrets_in
from pytest_defence.text import flatten, split_lines
from pytest_defence.tree import Tree

MAX_QUOTED = 50
_WIDTH = 120


class Settler:
    """Takes results in any order and from any process, and gives each back once.

    Any run of a tool may report on a file of another batch, so a tool's results are held until
    all of them are in. With ``eager`` a finding is not held, for runs that stop at the first.
    """

    def __init__(self, plan: Plan, *, eager: bool = False) -> None:
        self._pairs, self._validators = plan.pairs, (validators := plan.validators)
        self._order = deque(plan.pairs)
        self._open = set(plan.pairs)
        self._required = {n for n, v in validators.items() if {n, v.family} & plan.required}
        self._eager, self._tree = eager, plan.tree
        self._tools = {name for name, each in validators.items() if not each.adapter.in_process}
        self._scanners = {n for n in self._tools if validators[n].adapter.finds_secrets}
        self._screens = {n for n, each in validators.items() if each.adapter.secret_codes}
        self._with_secrets: set[str] = set()
        self._surveyed = plan.surveyed
        self._held: dict[Pair, Result] = {}
        self._deliveries: dict[Pair, list[Diagnostic]] = {}
        self._noted: set[tuple[str, Diagnostic]] = set()

    def add(self, result: Result) -> Iterator[Result]:
        """Take one result, and yield those that are final now."""
        pair, awaited, unscreened = result.pair, self._awaited, self._unscreened
        if pair.validator in awaited:
            awaited[pair.validator] -= 1
        if pair.validator in self._screens:
            unscreened[pair.path] -= 1
        result = self._hold(result)
        if self._scanners and any(awaited[name] for name in self._scanners):
            return  # Until then it is not known which files may be quoted.
        if self._eager and isinstance(result.verdict, Finding) and not unscreened[pair.path]:
            yield self._close(pair)
        while self._order:
            first = self._order[0]
            if first in self._open and (
                first not in self._held
                or awaited.get(first.validator)
                or unscreened.get(first.path)
            ):
                return
            self._order.popleft()
            if first in self._open:
                yield self._close(first)

    def add_all(self, results: Sequence[Result]) -> list[Result]:
        """As ``add`` and ``quote``, with a result for every pair. A bare pass needs no work."""
        self._held = {each.pair: each for each in results}
        eventful = [
            self._hold(each).pair
            for each in results
            if type(verdict := each.verdict) is not Clean
            or verdict.diagnostics
            or TEMPLATES in each.pair.path
            or (self._surveyed and each.pair in self._surveyed)
        ]
        for pair in self._open.intersection([*eventful, *self._deliveries]):
            self._held[pair] = quote(self._close(pair), self._tree)
        return [self._held[pair] for pair in self._pairs]

    @cached_property
    def _awaited(self) -> Counter[str]:
        return Counter(pair.validator for pair in self._pairs if pair.validator in self._tools)

    @cached_property
    def _unscreened(self) -> Counter[str]:
        return Counter(pair.path for pair in self._pairs if pair.validator in self._screens)

    def _hold(self, result: Result) -> Result:
        pair = result.pair
        if pair.validator in self._tools:
            result = self._dispatch(result)
        if pair in self._surveyed:
            result = result._replace(verdict=joined(self._surveyed[pair], result.verdict))
        is_asked = pair.validator in self._scanners or pair.validator in self._screens
        if is_asked and holds_secret(result.verdict, self._validators[pair.validator].adapter):
            self._with_secrets.add(pair.path)
        self._held[pair] = result
        return result

    def _dispatch(self, result: Result) -> Result:
        """Take out the diagnostics about other files: for their items, or else as notes."""
        verdict, name = result.verdict, result.pair.validator
        own = (None, result.resolved_to)
        foreign = [each for each in diagnostics_of(verdict) if each.file not in own]
        if not foreign or isinstance(verdict, Skipped):
            return result
        notes = []
        for each in foreign:
            if (name, each) not in self._noted:
                self._noted.add((name, each))
                if (addressee := Pair(str(each.file), name)) in self._open:
                    self._deliveries.setdefault(addressee, []).append(each)
                else:
                    notes.append(each)
        if isinstance(verdict, NoVerdict):
            verdict = replace(verdict, elsewhere=())
        else:
            kept = tuple(each for each in verdict.diagnostics if each.file in own)
            verdict = replace(verdict, diagnostics=kept)
        return result._replace(verdict=verdict, notes=tuple(notes))

    def _close(self, pair: Pair) -> Result:
        self._open.remove(pair)
        result = self._held.pop(pair)
        if pair in self._deliveries:
            result = _deliver(result, self._deliveries.pop(pair))
        result = unless_template(result, self._validators[pair.validator])
        if self._with_secrets and self._with_secrets & {pair.path, result.resolved_to}:
            result = unquoted(result)
        verdict = result.verdict
        if (
            isinstance(verdict, Skipped)
            and verdict.unavailable
            and pair.validator in self._required
        ):
            why = f"{pair.validator} is required, but {verdict.reason}"
            return result._replace(verdict=NoVerdict(why))
        return result


def holds_secret(verdict: Verdict, adapter: Adapter) -> bool:
    """Whether it says that its file does, so that no verdict may quote that file."""
    if adapter.finds_secrets and isinstance(verdict, Finding):
        return True
    return any(each.code in adapter.secret_codes for each in diagnostics_of(verdict))


def unquoted(result: Result) -> Result:
    """Take all of its file's text out of a result: source lines, edits and the diff."""
    verdict = result.verdict
    if not isinstance(verdict, Clean | Finding):
        return result
    diagnostics = tuple(
        replace(
            diagnostic,
            source_context=(),
            context_unavailable="the file holds a secret",
            fix=diagnostic.fix and Fix(diagnostic.fix.description),
            suggestions=tuple(Fix(fix.description) for fix in diagnostic.suggestions),
        )
        for diagnostic in verdict.diagnostics
    )
    verdict = replace(verdict, diff=None) if isinstance(verdict, Finding) else verdict
    return result._replace(verdict=replace(verdict, diagnostics=diagnostics))


def _deliver(result: Result, arrived: list[Diagnostic]) -> Result:
    verdict = result.verdict
    arrived.sort(key=lambda each: (each.line or 0, each.col or 0, each.msg))
    if not isinstance(verdict, Clean | Finding):
        return result._replace(notes=(*result.notes, *arrived))
    known = {(each.line, each.code, each.msg) for each in verdict.diagnostics}
    new = [replace(d, file=None) for d in arrived if (d.line, d.code, d.msg) not in known]
    said = (*verdict.diagnostics, *new)
    if isinstance(verdict, Clean) and any(each.severity == "error" for each in new):
        return result._replace(verdict=Finding(said, metrics=verdict.metrics))
    return result._replace(verdict=replace(verdict, diagnostics=said))


def quote(result: Result, tree: Tree) -> Result:
    """Add source context to a result's first diagnostics, where the adapter gave none."""
    verdict = result.verdict
    if not (isinstance(verdict, Clean | Finding) and verdict.diagnostics):
        return result
    if not any(map(_wants_quoting, verdict.diagnostics[:MAX_QUOTED])):
        return result
    sources: dict[str, tuple[Secrets, list[str]]] = {}

    def quoted(said: Diagnostic) -> Diagnostic:
        if not (said.line and _wants_quoting(said)):
            return said
        file = said.file or result.pair.path
        try:
            if file not in sources:
                secrets = secrets_in(tree.text(file), file)
                sources[file] = secrets, split_lines(secrets.masked_source())
        except OSError as error:
            return replace(said, context_unavailable=error.strerror)
        return replace(said, source_context=_excerpt(*sources[file], said.line, said))

    first, rest = verdict.diagnostics[:MAX_QUOTED], verdict.diagnostics[MAX_QUOTED:]
    return result._replace(verdict=replace(verdict, diagnostics=(*map(quoted, first), *rest)))


def _wants_quoting(said: Diagnostic) -> bool:
    return bool(said.line) and not (said.source_context or said.context_unavailable)


def _excerpt(
    secrets: Secrets, lines: Sequence[str], number: int, said: Diagnostic
) -> tuple[str, ...]:
    """The line and the one before it, then a caret, as a compiler shows them."""
    start = (said.col or 0) - _WIDTH // 2 if (said.col or 0) > _WIDTH else 0
    gutter = len(str(number))
    numbers = [n for n in (number - 1, number) if 1 <= n <= len(lines)]
    shown = {n: secrets.redact_excerpt(lines[n - 1], start, start + _WIDTH) for n in numbers}
    excerpt = [f"{n:>{gutter}} | {_visible(text)}".rstrip() for n, text in shown.items()]
    if said.col and number in numbers:
        line = lines[number - 1]
        if shown[number] == line[start : start + _WIDTH]:
            end = said.end_col if said.end_line == number and said.end_col else said.col
            indent = _cells(line[start : said.col - 1])
            length = _cells(line[said.col - 1 : min(end - 1, start + _WIDTH)])
            excerpt.append(f"{'':>{gutter}} | {' ' * indent}{'^' * max(1, length)}")
    return tuple(excerpt)


def _visible(text: str) -> str:
    return flatten(text.replace("\t", "    "))


def _cells(text: str) -> int:
    """How wide a terminal draws ``text``."""
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in _visible(text)
    )
