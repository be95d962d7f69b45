"""Has fixers take turns on each file, in memory, until nothing changes.

Each file goes to those of its fixers that have something to fix, and is then checked again. So the
check that picks the next turns also shows whether the last ones broke the file.
"""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_defence.edits.proposal import Proposal, Rewrite
from pytest_defence.engine.comparison.compare import fails_to_parse
from pytest_defence.engine.execution.fixers import Outcome, as_fixer, generates, take_turns
from pytest_defence.engine.plan import Plan, owner
from pytest_defence.engine.run import Progress
from pytest_defence.engine.validators import Validator
from pytest_defence.model import (
    Finding,
    Fixed,
    NoVerdict,
    Pair,
    Patch,
    Result,
    Skipped,
    diagnostics_of,
)
from pytest_defence.system.files import Revision, Version
from pytest_defence.system.paths import normpath
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.types import is_text
from pytest_defence.workspace import Workspace

_MAX_TURNS_PER_FIXER = 10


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
    verified: int = 1
    """How many of the versions are known to be no more broken than the first."""
    is_fragile: bool = False
    """Whether several turns together have broken it, so that it is checked after each."""

    def rewind(self, count: int) -> None:
        """Keep only the first ``count`` versions."""
        del self.versions[count:], self.fixers[count - 1 :]
        self.verified = min(self.verified, count)


