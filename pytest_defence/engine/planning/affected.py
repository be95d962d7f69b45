"""Which pairs a change can affect: those with a changed input, as the cache knows inputs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import settings_in, text_of
from pytest_defence.adapters.inputs import UNKNOWN, Input, Landmark
from pytest_defence.adapters.pyproject import OUR_TABLES, is_pyproject, part_of
from pytest_defence.config.load import CONFIG_NAMES, has_our_table
from pytest_defence.config.settings import Config
from pytest_defence.engine import inputs
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.impostors import CHART, RUBY_MARKERS
from pytest_defence.engine.placement import Differences, OnDisk
from pytest_defence.engine.validators import Validator
from pytest_defence.system.paths import joinpath, normpath, relpath, slashed
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of

_PATH_IN_A_CONFIG = r"[\w@.][\w@./-]*"
_REQUIREMENTS = (
    r"/(pyproject\.toml|setup\.(cfg|py)|(uv|poetry|pdm|pixi|Pipfile)\.lock|pylock[^/]*\.toml)$"
    r"|(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)$"
)


class _DiffersOnDisk(Exception):
    """An adapter has read a file that the tree has otherwise."""


class Reach:
    """How far some changes reach."""

    def __init__(self, given: Changes, tree: Tree) -> None:
        self._given, self._tree = given, tree
        self._changes = changes = given.paths
        self._content_before = cache(lambda path: given.content_before(path, tree.root))
        self._directories = directories_of(changes)
        self._added_or_removed = {path for path, came_or_went in changes.items() if came_or_went}
        self._added_or_removed |= directories_of(self._added_or_removed)
        self._landmark_changed = cache(self._any_come_or_gone)
        # Each may be, or have been, a link to a directory or a submodule.
        others = [path for path in changes if tree.kind(path) != "file"]
        self._subtrees = tuple({f"{path}/" for path in (*others, *map(tree.resolve, others))})
        self._targets = {tree.resolve(path) for path in changes}
        self.regoverned = tuple(self._regoverned())
        """The directories, each with its slash, that have lost a config of ours or a chart."""

    def touches(self, path: str | Path) -> bool:
        """Whether there is a change at an absolute path, below it, or on the way to it."""
        names = [normpath(path)]
        if os.path.lexists(path):
            names.append(self._tree.resolve(path))
        return any(
            name in self._changes
            or name in self._targets
            or name in self._directories
            or name.startswith(self._subtrees)
            for name in names
        )

    def alters(self, path: str | Path, tables: Sequence[str] | None) -> bool:
        """Return whether a path changed. In a ``pyproject.toml``, only these ``tables`` count."""
        path = normpath(path)
        is_edited = self._changes.get(path) is False and self._tree.resolve(path) == path
        if tables is None or not (is_pyproject(path) and is_edited and self._given.base):
            return self.touches(path)
        before, now = self._content_before(path), self._tree.read(path)
        return part_of(before, tables) != part_of(now, tables)

    def changes_requirements(self) -> bool:
        """Whether the change may have brought another version of an installed Python package."""
        return any(re.search(_REQUIREMENTS, path) for path in self._changes)

    def changed_in(self, root: Path) -> set[str]:
        inside = joinpath(root, "")
        return {path.removeprefix(inside) for path in self._changes if path.startswith(inside)}

    def among(
        self,
        files: list[str],
        links: Collection[str],
        validator: Validator,
        config: Config,
        disk: OnDisk,
    ) -> list[str]:
        """Return the files whose verdict from this validator may have changed."""
        root = validator.tree.root
        if not (files and self._changes):
            return []
        if self._matches(root, (*config.fingerprint_paths, *validator.settings.fingerprint_paths)):
            return files
        if self._given.is_thorough and not validator.has_known_inputs:
            return files
        changed, inside = self.changed_in(root), joinpath(root, "")
        touched = {f for f in files if f in changed or (inside + f).startswith(self.regoverned)}
        touched |= {file for file in files if file in links and self.touches(root / file)}
        # A program may import a file that is deleted now, or that the config leaves out.
        sources = validator.match.filter(changed) + validator.select(sorted(changed))
        edited = validator.programs(sources) if validator.program_scoped else ()
        for directory, members in validator.programs(files).items():
            rest = [file for file in members if file not in touched]
            if validator.program_scoped and (directory in edited or rest != members):
                touched.update(members)
                continue
            try:
                reached = self._reached(validator, directory, rest, links, disk)
            except Exception:  # Its inputs are not known, so any of them may have changed.
                reached = members
            touched.update(members if validator.program_scoped and reached else reached)
        return [file for file in files if file in touched]

    def _reached(
        self,
        validator: Validator,
        directory: str,
        files: list[str],
        links: Collection[str],
        disk: OnDisk,
    ) -> list[str]:
        """Return the files with a changed input. Use a copy of the tree if the disk differs."""
        try:
            in_project = validator.on(disk.saved)
            return self._by_inputs(in_project, directory, files, links, disk.differences)
        except _DiffersOnDisk:
            return self._by_inputs(validator.on(disk.copy), directory, files, links, None)

    def _by_inputs(
        self,
        validator: Validator,
        directory: str,
        files: list[str],
        links: Collection[str],
        differences: Differences | None,
    ) -> list[str]:
        is_known, paths_read = validator.has_known_inputs, set[Path]()
        batch = validator.batch((), directory)

        def has_changed(read: Input) -> bool:
            nonlocal is_known
            if read is UNKNOWN:
                is_known = False
                return self._given.is_thorough
            if differences and differences.include(read):
                raise _DiffersOnDisk
            if isinstance(read, Landmark):
                path = batch.tree.at_home(read.path)
                return bool(self._added_or_removed) and self._landmark_changed(path, read.endings)
            if not isinstance(read, Path):
                return False
            paths_read.add(read)
            return self.alters(batch.tree.at_home(slashed(read)), batch.adapter.pyproject_tables)

        def any_changed(declared: Iterable[Input]) -> bool:
            return any(map(has_changed, declared))

        @cache
        def is_reconfigured(directory: str) -> bool:
            above = bool(directory) and is_reconfigured(directory.rpartition("/")[0])
            return above or any_changed(inputs.in_directory(batch, directory))

        if any_changed(inputs.shared(batch)):
            return files
        # What a file imports matters only if some file has come or gone.
        paths = (batch.root / file for file in files)
        if differences and self._added_or_removed and any(map(differences.include, paths)):
            raise _DiffersOnDisk
        readable = (f for f in files if f not in links or batch.tree.kind(f) == "file")
        reached = [
            file
            for file in readable
            if is_reconfigured(batch.path(file).rpartition("/")[0])
            or any_changed(batch.adapter.depends_on(batch, file))
        ]
        if not is_known and self._is_named(validator, batch, paths_read):
            return files
        return reached

    def _is_named(self, validator: Validator, batch: Batch, configs: Iterable[Path]) -> bool:
        """Return whether a tool's configs or arguments name a changed file, or its directory.

        The validator's own files do not count, since configs name those to exempt them.
        """
        changed = sorted(self.changed_in(batch.home))
        others = set(changed).difference(validator.select(changed))
        texts = [(batch.cwd, " ".join(validator.settings.args))]
        for config in configs if others else ():
            if config.name == "pyproject.toml":
                texts.append((config.parent, repr(settings_in(config, batch.adapter.name))))
            elif config.name in batch.adapter.config_files:
                texts.append((config.parent, text_of(config)))
        named = {
            relpath(directory / word, batch.root)
            for directory, text in texts
            for word in re.findall(_PATH_IN_A_CONFIG, text)
        }
        return not named.isdisjoint(others | directories_of(others) - {"", "."})

    def _any_come_or_gone(self, path: str, endings: tuple[str, ...]) -> bool:
        candidates = {path + ending for ending in endings} & self._added_or_removed
        return any(map(self._has_come_or_gone, candidates))

    def _has_come_or_gone(self, path: str) -> bool:
        """Return whether a path is new or gone. A directory that holds an old file is neither."""
        if self._tree.kind(path) != "directory":
            return True
        files = self._tree.at(Path(path)).files().files
        return all(f"{path}/{file}" in self._added_or_removed for file in files)

    def _matches(self, root: Path, patterns: Iterable[str]) -> bool:
        anchored = [normpath(root / pattern) for pattern in patterns]
        globs = Globs([*anchored, *(f"{pattern}/" for pattern in anchored)])
        return any(map(self.touches, anchored)) or any(
            globs.matches(path.lstrip("/")) for path in (self._changes if anchored else ())
        )

    def _regoverned(self) -> Iterator[str]:
        for path in self._changes:
            directory, _, name = path.rpartition("/")
            is_governing = name in (*CONFIG_NAMES, CHART, *RUBY_MARKERS)
            if not is_governing or self._tree.root not in Path(path).parents:
                continue
            if name == "pyproject.toml":
                had_table = has_our_table(self._content_before(path))
                if had_table and self.alters(path, OUR_TABLES):
                    yield f"{directory}/"
            elif not self._tree.exists(path):
                yield f"{directory}/"
