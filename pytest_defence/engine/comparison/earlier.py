"""Tells which findings an earlier commit already had: a merge's parent, or the merge base."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from pytest_defence.differences import LineMatcher
from pytest_defence.engine.comparison.compare import carried_over, failing
from pytest_defence.engine.comparison.extent import covers, united
from pytest_defence.engine.comparison.identity import gist, new_findings
from pytest_defence.engine.comparison.moves import Moves, find_moves
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.engine.settle import waive
from pytest_defence.errors import UsageError
from pytest_defence.model import Diagnostic, Finding, NoVerdict, Pair, Result, Skipped
from pytest_defence.system.paths import joinpath
from pytest_defence.text import split_lines, tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.commit import AtCommit

Check: TypeAlias = Callable[[Tree, Request], Run]
"""Runs a request in one project, on another version of its files."""

_INCOMPLETE = re.compile(r"…$|^exited \d+$")
"""Matches a message that was cut short, or that stands for a tool which printed nothing."""


class _Before(NamedTuple):
    """A pair's finding in an earlier commit, and the text that it is about."""

    verdict: Finding
    notes: Sequence[Diagnostic]
    text: str


class _Commit:
    """One earlier commit. A validator is run on it only once that validator has found something."""

    def __init__(self, name: str, plan: Plan, check: Check) -> None:
        self.name, self._plan, self._check = name, plan, check
        self._results: dict[str, Mapping[Pair, Result]] = {}
        self._failures: dict[str, str] = {}

    def before(self, result: Result) -> _Before | NoVerdict | None:
        """Return the pair's earlier finding, or why that is unknown, or ``None`` if it had none."""
        path, name = result.pair
        if name not in self._results:
            try:
                self._results[name] = self._run(name)
            except UsageError as error:
                self._results[name], self._failures[name] = {}, str(error)
        if name in self._failures:
            return NoVerdict(self._failures[name])
        earlier = self._results[name].get(Pair(self._moves.get(path, path), name))
        if earlier is None:
            return None
        if earlier.pair.path != path and not isinstance(earlier.verdict, NoVerdict | Skipped):
            earlier = carried_over(earlier, result)
        if isinstance(earlier.verdict, Finding):
            text = self._tree.text_if_any(earlier.resolved_to or earlier.pair.path)
            return _Before(earlier.verdict, earlier.notes, text)
        return earlier.verdict if isinstance(earlier.verdict, NoVerdict) else None

    def _run(self, name: str) -> dict[Pair, Result]:
        plan, tree = self._plan, self._tree
        paths = (self._moves.get(path, path) for path, validator in plan.pairs if validator == name)
        targets = tuple(Target(tree.root / path) for path in paths if tree.kind(path) == "file")
        if not targets:
            return {}
        request = Request(tree.root, targets, select=(name,), no_cache=plan.request.no_cache)
        return {result.pair: result for result in self._check(tree, request).results}

    @cached_property
    def _tree(self) -> AtCommit:
        return AtCommit(self._plan.tree, self.name, staged=self._plan.request.staged)

    @cached_property
    def _moves(self) -> Moves:
        root = joinpath(self._tree.root, "")
        names = (path.removeprefix(root) for path in self._tree.differing if path.startswith(root))
        return find_moves(self._tree, self._plan.tree, names)


