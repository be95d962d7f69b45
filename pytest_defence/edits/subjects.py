"""The files of an edit: where each really is, and which settings apply to it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.edits import Advice, Formatter
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import real_location, required_names
from pytest_defence.errors import UsageError
from pytest_defence.model import Pair, Result
from pytest_defence.system.files import Version, missing_parents, read_version
from pytest_defence.text import flatten
from pytest_defence.workspace import Project


class Subject(NamedTuple):
    name: str
    """Project-relative, with every link followed."""
    operations: tuple[str, ...]
    links: tuple[str, ...] = ()
    """The links through which it was named."""

    @classmethod
    def locate(cls, root: Path, cwd: Path, path: str, operation: str) -> Subject:
        try:
            named = real_location(os.path.join(cwd, path))
            real = Path(os.path.realpath(named))
        except ValueError:
            raise UsageError(f"{flatten(path)} is not a possible file name") from None
        if not real.is_relative_to(root):
            raise Outside(f"{flatten(path)} is outside the project at {flatten(str(root))}")
        if not path or path.endswith("/") or os.path.isdir(real):
            raise UsageError(f"{flatten(path or '.')} names a directory, and only files are edited")
        if os.path.islink(real):
            raise UsageError(f"{flatten(path)} is a loop of symbolic links")
        links = [named] if named != real and named.is_relative_to(root) else []
        names = [os.path.relpath(each, root) for each in (real, *links)]
        return cls(names[0], (operation,), tuple(names[1:]))

    def hooked(self, hooks_into: Collection[str]) -> str | None:
        """The first of its operations that ``hooks_into`` names."""
        wanted = {"guard" if each == "vim" else each for each in hooks_into}
        return next((each for each in self.operations if each in wanted), None)

    def concerns(self, rule: Formatter | Advice) -> bool:
        return bool(self.hooked(rule.hooks_into) and rule.match.filter([self.name, *self.links]))

    def pairs(self, project: Project) -> list[Pair]:
        """Each validator sees it once: under its own name, or else under a link's."""
        names = [n for n in (self.name, *self.links) if not project.config.exclude.matches(n)]
        return [
            Pair(chosen[0], validator.name)
            for validator in project.validators.values()
            if not validator.settings.opt_in and self.hooked(validator.settings.hooks_into)
            if (chosen := sorted(validator.select(names), key=names.index))
        ]


class Outside(UsageError):
    """A path that is not the project's."""


def merged(subjects: Iterable[Subject]) -> list[Subject]:
    """One subject for each file, however often and by whatever names it was given."""
    by_name: dict[str, Subject] = {}
    for each in subjects:
        known = by_name.get(each.name, each)
        operations = tuple(dict.fromkeys(known.operations + each.operations))
        links = tuple(dict.fromkeys(known.links + each.links))
        by_name[each.name] = Subject(each.name, operations, links)
    for name in by_name:
        if above := next((str(each) for each in Path(name).parents if str(each) in by_name), None):
            raise UsageError(f"{flatten(above)} cannot be both a file and a directory")
    return list(by_name.values())


def capture(root: Path, name: str) -> Version:
    """What a path holds now. Refuses one that could not be put back."""
    path, shown = root / name, flatten(name)
    try:
        version = read_version(path)
    except OSError as error:
        raise UsageError(
            f"{shown} cannot be read ({error.strerror}), so an edit of it could not be undone"
        ) from None
    if version.kind == "other":
        raise UsageError(f"{shown} is not a regular file")
    directory = path.parents[len(missing_parents(path))]
    if not directory.is_dir():
        raise UsageError(f"{shown}: {flatten(directory.name)} is not a directory")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise UsageError(f"{shown} is in a read-only directory")
    return version


def check_on_disk(
    project: Project, subjects: Iterable[Subject], only: Collection[str]
) -> dict[str, list[Result]]:
    """By subject, the results of those of its validators that are in ``only``."""
    config = project.config
    required = required_names(project.validators, {f"{config.source}: require": config.require})
    owners = {p: s.name for s in subjects for p in s.pairs(project) if p.validator in only}
    found: dict[str, list[Result]] = {}
    if owners:
        with contextlib.closing(project.check(Plan(list(owners), 0, required))) as results:
            for result in results:
                found.setdefault(owners[result.pair], []).append(result)
    return found
