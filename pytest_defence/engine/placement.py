"""Where a tool runs.

It runs in the project only if it is known to write nothing there, and all that it reads equals the
tree that is being checked. Otherwise it runs in a sandbox.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.engine import inputs
from pytest_defence.engine.validators import Validator
from pytest_defence.system.files import is_there
from pytest_defence.system.links import is_link
from pytest_defence.system.paths import joinpath, normpath, realpath, slashed
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox import Needs, Sandboxes

Work: TypeAlias = Sequence[tuple[Validator, Sequence[str]]]

# The options with which linters write reports and caches, or rewrite their files.
_WRITING_OPTION = (
    r"-[iow]|--(?:fix|write|in-place|tee|out(?:put)?(?:[-_]?(?:file|dir)\w*)?|output-format=.*:.*"
    r"|(?!no-)[\w-]*(?:report|junit[\w-]*|cache[\w-]*|log-?file)|generate\w+)(?:=.*)?"
)
_MOST_IN_A_SMALL_SANDBOX = 200
_INSTALLED = ("/site-packages/", "/node_modules/")


def would_write(validator: Validator, batch: Batch) -> bool:
    """Whether a check in this batch's directory may write, by its nature or its settings."""
    adapter = validator.adapter
    if validator.writes == "anything" or adapter.would_write(batch):
        return True
    if validator.settings.is_own or adapter.in_process:
        return False
    if any(re.fullmatch(_WRITING_OPTION, word) for word in validator.settings.args):
        return True
    texts = (Path(path).read_text("utf-8", "replace") for path in config_files(batch))
    pattern = "|".join(adapter.writes_if)
    return bool(pattern) and any(re.search(pattern, text, re.MULTILINE) for text in texts)


def needs_of(validator: Validator, files: Sequence[str], *, writes: bool) -> Needs:
    """Say what a sandbox must hold for a validator to check these files."""
    root = slashed(validator.tree.root)
    paths = {normpath(joinpath(root, file)) for file in files}
    if not (validator.adapter.reads_neighbours or validator.program_scoped):
        directories = directories_of([*paths, joinpath(root, "")])
        paths.update(
            joinpath(directory, name) for directory in directories for name in validator.setup_files
        )
        return Needs(paths, whole=False, writes=writes)
    if declared := _declared_needs(validator, files):
        return declared._replace(paths=paths.union(declared.paths), writes=writes)
    in_project = validator.on(as_saved(validator.tree))
    for directory in validator.programs(files) or [validator.settings.cwd]:
        paths.update(config_files(in_project.batch((), directory)))
    for pattern in validator.fingerprint_paths:
        import glob

        names = [pattern, *glob.glob(pattern, root_dir=root, recursive=True)]
        paths.update(normpath(joinpath(root, name)) for name in names)
    return Needs(paths, whole=True, writes=writes)


def _declared_needs(validator: Validator, files: Sequence[str]) -> Needs | None:
    """Return a small sandbox's needs, if a tool reads nothing but its declared inputs.

    That costs what is checked, where a whole sandbox costs a look at every file.
    """
    adapter, tree = validator.adapter, validator.tree
    is_known = validator.is_bundled and adapter.self_contained and adapter.cacheable
    is_plain = not (validator.program_scoped or validator.fingerprint_paths)
    if not (is_known and is_plain and 0 < len(files) <= _MOST_IN_A_SMALL_SANDBOX):
        return None
    own = {joinpath(tree.root, file) for file in files}
    differences = Differences(tree)
    paths: set[str] = set()
    landmarks: set[str] = set()
    try:
        for directory, members in validator.programs(files).items():
            for read in set(_all_inputs(validator.batch(members, directory))):
                if differences.include(read):
                    return None
                if isinstance(read, Path):
                    paths.add(normpath(read))
                else:
                    landmarks.update(inputs.names_sought(read))
    except Exception:  # Its inputs are not known.
        return None
    paths, landmarks = set(filter(is_there, paths)), set(filter(is_there, landmarks))
    if any(map(os.path.isdir, paths)) or any(map(is_link, own | paths | landmarks)):
        return None
    return Needs(paths, whole=False, landmarks=set(map(normpath, landmarks)))


