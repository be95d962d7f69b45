"""Finds the Python programs that import a changed one, whether or not they declare that."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_defence.catalogue.python._imports import imported_by
from pytest_defence.system.paths import from_bytes
from pytest_defence.tree import Tree


def importers(
    programs: Mapping[str, Sequence[str]], changed: Collection[str], tree: Tree
) -> set[str]:
    """Return the files of the programs that may import a changed file, directly or not.

    The search path is not known, so a file may be imported under the name of any part of its path.
    """
    unchanged = (files for files in programs.values() if set(files).isdisjoint(changed))
    waiting = [(files, _imported_names(files, tree)) for files in unchanged]
    reached: set[str] = set()
    sources = {*changed}
    for files in programs.values():
        if not sources.isdisjoint(files):
            sources.update(files)
    while sources:
        names = {part for file in sources for part in PurePosixPath(file).with_suffix("").parts}
        sources = {file for files, imported in waiting if imported & names for file in files}
        sources -= reached
        reached |= sources
    return reached


def _imported_names(files: Sequence[str], tree: Tree) -> set[str]:
    """Return the first part of each module name that these files import."""
    readable = (file for file in files if tree.kind(file) == "file")
    modules = {module for file in readable for module in imported_by(tree.read(file))}
    return {from_bytes(module).partition(".")[0] for module in modules}
