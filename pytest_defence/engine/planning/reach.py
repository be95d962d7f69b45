"""Answers which paths a set of changes touches."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pytest_defence.adapters.inputs import Inventory
from pytest_defence.adapters.pyproject import OUR_TABLES, is_pyproject, part_of
from pytest_defence.config.load import CONFIG_NAMES, has_our_table
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.impostors import CHART, RUBY_MARKERS
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of

_REQUIREMENTS = (
    r"/(pyproject\.toml|setup\.(cfg|py)|(uv|poetry|pdm|pixi|Pipfile)\.lock|pylock[^/]*\.toml)$"
    r"|(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)$"
)


class Reach:
    """How far some changes reach."""

    def __init__(self, given: Changes, tree: Tree, links: Callable[[], Collection[str]]) -> None:
        """``links`` lists the tree's symbolic links, and is called only if a file came or went."""
        self._given, self._tree = given, tree
        self.is_thorough = given.is_thorough
        self.paths = changes = given.paths
        self.content_before = cache(lambda path: given.content_before(path, tree.root))
        self._directories = directories_of(changes)
        # Each may be, or have been, a link to a directory or a submodule.
        others = [path for path in changes if tree.kind(path) != "file"]
        self._subtrees = tuple({f"{path}/" for path in (*others, *map(tree.resolve, others))})
        self._targets = {tree.resolve(path) for path in changes}
        moved = {path for path, came_or_went in changes.items() if came_or_went}
        moved.update(others, changes.keys() - self._targets)  # A link may now lead elsewhere.
        self.moved = moved.union(_through_links(moved, links(), tree)) if moved else moved
        """The files, links and submodules that have come or gone, by each path that leads there."""
        self.added_or_removed = self.moved | directories_of(self.moved)
        self.landmark_changed = cache(self._any_come_or_gone)
        self.inventory_changed = cache(self._any_counted)
        self.regoverned = tuple(self._regoverned())
        """The directories, each with its slash, that have lost a config of ours or a chart."""

    def touches(self, path: str | Path) -> bool:
        """Whether there is a change at an absolute path, below it, or on the way to it."""
        names = [normpath(path)]
        if os.path.lexists(path):
            names.append(self._tree.resolve(path))
        return any(
            name in self.paths
            or name in self._targets
            or name in self._directories
            or name.startswith(self._subtrees)
            for name in names
        )

    def alters(self, path: str | Path, tables: Sequence[str] | None) -> bool:
        """Return whether a path changed. In a ``pyproject.toml``, only these ``tables`` count."""
        path = normpath(path)
        is_edited = self.paths.get(path) is False and self._tree.resolve(path) == path
        if tables is None or not (is_pyproject(path) and is_edited and self._given.base):
            return self.touches(path)
        before, now = self.content_before(path), self._tree.read(path)
        return part_of(before, tables) != part_of(now, tables)

    def displaces(self, directory: str) -> bool:
        """Return whether a link or a submodule has changed at a directory, or on the way to it."""
        return joinpath(directory, "").startswith(self._subtrees)

    def changes_requirements(self) -> bool:
        """Whether the change may have brought another version of an installed Python package."""
        return any(re.search(_REQUIREMENTS, path) for path in self.paths)

    def changed_in(self, root: Path) -> set[str]:
        """Return the names of the changed files below a directory."""
        inside = joinpath(root, "")
        return {path.removeprefix(inside) for path in self.paths if path.startswith(inside)}

    def _any_come_or_gone(self, path: str, endings: tuple[str, ...]) -> bool:
        if path.startswith(self._subtrees):
            return True
        candidates = {path + ending for ending in endings} & self.added_or_removed
        return any(map(self.has_come_or_gone, candidates))

    def _any_counted(self, inventory: Inventory) -> bool:
        """Return whether a name that an inventory counts has come or gone."""
        counted = inventory.counted_among(self.added_or_removed)
        return self.displaces(inventory.path) or any(map(self.has_come_or_gone, counted))

    def has_come_or_gone(self, path: str) -> bool:
        """Return whether a path is new or gone. A directory that holds an old file is neither."""
        if path in self.moved or self._tree.kind(path) != "directory":
            return True
        path = self._tree.resolve(path)
        files = self._tree.at(Path(path)).files().files
        return all(f"{path}/{file}" in self.added_or_removed for file in files)

    def matches(self, root: Path, patterns: Iterable[str]) -> bool:
        """Return whether a change matches one of these ``fingerprint_paths``."""
        anchored = [normpath(root / pattern) for pattern in patterns]
        globs = Globs([*anchored, *(f"{pattern}/" for pattern in anchored)])
        return any(map(self.touches, anchored)) or any(
            globs.matches(path.lstrip("/")) for path in (self.paths if anchored else ())
        )

    def _regoverned(self) -> Iterator[str]:
        for path in self.paths:
            directory, _, name = path.rpartition("/")
            is_governing = name in (*CONFIG_NAMES, CHART, *RUBY_MARKERS)
            if not is_governing or self._tree.root not in Path(path).parents:
                continue
            if name == "pyproject.toml":
                had_table = has_our_table(self.content_before(path))
                if had_table and self.alters(path, OUR_TABLES):
                    yield f"{directory}/"
            elif not self._tree.exists(path):
                yield f"{directory}/"


def _through_links(paths: Collection[str], links: Iterable[str], tree: Tree) -> Iterator[str]:
    """Yield the other names that these links give to some absolute paths."""
    directories = directories_of(paths)
    for link in links:
        target, alias = tree.resolve(link), joinpath(tree.root, link)
        if target in paths:
            yield alias
        elif target in directories:
            below = (path for path in paths if path.startswith(f"{target}/"))
            yield from (alias + path.removeprefix(target) for path in below)