class Rounds:
    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        fixable: Plan,
        files: set[str],
        unsafe: bool,
        progress: Progress,
        stop: Cancellation,
    ) -> None:
        """Prepare to fix ``files``, with the ``fixable`` part of a plan and with its formatters."""
        self._workspace, self._plan, self._unsafe = workspace, fixable, unsafe
        self._progress, self._stop = progress, stop
        self._pairs: set[Pair] = set()
        self._fixers: dict[_Fixer, Validator] = {}
        self._formatters: dict[str, list[_Fixer]] = {}
        for fixer, validator, taken in _fixers_of(workspace, plan):
            self._fixers[fixer] = validator
            for file in files.intersection(taken):
                self._formatters.setdefault(file, []).append(fixer)
        self._files: dict[str, _File] = {}
        self._refusals: list[Fixed] = []

    def run(self, raw: Sequence[Result]) -> Proposal:
        """Take turns until none is due, starting from the raw results of the first check."""
        fixable = set(self._plan.pairs)
        known = [result for result in raw if result.pair in fixable]
        self._pairs = {result.pair for result in known if not isinstance(result.verdict, Skipped)}
        by_file = _by_file(self._workspace.run(self._plan, known=known).results)
        waiting = {name: by_file.get(name, []) for name in sorted({*by_file, *self._formatters})}
        while turns := self._due_turns(waiting):
            waiting = {name: waiting[name] for names in turns.values() for name in names}
            changed = self._take_round(self._next_round(turns), waiting)
            while following := self._following_turns(changed, waiting):
                self._take_round(following, waiting)
            waiting |= self._verify([file for file in changed if file.fixers])
        rewrites = {
            real: self._rewrite_of(file)
            for real, file in sorted(self._files.items())
            if file.fixers
        }
        return Proposal(rewrites, self._refusals, raw)

    def _following_turns(
        self, changed: Sequence[_File], waiting: Mapping[str, Sequence[Result]]
    ) -> dict[_Fixer, list[str]]:
        """Return the turns that the last check called for, and that need not wait for another.

        Those are bundled fixers' turns, which do not pass off a broken file as a sound one.
        """
        turns: dict[_Fixer, list[str]] = {}
        for file in changed:
            taken = {*file.fixers[file.verified - 1 :], *file.spent, *file.barred}
            due = [] if file.is_fragile else self._due_fixers(file.name, waiting.get(file.name, ()))
            untaken = [fixer for fixer in due if fixer.name not in taken]
            if untaken and all(as_fixer(self._fixers[fixer]).is_bundled for fixer in due):
                turns.setdefault(untaken[0], []).append(file.name)
        return turns

    def _rewrite_of(self, file: _File) -> Rewrite:
        old, new = file.versions[0], file.versions[-1]
        formatters = {key.name for key, fixer in self._fixers.items() if fixer.adapter.formatter}
        is_layout = old.kind == new.kind and (
            formatters.issuperset(file.fixers) or _without_space(old) == _without_space(new)
        )
        return Rewrite(old, new, tuple(dict.fromkeys(file.fixers)), is_layout)

    def _due_turns(self, waiting: Mapping[str, Sequence[Result]]) -> dict[_Fixer, list[str]]:
        """Give each file to the first of its fixers that may have something to do."""
        turns: dict[_Fixer, list[str]] = {}
        for name, results in waiting.items():
            due = self._due_fixers(name, results)
            file = self._file(name) if due else None
            if not file or file.versions[-1].kind != "file":
                continue
            for fixer in due:
                if fixer.name not in file.spent | file.barred:
                    turns.setdefault(fixer, []).append(name)
                    break
        return turns

    def _due_fixers(self, name: str, results: Sequence[Result]) -> list[_Fixer]:
        """Return, in order, a file's formatters and the fixers that its results call for."""
        due = {
            _Fixer(owner(name, self._plan.projects), result.pair.validator)
            for result in results
            if result.pair in self._pairs and self._plan.offers_fix(result, unsafe=self._unsafe)
        }
        due.update(self._formatters.get(name, ()))
        return [fixer for fixer in self._fixers if fixer in due] if due else []

    def _next_round(self, turns: dict[_Fixer, list[str]]) -> dict[_Fixer, list[str]]:
        """Choose the turns of one round. A fixer that may write any file waits to go alone."""
        generators = [fixer for fixer in turns if generates(self._fixers[fixer])]
        others = {fixer: names for fixer, names in turns.items() if fixer not in generators}
        return others or {generators[0]: turns[generators[0]]}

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

    def _take_round(
        self, turns: Mapping[_Fixer, list[str]], waiting: Mapping[str, Sequence[Result]]
    ) -> list[_File]:
        """Run one round of turns, and return the files that changed."""
        pairs = [Pair(name, fixer.name) for fixer, names in turns.items() for name in names]
        self._progress("fixing", pairs)
        shown = {fixer: self._shown_patches(fixer, turns[fixer], waiting) for fixer in turns}
        tree = self._tree()
        work = [
            (
                self._fixers[fixer].on(tree.at(tree.root / fixer.prefix, tree.top)),
                [name.removeprefix(fixer.prefix) for name in names if name not in shown[fixer]],
            )
            for fixer, names in turns.items()
        ]
        assert self._workspace.sandboxes
        ran = take_turns(work, self._workspace.sandboxes, self._stop, unsafe=self._unsafe)
        changed = []
        for fixer, made in zip(turns, ran, strict=True):
            outcomes = {normpath(fixer.prefix + name): outcome for name, outcome in made.items()}
            for name, outcome in (outcomes | shown[fixer]).items():
                file = self._file(name, outcome)
                if file and fixer.name not in file.barred and self._accept(file, fixer, outcome):
                    changed.append(file)
        return changed

    def _shown_patches(
        self, fixer: _Fixer, names: Iterable[str], waiting: Mapping[str, Sequence[Result]]
    ) -> dict[str, Outcome]:
        """Return the patches that a fixer's own check gave, for the files' latest versions."""
        patches: dict[str, Outcome] = {}
        if self._unsafe or self._fixers[fixer].settings.fix:
            return patches
        for name in names:
            for (_, validator), verdict, *_ in waiting.get(name, ()):
                if validator == fixer.name and isinstance(verdict, Finding) and verdict.patch:
                    file = self._file(name)
                    if file and verdict.patch.fits(file.versions[-1].data):
                        patches[name] = verdict.patch
        return patches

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
        file.rewind(1)
        file.barred.update(other.name for other in self._fixers)
        return False

    def _verify(self, changed: Sequence[_File]) -> dict[str, list[Result]]:
        """Take back the turns that broke a file, and return the results of each file."""
        after = self._check(changed)
        suspects = [file for file in changed if self._damage(after[file.name])]
        latest = {file.name: (file.versions[:], file.fixers[:]) for file in suspects}
        for file in suspects:
            file.rewind(file.verified)
        before = self._check(suspects)
        for file in suspects:
            versions, fixers = latest[file.name]
            damage, earlier = self._damage(after[file.name]), self._damage(before[file.name])
            new_damage = [reason for name, reason in damage.items() if name not in earlier]
            if not new_damage:
                file.versions, file.fixers = versions, fixers
                continue
            after[file.name] = before[file.name]
            if len(versions) == file.verified + 1:
                self._bar(file, fixers[-1:], f"it broke the file: {new_damage[0]}")
            else:
                file.is_fragile = True
                file.spent.clear()
        for file in changed:
            file.verified = len(file.versions)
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


def _without_space(version: Version) -> bytes:
    return version.data.translate(None, b" \t\n\r\v\f")


def _undecodable(data: bytes) -> list[str]:
    text = "" if data.isascii() else data.decode(errors="surrogateescape")
    return sorted(re.findall("[\udc80-\udcff]", text))
