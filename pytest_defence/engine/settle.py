"""Makes raw results final: in order, each diagnostic on its own file, with the source quoted."""

from __future__ import annotations

import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.survey import joined
from pytest_defence.engine.impostors import TEMPLATES, unless_template
from pytest_defence.engine.plan import HELD, LEFT_OUT, Plan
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
)
from pytest_defence.redaction import Secrets, secrets_in
from pytest_defence.text import flatten, plural, split_lines
from pytest_defence.tree import Tree

MAX_QUOTED = 50
_WIDTH = 120


class Settler:
    """Takes results in any order and from any process, and gives each back once.

    Any run of a tool may report on a file of another batch, so a tool's results are held until
    all of them are in. With ``eager`` a finding is not held, for runs that stop at the first.
    """

    def __init__(self, plan: Plan, *, eager: bool = False) -> None:
        validators = plan.validators
        self._pairs, self._validators = plan.pairs, validators
        self._order = deque(plan.pairs)
        self._open = set(plan.pairs)
        self._plan = plan
        self._eager = eager
        self._tools = {
            name for name, validator in validators.items() if not validator.adapter.in_process
        }
        self._scanners = {name for name in self._tools if validators[name].adapter.finds_secrets}
        self._screens = {
            name for name, validator in validators.items() if validator.adapter.secret_codes
        }
        self._secret_files: set[str] = set()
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
        """Take a result for every pair at once. A bare pass needs no work."""
        self._held = {result.pair: result for result in results}
        eventful = [
            self._hold(result).pair
            for result in results
            if type(verdict := result.verdict) is not Clean
            or verdict.diagnostics
            or TEMPLATES in result.pair.path
            or (self._surveyed and result.pair in self._surveyed)
        ]
        for pair in self._open.intersection([*eventful, *self._deliveries]):
            self._held[pair] = self._close(pair)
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
        seeks_secrets = pair.validator in self._scanners or pair.validator in self._screens
        if seeks_secrets and holds_secret(result.verdict, self._validators[pair.validator].adapter):
            self._secret_files.add(pair.path)
        self._held[pair] = result
        return result

    def _dispatch(self, result: Result) -> Result:
        """Take out the diagnostics about other files, to go to their pairs or become notes."""
        verdict, name = result.verdict, result.pair.validator
        own_names = (None, result.resolved_to)
        foreign = [
            diagnostic for diagnostic in diagnostics_of(verdict) if diagnostic.file not in own_names
        ]
        if not foreign or isinstance(verdict, Skipped):
            return result
        notes = []
        for diagnostic in foreign:
            if (name, diagnostic) not in self._noted:
                self._noted.add((name, diagnostic))
                if (addressee := Pair(str(diagnostic.file), name)) in self._open:
                    self._deliveries.setdefault(addressee, []).append(diagnostic)
                else:
                    notes.append(diagnostic)
        if isinstance(verdict, NoVerdict):
            verdict = replace(verdict, elsewhere=())
        else:
            kept = tuple(
                diagnostic for diagnostic in verdict.diagnostics if diagnostic.file in own_names
            )
            verdict = replace(verdict, diagnostics=kept)
        return result._replace(verdict=verdict, notes=tuple(notes))

    def _close(self, pair: Pair) -> Result:
        self._open.remove(pair)
        result = self._held.pop(pair)
        if pair in self._deliveries:
            result = _deliver(result, self._deliveries.pop(pair))
        result = unless_template(result, self._validators[pair.validator])
        if self._secret_files and self._secret_files & {pair.path, result.resolved_to}:
            result = unquoted(result)
        verdict = result.verdict
        if isinstance(verdict, Skipped) and verdict.unavailable:
            is_choice = verdict in (LEFT_OUT, HELD)
            if self._plan.names_as_required(pair) if is_choice else self._plan.requires(pair):
                reason = f"{pair.validator} is required, but {verdict.reason}"
                return result._replace(verdict=NoVerdict(reason))
        return result


def finish(result: Result, plan: Plan) -> Result:
    """Quote a result's source, and waive its findings if they are old or only warn."""
    if isinstance(result.verdict, Finding) and plan.validator(result.pair).settings.warn:
        result = waive(result)
    elif isinstance(result.verdict, Finding) and plan.waive_old:
        result = plan.waive_old(result)
    return quote(result, plan.tree)


def waive(result: Result, is_waived: Callable[[Diagnostic], bool] | None = None) -> Result:
    """Turn a result's findings into warnings, which every report shows and which do not fail.

    ``is_waived`` chooses among them, and the result still fails if any other is left. Those that
    the tool counted and did not list can be waived only with all the rest, by leaving it out.
    """
    verdict = result.verdict
    if not isinstance(verdict, Finding):
        return result
    diagnostics, waived = [], 0
    for diagnostic in verdict.diagnostics:
        lacks_verdict = diagnostic.code == NOT_CHECKED and diagnostic.severity != "info"
        if lacks_verdict or (is_waived and not is_waived(diagnostic)):
            diagnostics.append(diagnostic)
            continue
        waived += 1
        severity = "warning" if diagnostic.severity == "error" else diagnostic.severity
        diagnostics.append(replace(diagnostic, severity=severity))
    has_unknowns = bool(verdict.unlisted or not verdict.diagnostics)
    if waived < len(verdict.diagnostics) or (is_waived and has_unknowns):
        failing = replace(verdict, diagnostics=tuple(diagnostics))
        return result._replace(verdict=failing, waived=waived)
    if has_unknowns:
        unlisted = verdict.unlisted or 1
        message = f"{result.pair.validator} did not list {plural(unlisted, 'finding')}"
        diagnostics.append(Diagnostic(message, severity="warning"))
        waived += unlisted
    return result._replace(verdict=Clean(tuple(diagnostics), verdict.metrics), waived=waived)


