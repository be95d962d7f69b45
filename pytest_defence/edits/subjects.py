"""Locates the files of an edit, and finds the settings that apply to each."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.settings import Advice
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Pair
from pytest_defence.project import Project
from pytest_defence.system.files import Version, missing_parents, read_version
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.names import refuse_nesting, writable_name
from pytest_defence.workspace import Workspace


class Subject(NamedTuple):
    name: str
    """The project-relative path, with every link followed."""
    operations: tuple[str, ...]
    links: tuple[str, ...] = ()
    """The links through which the file was named."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.links)

    @classmethod
    def locate(cls, root: Path, cwd: Path, path: str, operation: str) -> Subject:
        name = writable_name(root, cwd, path)
        real = Disk(root).real_name(name)
        return cls(real, (operation,), () if name == real else (name,))

    def hooked(self, hooks_into: Collection[str]) -> str | None:
        """Return the first of this file's operations that ``hooks_into`` names."""
        wanted = {"guard" if operation == "vim" else operation for operation in hooks_into}
        if "paste" in wanted:  # Like a paste, these act on a whole file.
            wanted |= {"delete", "move"}
        return next((operation for operation in self.operations if operation in wanted), None)

    def in_project(self, workspace: Workspace) -> tuple[Project, Subject]:
        """Return the project that governs this file, and the subject as that project names it."""
        project, name = workspace.locate(self.name)
        links = tuple(link for owner, link in map(workspace.locate, self.links) if owner is project)
        return project, Subject(name, self.operations, links)

    def concerns(self, rule: Advice) -> bool:
        return bool(self.hooked(rule.hooks_into) and rule.match.filter(self.names))


def merged(subjects: Iterable[Subject]) -> list[Subject]:
    """Return one subject for each file, however often and by whatever names it was given."""
    by_name: dict[str, Subject] = {}
    for subject in subjects:
        known = by_name.get(subject.name, subject)
        operations = tuple(dict.fromkeys(known.operations + subject.operations))
        links = tuple(dict.fromkeys(known.links + subject.links))
        by_name[subject.name] = Subject(subject.name, operations, links)
    refuse_nesting(by_name)
    return list(by_name.values())


def capture(root: Path, name: str) -> Version:
    """Read a path's current version, and refuse a path that could not be put back."""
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
    if not os.access(directory, os.W_OK | os.X_OK):
        raise UsageError(f"{shown} is in a read-only directory")
    return version


def plan_for(
    workspace: Workspace,
    tree: Tree,
    subjects: Iterable[Subject],
    wanted: Callable[[Validator], object] = lambda validator: True,
) -> Plan:
    """Plan the subjects' pairs, for the ``wanted`` validators that hook into their operations."""
    owners = {name: subject for subject in subjects for name in subject.names}
    plan = workspace.plan_edit(tree, owners)

    def applies(pair: Pair) -> bool:
        validator = plan.validator(pair)
        return bool(wanted(validator) and owners[pair.path].hooked(validator.settings.hooks_into))

    return plan.only(filter(applies, plan.pairs))