class Earlier:
    """The commits whose findings do not fail one project's plan."""

    def __init__(self, commits: Sequence[str], plan: Plan, check: Check) -> None:
        self._plan = plan
        self._commits = [_Commit(name, plan, check) for name in commits]

    def waive_old(self, result: Result) -> Result:
        """Turn the findings that any of the commits has into warnings. In doubt they are new."""
        verdict = result.verdict
        assert isinstance(verdict, Finding)
        answers = {commit.name: commit.before(result) for commit in self._commits}
        befores = [answer for answer in answers.values() if isinstance(answer, _Before)]
        text = self._plan.tree.text_if_any(result.resolved_to or result.pair.path)
        is_program = self._plan.validator(result.pair).program_scoped
        # What a tool left out of its report is known to be old only if its input is the same.
        is_unchanged = not is_program and any(before.text == text for before in befores)
        old = _old_among(verdict.diagnostics, text, befores)
        if not is_unchanged:
            old = {diagnostic for diagnostic in old if not _INCOMPLETE.search(diagnostic.msg)}
        noted = {(note.file, gist(note)) for before in befores for note in before.notes}
        is_all_old = (
            any(verdict.unlisted <= before.verdict.unlisted for before in befores)
            and (is_unchanged or not verdict.unlisted)
            and (verdict.diagnostics or result.notes)
            and old.issuperset(failing(verdict))
            and noted.issuperset((note.file, gist(note)) for note in result.notes)
        )
        if is_all_old:
            return waive(result)
        if old and not old.issuperset(failing(verdict)):
            result = waive(_with_errors(result, old), old.__contains__)
        for name, answer in answers.items():
            if isinstance(answer, NoVerdict):
                result = _with_remark(result, f"{name[:10]} could not be checked: {answer.reason}")
        return result


def _old_among(
    diagnostics: Sequence[Diagnostic], text: str, befores: Sequence[_Before]
) -> set[Diagnostic]:
    """Return the diagnostics that match an earlier one."""
    layouts = [diagnostic for diagnostic in diagnostics if diagnostic.extent]
    others = [diagnostic for diagnostic in diagnostics if not diagnostic.extent]
    old: set[Diagnostic] = set()
    extents = []
    for before in befores:
        earlier = before.verdict.diagnostics
        extents += [diagnostic.extent for diagnostic in earlier if diagnostic.extent]
        old.update(set(others).difference(_new(earlier, before.text, others, text)))
    # A formatter's finding is old if it would change only lines that it would have changed then.
    extent = united(diagnostic.extent or "" for diagnostic in layouts)
    if extents and covers(united(extents), extent):
        old.update(layouts)
    return old


def _new(
    before: Sequence[Diagnostic], old_text: str, after: Sequence[Diagnostic], new_text: str
) -> list[Diagnostic]:
    """Return the new diagnostics. Among copies of one, they are those on lines that were added."""
    fresh = new_findings(before, old_text, after, new_text)
    if set(map(gist, before)).isdisjoint(map(gist, fresh)):
        return fresh
    matcher = LineMatcher(split_lines(old_text), split_lines(new_text))
    old_lines: dict[int | None, int] = {}
    for old_start, new_start, size in matcher.get_matching_blocks():
        old_lines.update((new_start + step, old_start + step) for step in range(1, size + 1))
    gone: dict[object, list[Diagnostic]] = {}
    for diagnostic in before:
        gone.setdefault((diagnostic.line, gist(diagnostic)), []).append(diagnostic)
    unmatched = []
    for diagnostic in after:
        if alike := gone.get((old_lines.get(diagnostic.line, 0), gist(diagnostic))):
            alike.pop()
        else:
            unmatched.append(diagnostic)
    rest = [diagnostic for alike in gone.values() for diagnostic in alike]
    return min(new_findings(rest, old_text, unmatched, new_text), fresh, key=len)


def _with_errors(result: Result, old: set[Diagnostic]) -> Result:
    """Make errors of the new diagnostics that fail a result, and put them first.

    A report lists only so many, and a file may have hundreds of old ones.
    """
    verdict = result.verdict
    assert isinstance(verdict, Finding)
    new = set(failing(verdict)) - old
    errors, others = [], []
    for diagnostic in verdict.diagnostics:
        if diagnostic in new:
            errors.append(replace(diagnostic, severity="error"))
        else:
            others.append(diagnostic)
    return result._replace(verdict=replace(verdict, diagnostics=(*errors, *others)))


def _with_remark(result: Result, reason: str) -> Result:
    verdict = result.verdict
    assert isinstance(verdict, Finding)
    remark = Diagnostic(tidy(f"these may be old, but {reason}"), severity="info")
    return result._replace(verdict=replace(verdict, diagnostics=(*verdict.diagnostics, remark)))
