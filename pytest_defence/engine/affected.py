"""Which pairs a change can affect: those with a changed input, as the cache knows inputs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from pytest_defence.adapters.base import Batch, Input, Landmark
from pytest_defence.config.load import CONFIG_NAMES
from pytest_defence.config.settings import Config
from pytest_defence.engine import inputs
from pytest_defence.engine.impostors import CHART
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.tree import Changes, Needs, Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of


@contextlib.contextmanager
def reach_of(changes: Changes, tree: Tree, config: Config) -> Iterator[Reach]:
    """Adapters find their inputs by reading configs, so they are shown the tree on disk."""
    with tree.on_disk(Needs((), neighbours=True)) as on_disk:
        yield Reach(changes, tree, on_disk, config)


class Reach:
    """How far some changes reach in one project."""

    def __init__(self, changes: Changes, tree: Tree, on_disk: Tree, config: Config) -> None:
        self._changes = changes
        self._tree = tree
        self._on_disk = on_disk
        self._config = config
        self._directories = directories_of(changes)
        self._flipped = {path for path, came_or_went in changes.items() if came_or_went}
        self._flipped |= directories_of(self._flipped)
        self._came_or_went = cache(self._has_come_or_gone)
        inside = os.path.join(tree.root, "")
        self.changed = {path.removeprefix(inside) for path in changes if path.startswith(inside)}
        self._regoverned = tuple(self._lost_their_config())

    def among(self, files: list[str], validator: Validator, links: Collection[str]) -> list[str]:
        """Those of a validator's files whose verdict may have changed."""
        if not (files and self._changes) or self._is_fingerprinted(validator):
            return files if self._changes else []
        touched = {f for f in files if f in self.changed or f.startswith(self._regoverned)}
        touched |= {f for f in files if f in links and self._tree.resolve(f) in self._changes}
        # A program may import a file that is deleted now, or that the config leaves out.
        sources = validator.match.filter(self.changed) + validator.select(sorted(self.changed))
        edited = validator.programs(sources) if validator.program_scoped else ()
        for directory, members in validator.programs(files).items():
            try:
                reached = self._by_inputs(validator.on(self._on_disk).batch((), directory), members)
            except NotInstalled:
                reached = []
            except Exception:  # Its inputs are not known, so any of them may have changed.
                reached = members
            whole = reached or directory in edited or touched.intersection(members)
            touched.update(members if validator.program_scoped and whole else reached)
        return [file for file in files if file in touched]

    def _by_inputs(self, batch: Batch, files: list[str]) -> list[str]:
        if self._any_changed(inputs.shared(batch)):
            return files

        @cache
        def is_reconfigured(directory: str) -> bool:
            above = bool(directory) and is_reconfigured(directory.rpartition("/")[0])
            return above or self._any_changed(inputs.in_directory(batch, directory))

        return [
            file
            for file in files
            if is_reconfigured(batch.path(file).rpartition("/")[0])
            or self._any_changed(batch.adapter.depends_on(batch, file))
        ]

    def _any_changed(self, declared: Iterable[Input]) -> bool:
        for each in declared:
            if isinstance(each, Landmark):
                path = self._on_disk.at_home(each.path)
                if path in self._flipped and self._came_or_went(path):
                    return True
            elif isinstance(each, Path):
                path = os.path.normpath(self._on_disk.at_home(str(each)))
                if path in self._changes or path in self._directories:
                    return True
        return False

    def _has_come_or_gone(self, path: str) -> bool:
        """A directory has not, if it holds a file that was there before."""
        if self._tree.kind(path) != "directory":
            return True
        files = self._tree.at(Path(path)).files().files
        return all(f"{path}/{file}" in self._flipped for file in files)

    def _is_fingerprinted(self, validator: Validator) -> bool:
        patterns = (*self._config.fingerprint_paths, *validator.settings.fingerprint_paths)
        anchored = [os.path.normpath(self._tree.root / each) for each in patterns]
        globs = Globs([*anchored, *(f"{each}/" for each in anchored)])
        return bool(globs.filter(path.lstrip("/") for path in self._changes))

    def _lost_their_config(self) -> Iterator[str]:
        """The prefixes of the directories that may have been a project or a chart before."""
        for file in self.changed:
            directory, slash, name = file.rpartition("/")
            could_be = self._config.projects if directory else self._config.source is None
            if (name == CHART and not self._tree.exists(file)) or (
                could_be and name in CONFIG_NAMES
            ):
                yield directory + slash
