"""Finds the files whose verdicts a change can alter: those with a changed input.

Inputs are as the cache knows them. The search starts from what changed, so that a commit looks at
no other file unless a config changed or a module came or went.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.configs import settings_in, text_of
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.adapters.modules import ModuleSeeker
from pytest_defence.config.settings import Config
from pytest_defence.engine import inputs
from pytest_defence.engine.placement import Differences, OnDisk
from pytest_defence.engine.planning.importers import changed_modules, files_naming
from pytest_defence.engine.planning.reach import Reach
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.system.paths import joinpath, relpath, slashed
from pytest_defence.tree import Listing
from pytest_defence.tree.names import directories_of, ending_with

_MOST_MATCHED_FIRST = 200
"""To match so few files is quicker than to look at a tool's inputs."""
_PATH_IN_A_CONFIG = r"[\w@.][\w@./-]*"


class _DiffersOnDisk(Exception):
    """An adapter has read a file that the tree has otherwise."""


def configs_among(files: Collection[str], validators: Iterable[Validator]) -> set[str]:
    """Return the files that may be these validators' configs, by one search for them all."""
    adapters = [validator.adapter for validator in validators]
    return ending_with(files, {name for a in adapters for name in (*a.config_files, *a.markers)})


class Affected:
    """What a change means for one validator."""

    def __init__(
        self, reach: Reach, validator: Validator, listing: Listing, config: Config, disk: OnDisk
    ) -> None:
        self._reach, self._validator, self._listing, self._disk = reach, validator, listing, disk
        self._root = validator.tree.root
        self._changed = reach.changed_in(self._root)
        self._links = {link for link in listing.links if reach.touches(self._root / link)}
        """The links that have changed, or that lead to a change."""
        patterns = (*config.fingerprint_paths, *validator.settings.fingerprint_paths)
        self._is_all_affected = bool(patterns and reach.matches(self._root, patterns)) or (
            reach.is_thorough and not validator.has_known_inputs
        )

    def candidates(self, configs: Collection[str]) -> Collection[str]:
        """Return some of the listed files, among which are all that ``among`` would choose.

        ``configs`` is what ``configs_among`` has found for this validator and others.
        """
        validator, files = self._validator, self._listing.files
        if not self._reach.paths:
            return ()
        has_dependencies = type(validator.adapter).depends_on is not Adapter.depends_on
        if has_dependencies and not isinstance(validator.adapter, ModuleSeeker):
            return files
        if self._is_all_affected or validator.program_scoped or self._reach.regoverned:
            return files
        if len(files) <= _MOST_MATCHED_FIRST and not self._may_match_any(files):
            return self._changed.intersection(files)
        near = {*self._changed, *self._links, *map(validator.tree.real_name, self._links)}
        try:
            return files.intersection(near).union(self._further(configs))
        except Exception:  # It is not known what the tool reads.
            return files

    def among(self, files: list[str]) -> list[str]:
        """Return those of the validator's files whose verdicts may have changed."""
        validator, reach = self._validator, self._reach
        if not (files and reach.paths):
            return []
        if self._is_all_affected:
            return files
        inside = joinpath(self._root, "")
        touched = self._changed | self._links
        touched.update(file for file in files if (inside + file).startswith(reach.regoverned))
        edited: Collection[str] = ()
        if validator.program_scoped:
            # A program may import a file that is deleted now, or that the config leaves out.
            changed = sorted(self._changed)
            sources = validator.match.filter(changed) + validator.select(changed)
            edited = validator.programs([*sources, *self._gone()])
        for directory, members in validator.programs(files).items():
            rest = [file for file in members if file not in touched]
            if validator.program_scoped and (directory in edited or rest != members):
                touched.update(members)
            elif rest and (reached := self._reached(directory, rest)):
                touched.update(members if validator.program_scoped else reached)
        if reach.is_thorough and edited and "pyproject.toml" in validator.adapter.markers:
            touched.update(self._importing_programs(files, touched))
        return [file for file in files if file in touched]

    def _gone(self) -> list[str]:
        """Return what has gone. Whatever its name, a program may have imported or included it."""
        if self._validator.settings.is_own:  # Its `match` says what it needs.
            return []
        return [name for name in self._changed if not self._validator.tree.exists(name)]

    def _importing_programs(self, files: list[str], touched: set[str]) -> Collection[str]:
        """Return the files of the Python programs that import a changed one."""
        from pytest_defence.engine.planning.python_programs import importers

        validator = self._validator
        sources = validator.match.filter(touched) + validator.select(sorted(touched))
        try:
            return importers(validator.programs(files), set(sources), validator.tree)
        except OSError:  # What a file imports is not known.
            return files

    def _may_match_any(self, files: Collection[str]) -> bool:
        """Tell from their names alone whether some of these files may be the validator's."""
        validator, adapter = self._validator, self._validator.adapter
        takes_more = adapter.shebangs or type(adapter).also_checks is not Adapter.also_checks
        return bool(takes_more or isinstance(adapter, BuiltIn) or validator.match.filter(files))

    def _further(self, configs: Collection[str]) -> Collection[str]:
        """Return the files that the change may reach through configs and imports.

        Only the directories that hold a config or a change need to be looked into.
        """
        validator, files = self._validator.on(self._disk.saved), self._listing.files
        adapter = validator.adapter
        configs = configs_among(configs, [validator])
        reconfigured: list[str] = []
        roots: set[str] = set()
        for directory, members in validator.programs({"-", *self._changed, *configs}).items():
            tool = _ToolInputs(self._reach, validator, directory, self._disk.differences)
            if tool.have_changed_for_all():
                return files
            paths = [joinpath(self._root, member) for member in members]
            reconfigured += filter(tool.have_changed_in, {"", *directories_of(paths)})
            if tool.name_a_change():
                return files
            if isinstance(adapter, ModuleSeeker):
                for parent in {path.rpartition("/")[0] for path in paths}:
                    roots.update(adapter.source_roots(tool.batch, parent))
        further = set()
        if below := tuple(f"{directory}/" for directory in reconfigured):
            inside = joinpath(self._root, "")
            further = {file for file in files if (inside + file).startswith(below)}
        if isinstance(adapter, ModuleSeeker):
            tree = self._validator.tree
            if any(map(self._reach.displaces, roots)):
                return files
            if modules := changed_modules(self._reach, tree, roots, adapter):
                sources = self._validator.select(list(files), self._listing.links)
                further.update(files_naming(modules, sources, tree))
        return further

    def _reached(self, directory: str, files: list[str]) -> list[str]:
        """Return the files with a changed input. Use a copy of the tree if the disk differs."""
        reach, validator, disk, links = (
            self._reach,
            self._validator,
            self._disk,
            self._listing.links,
        )
        try:
            try:
                tool = _ToolInputs(reach, validator.on(disk.saved), directory, disk.differences)
                return tool.reached(files, links)
            except _DiffersOnDisk:
                tool = _ToolInputs(reach, validator.on(disk.copy), directory, None)
                return tool.reached(files, links)
        except Exception:  # Its inputs are not known, so any of them may have changed.
            return files