@contextlib.contextmanager
def for_reading(tree: Tree, work: Work, sandboxes: Sandboxes) -> Iterator[Callable[[Tree], Tree]]:
    """Put a tree on disk for tools that only read it. Yield what places each project's part."""
    differences = Differences(tree)
    if not (differences and any(differences.are_seen_by(*share) for share in work)):
        yield as_saved
        return
    needs = Needs.of_readers(needs_of(validator, files, writes=False) for validator, files in work)
    with sandboxes.lend(tree, needs) as sandbox:
        yield sandbox.view


class OnDisk(contextlib.ExitStack):
    """A tree on disk, for adapters to read their inputs from. It is copied only if need be."""

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self._tree = tree
        self.saved = as_saved(tree)

    @cached_property
    def differences(self) -> Differences:
        return Differences(self._tree)

    @cached_property
    def copy(self) -> Tree:
        sandboxes = self.enter_context(Sandboxes())
        return self.enter_context(sandboxes.lend(self._tree, Needs(writes=False))).view(self._tree)


def as_saved(tree: Tree) -> Tree:
    """Return the disk, named as ``tree`` is."""
    return tree if isinstance(tree, Disk) else Disk(tree.root).at(tree.root, tree.top)


class Differences:
    """The paths at which a tree is not as the disk has it."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._disk = tree, as_saved(tree)
        self._paths = set(tree.differences())
        self._above = directories_of(self._paths)

    def __bool__(self) -> bool:
        return bool(self._paths)

    def are_seen_by(self, validator: Validator, files: Sequence[str]) -> bool:
        """Return whether the tool would read a differing path. In doubt, assume that it would."""
        adapter, root = validator.adapter, validator.tree.root
        if any(self.include(root / file) for file in files):
            return True
        if validator.program_scoped or validator.fingerprint_paths:
            return True
        if not adapter.reads_neighbours:
            return any(os.path.basename(path) in validator.setup_files for path in self._paths)
        if not adapter.cacheable:
            return True
        in_project = validator.on(as_saved(validator.tree))
        try:
            return any(
                self.include(read)
                for directory, members in in_project.programs(files).items()
                for read in _all_inputs(in_project.batch(members, directory))
            )
        except Exception:  # Its inputs are not known.
            return True

    def include(self, read: Input) -> bool:
        """Return whether an input differs between the disk and the tree."""
        if isinstance(read, Path):
            return self._touch(normpath(read)) or self._touch(realpath(read))
        if isinstance(read, Landmark):
            return any(self._come_or_go(read.path + ending) for ending in read.endings)
        if isinstance(read, Inventory):
            counted = read.counted_among(self._paths | self._above)
            return any(map(self._come_or_go, (read.path, *counted)))
        return read is UNKNOWN

    def _touch(self, path: str) -> bool:
        """Return whether a difference lies at a path, below it, or on the way to it."""
        if path in self._paths or path in self._above:
            return True
        return not self._paths.isdisjoint(directories_of([path]))

    def _come_or_go(self, path: str) -> bool:
        return self._touch(path.rstrip("/")) and self._tree.kind(path) != self._disk.kind(path)


def _all_inputs(batch: Batch) -> Iterator[Input]:
    yield from inputs.shared(batch)
    for directory in directories_of(map(batch.path, batch.files)):
        yield from inputs.in_directory(batch, directory)
    for file in batch.files:
        yield from batch.adapter.depends_on(batch, file)


def config_files(batch: Batch) -> set[str]:
    """Find the files that a tool's arguments name, and its configs from its directory upwards."""
    declared = list[Input]()
    with contextlib.suppress(Exception):  # The check will say what is wrong with the tool.
        declared += inputs.named_in_command(batch)
        for directory in directories_of([joinpath(batch.cwd, "")]):
            declared += inputs.in_directory(batch, directory)
        declared += inputs.shared(batch)
    paths = {normpath(path) for path in declared if isinstance(path, Path) and os.path.isfile(path)}
    return {path for path in paths if not any(place in path for place in _INSTALLED)}
