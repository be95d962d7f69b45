"""Fixes files in memory: fixers take turns on each file until nothing changes.

In each round the files are checked, and each goes to the first of its fixers that has something to
fix. So the check that picks the next turn also shows whether the last one broke the file.
"""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_defence.engine.comparison.compare import fails_to_parse
from pytest_defence.engine.execution.fixers import Outcome, as_fixer, generates, take_turns
from pytest_defence.engine.plan import Plan, owner
from pytest_defence.engine.run import Progress
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, UsageError
from pytest_defence.model import Fixed, NoVerdict, Pair, Patch, Result, Skipped, diagnostics_of
from pytest_defence.system import git
from pytest_defence.system.files import Revision, Version
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.tree.index import Index
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.sandbox import Sandboxes
from pytest_defence.tree.types import is_text
from pytest_defence.workspace import Workspace

_MAX_TURNS_PER_FIXER = 10


class Rewrite(NamedTuple):
    """One file before fixing and after it. Of its mode, only whether it is executable counts."""

    old: Version
    new: Version
    fixers: tuple[str, ...]
    is_layout: bool = False
    """Whether only formatters made it, or only whitespace differs."""

    @property
    def revision(self) -> Revision:
        return Revision(self.old, self.new)


class Proposal(NamedTuple):
    rewrites: dict[str, Rewrite]
    """The rewrites, by each file's real name, with links followed."""
    refusals: list[Fixed]
    raw: Sequence[Result]
    """The results of the fixers' checks on the files as they were."""


class _Fixer(NamedTuple):
    prefix: str
    name: str


@dataclass
class _File:
    name: str
    """The name under which it is checked, which may be a link's."""
    versions: list[Version]
    fixers: list[str] = field(default_factory=list)
    """The fixer that made each version after the first."""
    spent: set[str] = field(default_factory=set)
    """The fixers that have nothing more to do to the latest version."""
    barred: set[str] = field(default_factory=set)


def fix_in_memory(
    workspace: Workspace, plan: Plan, unsafe: bool, progress: Progress, stop: Cancellation | None
) -> Proposal:
    """Return what the plan's fixers would make of its files. Nothing is written."""
    with Sandboxes(stop.is_set if stop else lambda: False) as sandboxes:
        workspace = replace(workspace, sandboxes=sandboxes)
        try:
            return _Rounds(workspace, plan, unsafe, progress, stop).run(sandboxes)
        except Cancelled:
            raise UsageError(f"nothing was fixed, since {stop and stop.reason}") from None