class _ToolInputs:
    """The inputs of a tool that runs in one directory of a tree that is on disk."""

    def __init__(
        self, reach: Reach, validator: Validator, directory: str, differences: Differences | None
    ) -> None:
        self._reach, self._validator, self._differences = reach, validator, differences
        self.batch = validator.batch((), directory)
        self._are_known = validator.has_known_inputs
        self._paths_read: set[Path] = set()
        self._directories: dict[str, bool] = {}

    def reached(self, files: list[str], links: Collection[str]) -> list[str]:
        """Return the files that have a changed input."""
        batch, differences = self.batch, self._differences
        if self.have_changed_for_all():
            return files
        # What a file imports matters only if some file has come or gone.
        paths = (batch.root / file for file in files)
        if differences and self._reach.added_or_removed and any(map(differences.include, paths)):
            raise _DiffersOnDisk
        readable = (file for file in files if file not in links or batch.tree.kind(file) == "file")
        reached = [
            file
            for file in readable
            if self.have_changed_in(batch.path(file).rpartition("/")[0])
            or self._any_changed(batch.adapter.depends_on(batch, file))
        ]
        return files if self.name_a_change() else reached

    def have_changed_for_all(self) -> bool:
        """Tell whether an input that all of the tool's files share has changed."""
        if self._reach.is_thorough:
            from pytest_defence.engine.cache.tools import may_load_unversioned_code

            if may_load_unversioned_code(self.batch):
                return True
        return self._any_changed(inputs.shared(self.batch))

    def have_changed_in(self, directory: str) -> bool:
        """Tell whether a config or a landmark has changed in an absolute directory, or above it."""
        if directory not in self._directories:
            is_above = bool(directory) and self.have_changed_in(directory.rpartition("/")[0])
            declared = inputs.in_directory(self.batch, directory)
            self._directories[directory] = is_above or self._any_changed(declared)
        return self._directories[directory]

    def name_a_change(self) -> bool:
        """Tell whether, with inputs unknown, the configs or arguments name a changed path.

        The validator's own files do not count, since configs name those to exempt them.
        """
        if self._are_known:
            return False
        changed = sorted(self._reach.changed_in(self.batch.home))
        others = set(changed).difference(self._validator.select(changed))
        if not others:
            return False
        named = {
            relpath(directory / word, self.batch.root)
            for directory, text in self._texts_read()
            for word in re.findall(_PATH_IN_A_CONFIG, text)
        }
        return not named.isdisjoint(others | directories_of(others) - {"", "."})

    def _texts_read(self) -> Sequence[tuple[Path, str]]:
        """Return the arguments and each config, with the directory that their paths start from."""
        batch = self.batch
        texts = [(batch.cwd, " ".join(batch.settings.args))]
        for config in self._paths_read:
            if config.name == "pyproject.toml":
                texts.append((config.parent, repr(settings_in(config, batch.adapter.name))))
            elif config.is_file():
                texts.append((config.parent, text_of(config)))
        return texts

    def _any_changed(self, declared: Iterable[Input]) -> bool:
        return any(map(self._has_changed, declared))

    def _has_changed(self, read: Input) -> bool:
        reach, batch = self._reach, self.batch
        if read is UNKNOWN:
            self._are_known = False
            return reach.is_thorough
        if self._differences and self._differences.include(read):
            raise _DiffersOnDisk
        if isinstance(read, Landmark):
            path = batch.tree.at_home(read.path)
            return bool(reach.added_or_removed) and reach.landmark_changed(path, read.endings)
        if isinstance(read, Inventory):
            at_home = read._replace(path=batch.tree.at_home(read.path))
            return bool(reach.added_or_removed) and reach.inventory_changed(at_home)
        if not isinstance(read, Path):
            return False
        self._paths_read.add(read)
        return reach.alters(batch.tree.at_home(slashed(read)), batch.adapter.pyproject_tables)