def holds_secret(verdict: Verdict, adapter: Adapter) -> bool:
    """Return whether a verdict reports a secret in its file, which may then not be quoted."""
    if adapter.finds_secrets and isinstance(verdict, Finding):
        return True
    return any(diagnostic.code in adapter.secret_codes for diagnostic in diagnostics_of(verdict))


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
    """Add to a result the diagnostics that other batches reported about its file."""
    verdict = result.verdict
    arrived.sort(key=lambda diagnostic: (diagnostic.line or 0, diagnostic.col or 0, diagnostic.msg))
    if not isinstance(verdict, Clean | Finding):
        return result._replace(notes=(*result.notes, *arrived))
    known = {
        (diagnostic.line, diagnostic.code, diagnostic.msg) for diagnostic in verdict.diagnostics
    }
    new = [replace(d, file=None) for d in arrived if (d.line, d.code, d.msg) not in known]
    diagnostics = (*verdict.diagnostics, *new)
    if isinstance(verdict, Clean) and any(diagnostic.severity == "error" for diagnostic in new):
        return result._replace(verdict=Finding(diagnostics, metrics=verdict.metrics))
    return result._replace(verdict=replace(verdict, diagnostics=diagnostics))


def quote(result: Result, tree: Tree) -> Result:
    """Add source context to a result's first diagnostics, where the adapter gave none."""
    verdict = result.verdict
    if not (isinstance(verdict, Clean | Finding) and verdict.diagnostics):
        return result
    if not any(map(_wants_quoting, verdict.diagnostics[:MAX_QUOTED])):
        return result
    first, rest = verdict.diagnostics[:MAX_QUOTED], verdict.diagnostics[MAX_QUOTED:]
    diagnostics = (*with_source(first, result.pair.path, tree), *rest)
    return result._replace(verdict=replace(verdict, diagnostics=diagnostics))


def with_source(diagnostics: Sequence[Diagnostic], path: str, tree: Tree) -> list[Diagnostic]:
    """Add source context to each of a file's diagnostics that lacks it and may have it."""
    sources: dict[str, tuple[Secrets, list[str]]] = {}

    def quoted(diagnostic: Diagnostic) -> Diagnostic:
        if not (diagnostic.line and _wants_quoting(diagnostic)):
            return diagnostic
        file = diagnostic.file or path
        try:
            if file not in sources:
                secrets = secrets_in(tree.text(file), file)
                sources[file] = secrets, split_lines(secrets.masked_source())
        except OSError as error:
            return replace(diagnostic, context_unavailable=error.strerror)
        return replace(
            diagnostic, source_context=_excerpt(*sources[file], diagnostic.line, diagnostic)
        )

    return list(map(quoted, diagnostics))


def _wants_quoting(diagnostic: Diagnostic) -> bool:
    return bool(diagnostic.line) and not (
        diagnostic.source_context or diagnostic.context_unavailable
    )


def _excerpt(
    secrets: Secrets, lines: Sequence[str], number: int, diagnostic: Diagnostic
) -> tuple[str, ...]:
    """Return the line, the one before it and a caret, as a compiler shows them."""
    start = (diagnostic.col or 0) - _WIDTH // 2 if (diagnostic.col or 0) > _WIDTH else 0
    gutter = len(str(number))
    numbers = [n for n in (number - 1, number) if 1 <= n <= len(lines)]
    shown = {n: secrets.redact_excerpt(lines[n - 1], start, start + _WIDTH) for n in numbers}
    excerpt = [f"{n:>{gutter}} | {_visible(text)}".rstrip() for n, text in shown.items()]
    if diagnostic.col and number in numbers:
        line = lines[number - 1]
        if shown[number] == line[start : start + _WIDTH]:
            end = (
                diagnostic.end_col
                if diagnostic.end_line == number and diagnostic.end_col
                else diagnostic.col
            )
            indent = _display_width(line[start : diagnostic.col - 1])
            length = _display_width(line[diagnostic.col - 1 : min(end - 1, start + _WIDTH)])
            excerpt.append(f"{'':>{gutter}} | {' ' * indent}{'^' * max(1, length)}")
    return tuple(excerpt)


def _visible(text: str) -> str:
    return flatten(text.replace("\t", "    "))


def _display_width(text: str) -> int:
    """Return how many columns a terminal uses to draw ``text``."""
    spacing = (char for char in _visible(text) if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