class _Rounds:
    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        unsafe: bool,
        progress: Progress,
        stop: Cancellation | None,
    ) -> None:
        self._workspace, self._unsafe, self._progress = workspace, unsafe, progress
        self._stop = Cancellation(parent=stop)
        files = _fixable_files(plan)
        fixable = [pair for pair in plan.pairs if _may_fix(plan.validator(pair), plan)]
        # A generator must run though the commit only deletes one of its files.
        reached = {pair.validator for pair in fixable if pair.path in files}
        self._plan = plan.only(
            pair
            for pair in fixable
            if pair.path in files
            or (pair.validator not in reached and _generates_for_program(plan.validator(pair)))
        )
        self._pairs: set[Pair] = set()
        self._fixers: dict[_Fixer, Validator] = {}
        self._formatters: dict[str, list[_Fixer]] = {}
        for fixer, validator, taken in _fixers_of(workspace, plan):
            self._fixers[fixer] = validator
            for file in files.intersection(taken):
                self._formatters.setdefault(file, []).append(fixer)
        self._files: dict[str, _File] = {}
        self._refusals: list[Fixed] = []

    def run(self, sandboxes: Sandboxes) -> Proposal:
        raw, advance = [], self._progress("looking for fixes", self._plan.pairs)
        for result in self._workspace.execute(self._plan, self._stop):
            raw.append(result)
            if advance:
                advance(result)
        self._pairs = {result.pair for result in raw if not isinstance(result.verdict, Skipped)}
        by_file = _by_file(self._workspace.run(self._plan, known=raw).results)
        waiting = {name: by_file.get(name, []) for name in sorted({*by_file, *self._formatters})}
        turns = self._due_turns(waiting)
        while turns:
            changed = self._take_round(self._next_round(turns), sandboxes)
            taken = (name for names in turns.values() for name in names)
            waiting = {name: waiting[name] for name in taken} | self._verify(changed)
            turns = self._due_turns(waiting)
        if self._stop.is_set():
            raise UsageError(f"nothing was fixed, since {self._stop.reason}")
        rewrites = {
            real: self._rewrite_of(file)
            for real, file in sorted(self._files.items())
            if file.fixers
        }
        return Proposal(rewrites, self._refusals, raw)

    def _rewrite_of(self, file: _File) -> Rewrite:
        old, new = file.versions[0], file.versions[-1]
        formatters = {key.name for key, fixer in self._fixers.items() if fixer.adapter.formatter}
        same_words = b"".join(old.data.split()) == b"".join(new.data.split())
        is_layout = old.kind == new.kind and (same_words or formatters.issuperset(file.fixers))
        return Rewrite(old, new, tuple(dict.fromkeys(file.fixers)), is_layout)

    def _due_turns(self, waiting: Mapping[str, Sequence[Result]]) -> dict[_Fixer, list[str]]:
        turns: dict[_Fixer, list[str]] = {}
        order = {fixer: number for number, fixer in enumerate(self._fixers)}
        for name, results in waiting.items():
            due = [
                _Fixer(owner(name, self._plan.projects), result.pair.validator)
                for result in results
                if self._calls_for_a_fix(result)
            ]
            due = sorted([*due, *self._formatters.get(name, ())], key=order.__getitem__)
            file = self._file(name) if due else None
            if not file or file.versions[-1].kind != "file":
                continue
            for fixer in due:
                if fixer.name not in file.spent | file.barred:
                    turns.setdefault(fixer, []).append(name)
                    break
        return turns

    def _next_round(self, turns: dict[_Fixer, list[str]]) -> dict[_Fixer, list[str]]:
        """Choose the turns of one round. A fixer that may write any file waits to go alone."""
        generators = [fixer for fixer in turns if generates(self._fixers[fixer])]
        others = {fixer: names for fixer, names in turns.items() if fixer not in generators}
        return others or {generators[0]: turns[generators[0]]}

    def _calls_for_a_fix(self, result: Result) -> bool:
        if result.pair not in self._pairs:
            return False
        validator, diagnostics = self._plan.validator(result.pair), diagnostics_of(result.verdict)
        return any(validator.fix_for(diagnostic, unsafe=self._unsafe) for diagnostic in diagnostics)

    def _file(self, name: str, outcome: Outcome = None) -> _File | None:
        """Return a file's state, unless it is no project file or is fixed under another name."""
        tree = self._plan.tree
        if isinstance(outcome, Revision) and outcome.old.kind != "file":
            is_inside = not name.startswith("../")
            return self._files.setdefault(name, _File(name, [outcome.old])) if is_inside else None
        real = tree.real_name(name)
        if real not in self._files:
            if real.startswith("../") or tree.kind(real) != "file":
                return None
            try:
                self._files[real] = _File(name, [tree.version(real)])
            except OSError:
                return None
        return self._files[real] if self._files[real].name == name else None

    def _take_round(self, turns: Mapping[_Fixer, list[str]], sandboxes: Sandboxes) -> list[_File]:
        """Run one round of turns, and return the files that changed."""
        pairs = [Pair(name, fixer.name) for fixer, names in turns.items() for name in names]
        self._progress("fixing", pairs)
        tree = self._tree()
        work = [
            (
                self._fixers[fixer].on(tree.at(tree.root / fixer.prefix, tree.top)),
                [name.removeprefix(fixer.prefix) for name in names],
            )
            for fixer, names in turns.items()
        ]
        outcomes = take_turns(work, sandboxes, self._stop, unsafe=self._unsafe)
        changed = []
        for fixer, made in zip(turns, outcomes, strict=True):
            for name, outcome in made.items():
                file = self._file(normpath(fixer.prefix + name), outcome)
                if file and fixer.name not in file.barred and self._accept(file, fixer, outcome):
                    changed.append(file)
        return changed

    def _accept(self, file: _File, fixer: _Fixer, outcome: Outcome) -> bool:
        old = file.versions[-1]
        file.spent.add(fixer.name)
        new = _version_from(outcome, file.name, old, self._fixers[fixer])
        if isinstance(new, str):
            self._bar(file, [fixer.name], new)
            return False
        return not new.is_like(old) and self._advance(file, fixer.name, new)

    def _advance(self, file: _File, fixer: str, new: Version) -> bool:
        if new in file.versions:
            involved = [*file.fixers[file.versions.index(new) :], fixer]
            reason = "they undo each other" if len(set(involved)) > 1 else "it undoes its own work"
        elif file.fixers.count(fixer) >= _MAX_TURNS_PER_FIXER:
            involved = [name for name, turns in Counter(file.fixers).items() if turns > 1]
            reason = f"the file was still changing after {_MAX_TURNS_PER_FIXER} turns"
        else:
            file.versions.append(new)
            file.fixers.append(fixer)
            file.spent.clear()
            return True
        self._bar(file, involved, f"{reason}, so the file was left as it was")
        del file.versions[1:], file.fixers[:]
        file.barred.update(other.name for other in self._fixers)
        return False

    def _verify(self, changed: Sequence[_File]) -> dict[str, list[Result]]:
        """Take back each turn that broke a file, and return the results of each file."""
        after = self._check(changed)
        suspects = [file for file in changed if self._damage(after[file.name])]
        last = {file.name: file.versions.pop() for file in suspects}
        before = self._check(suspects)
        for file in suspects:
            damage, earlier = self._damage(after[file.name]), self._damage(before[file.name])
            new_damage = (reason for name, reason in damage.items() if name not in earlier)
            if reason := next(new_damage, None):
                self._bar(file, [file.fixers.pop()], f"it broke the file: {reason}")
                after[file.name] = before[file.name]
            else:
                file.versions.append(last[file.name])
        return after

    def _check(self, files: Sequence[_File]) -> dict[str, list[Result]]:
        """Check files with the fixers, and with every parser, whether or not it was selected."""
        request = self._plan.request
        names = [file.name for file in files if file.versions[-1].kind == "file"]
        if not names:
            return {file.name: [] for file in files}
        plan = self._workspace.plan_edit(
            self._tree(), names, select=("*",), no_cache=request.no_cache
        )

        def is_wanted(validator: Validator) -> bool:
            settings = validator.settings
            return validator.syntax and not (settings.opt_in or settings.resolve)

        plan = plan.only(p for p in plan.pairs if p in self._pairs or is_wanted(plan.validator(p)))
        advance = self._progress("checking the fixes", plan.pairs)
        by_file = _by_file(self._workspace.run(plan, self._stop, advance).results)
        return {file.name: by_file.get(file.name, []) for file in files}

    def _damage(self, results: Iterable[Result]) -> dict[str, str]:
        """Map each validator that cannot read the file to its message."""
        damage = {}
        for result in results:
            name, verdict = result.pair.validator, result.verdict
            if isinstance(verdict, NoVerdict):
                damage[name] = verdict.reason
            elif fails_to_parse(self._plan.validator(result.pair), result):
                diagnostics = (*diagnostics_of(verdict), *result.accepted)
                damage[name] = diagnostics[0].msg if diagnostics else f"{name} refuses it"
        return damage

    def _bar(self, file: _File, fixers: Iterable[str], reason: str) -> None:
        named = tuple(dict.fromkeys(fixers))
        file.barred.update(named)
        self._refusals.append(Fixed(file.name, named, reason))

    def _tree(self) -> Tree:
        latest = {
            real: file.versions[-1] for real, file in self._files.items() if len(file.versions) > 1
        }
        return Overlay(self._plan.tree, latest)


