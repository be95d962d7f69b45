"""The files of an edit: where each really is, and which settings apply to it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.settings import Advice
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.project import Project
from pytest_defence.system.files import Version, missing_parents, read_version
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.names import refuse_nesting, writable_name
from pytest_defence.workspace import Workspace


class Subject(NamedTuple):
    name: str
    """Project-relative, with every link followed."""
    operations: tuple[str, ...]
    links: tuple[str, ...] = ()
    """The links through which it was named."""

    @classmethod
    def locate(cls, root: Path, cwd: Path, path: str, operation: str) -> Subject:
        name = writable_name(root, cwd, path)
        real = Disk(root).real_name(name)
        return cls(real, (operation,), () if name == real else (name,))

    def hooked(self, hooks_into: Collection[str]) -> str | None:
        """The first of its operations that ``hooks_into`` names."""
        wanted = {"guard" if each == "vim" else each for each in hooks_into}
        wanted |= {"delete", "move"} if "paste" in wanted else set()  # Each takes a whole file.
        return next((each for each in self.operations if each in wanted), None)

    def at_home(self, workspace: Workspace) -> tuple[Project, Subject]:
        """The project that governs it, and itself by that project's names."""
        project, name = workspace.locate(self.name)
        links = tuple(own for other, own in map(workspace.locate, self.links) if other is project)
        return project, Subject(name, self.operations, links)

    def concerns(self, rule: Advice) -> bool:
        return bool(self.hooked(rule.hooks_into) and rule.match.filter([self.name, *self.links]))


def merged(subjects: Iterable[Subject]) -> list[Subject]:
    """One subject for each file, however often and by whatever names it was given."""
    by_name: dict[str, Subject] = {}
    for each in subjects:
        known = by_name.get(each.name, each)
        operations = tuple(dict.fromkeys(known.operations + each.operations))
        links = tuple(dict.fromkeys(known.links + each.links))
        by_name[each.name] = Subject(each.name, operations, links)
    refuse_nesting(by_name)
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
    if not os.access(directory, os.W_OK | os.X_OK):
        raise UsageError(f"{shown} is in a read-only directory")
    return version


def plan_for(
    workspace: Workspace,
    tree: Tree,
    subjects: Iterable[Subject],
    wanted: Callable[[Validator], object] = lambda validator: True,
) -> Plan:
    """The subjects' pairs, for the ``wanted`` validators that hook into their operations."""
    owners = {name: each for each in subjects for name in (each.name, *each.links)}
    plan = workspace.plan_edit(tree, owners)
    pairs = ((pair, plan.validator(pair)) for pair in plan.pairs)
    return plan.only(
        p for p, v in pairs if wanted(v) and owners[p.path].hooked(v.settings.hooks_into)
    )