def _may_fix(validator: Validator, plan: Plan) -> bool:
    return validator.fixes and (validator.settings.autofix or not isinstance(plan.tree, Index))


def _generates_for_program(validator: Validator) -> bool:
    return validator.program_scoped and generates(validator)


def _version_from(outcome: Outcome, name: str, old: Version, fixer: Validator) -> Version | str:
    """Return the version that a fixer has made of a file, or why it cannot be taken."""
    if isinstance(outcome, Patch):
        fits, new = outcome.fits(old.data), old._replace(data=outcome.data)
    elif isinstance(outcome, Revision):
        fits, new = outcome.old.reads_as(old), outcome.new
    else:
        return old if outcome is None else outcome
    if not fits:
        return "its patch is for other content"
    if new.kind != "file":
        return new
    new = new._replace(mode=0o755 if new.is_executable else 0o644)
    if old.kind != "file":
        return new
    if not as_fixer(fixer).is_bundled and old.data.strip() and not new.data.strip():
        return "it emptied the file"
    if as_fixer(fixer).adapter.guesses and not is_text(name, old.data):
        return "it is not a text file"
    if _undecodable(old.data) != _undecodable(new.data):
        return "it would change bytes that are not UTF-8"
    return new._replace(data=_restore_line_endings(old.data, new.data))


def _fixable_files(plan: Plan) -> set[str]:
    """Return the plan's files. Staged fixes stay within the files that the commit changes.

    A merge changes only the files that differ from every parent.
    """
    if not isinstance(plan.tree, Index):
        return set(plan.files)
    changes = set(plan.tree.staged_paths())
    for parent in plan.request.parents[1:]:
        changes.intersection_update(git.changed_files(plan.tree.root, parent, staged=True))
    return {file for file in plan.files if joinpath(plan.tree.root, file) in changes}


def _fixers_of(
    workspace: Workspace, plan: Plan
) -> Iterator[tuple[_Fixer, Validator, Collection[str]]]:
    """Yield each fixer, linters first, and the files that it takes without a check.

    Only a ``[formatters.NAME]`` has such files, since it has no check.
    """
    request = plan.request
    narrowed = request.select or any(target.validator for target in request.targets or ())
    for prefix, part in plan.projects.items():
        fixers = (validator for validator in part.validators.values() if validator.fixes)
        for validator in sorted(fixers, key=lambda validator: validator.adapter.formatter):
            yield _Fixer(prefix, validator.name), validator, ()
        project = workspace.projects[prefix]
        if narrowed or not project.formatters:
            continue
        files = sorted(set(part.files).difference(project.baselines))
        for formatter in project.formatters:
            fixer = formatter.on(part.tree)
            yield _Fixer(prefix, fixer.name), fixer, [prefix + file for file in fixer.select(files)]


def _by_file(results: Iterable[Result]) -> dict[str, list[Result]]:
    grouped: dict[str, list[Result]] = {}
    for result in results:
        grouped.setdefault(result.pair.path, []).append(result)
    return grouped


def _restore_line_endings(old: bytes, new: bytes) -> bytes:
    """Put back the CRLFs and the byte order mark that a fixer dropped in passing.

    If that was all that it changed, it meant to.
    """
    restored = new
    if b"\r" not in new and 0 < old.count(b"\r\n") == old.count(b"\n"):
        restored = restored.replace(b"\n", b"\r\n")
    if old.startswith(codecs.BOM_UTF8) and new and not new.startswith(codecs.BOM_UTF8):
        restored = codecs.BOM_UTF8 + restored
    return new if restored == old else restored


def _undecodable(data: bytes) -> list[str]:
    text = "" if data.isascii() else data.decode(errors="surrogateescape")
    return sorted(re.findall("[\udc80-\udcff]", text))
