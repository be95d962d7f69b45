"""Finds the files that may import a Python module which has come or gone."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence

from pytest_defence.adapters.modules import ModuleSeeker
from pytest_defence.engine.planning.reach import Reach
from pytest_defence.system.paths import joinpath
from pytest_defence.tree import Tree
from pytest_defence.tree.names import directories_of

_MODULE_ENDING = r"\.(?:pyi?|(?:[\w-]+\.)?(?:so|pyd))$"
"""How the name of a module's source, stub or compiled form ends."""
_MOST_SOUGHT = 16
"""With more modules than this, it is quicker to list each file's imports."""


def changed_modules(
    reach: Reach, tree: Tree, roots: Collection[str], seeker: ModuleSeeker
) -> set[bytes]:
    """Return the dotted name of each module or package below these roots that a change affects."""
    prefixes = tuple(joinpath(root, "") for root in roots)
    places: set[str] = set()
    for path in (path for path in reach.moved.union(reach.paths) if path.startswith(prefixes)):
        directory, _, name = path.rpartition("/")
        if path in reach.moved:
            places.add(directory if name == "__init__.py" else re.sub(_MODULE_ENDING, "", path))
            if seeker.minds_neighbours and not tree.exists(f"{directory}/__init__.py"):
                places.add(directory)
            places.update(_new_or_gone(directories_of([path]), prefixes, reach))
        elif name == "__init__.py" and seeker.minds_edit(_versions(path, reach, tree)):
            places.add(directory)
    names = {
        place.removeprefix(prefix)
        for place in places
        for prefix in prefixes
        if place.startswith(prefix)
    }
    return {os.fsencode(name).replace(b"/", b".") for name in names if "." not in name}


def files_naming(modules: Collection[bytes], files: Sequence[str], tree: Tree) -> Iterator[str]:
    """Yield the files in which one of these dotted names stands, and perhaps a few more."""
    if len(modules) > _MOST_SOUGHT:
        yield from files
        return
    dot = rb"[\s\\]*\.[\s\\]*"
    patterns = [
        (module.rpartition(b".")[2], re.compile(dot.join(map(re.escape, module.split(b".")))))
        for module in modules
    ]
    root = joinpath(tree.root, "")
    for file in files:
        try:
            with open(root + file, "rb", buffering=0) as stream:
                source = stream.read()
        except OSError:
            yield file
            continue
        is_named = any(last in source and whole.search(source) for last, whole in patterns)
        if is_named or root + file in tree.changes:
            yield file


def _new_or_gone(directories: set[str], prefixes: tuple[str, ...], reach: Reach) -> Iterator[str]:
    """Yield the directories that have come or gone. Above one that has not, none has."""
    for directory in sorted(directories, reverse=True):
        if not (directory.startswith(prefixes) and reach.landmark_changed(directory, ("",))):
            return
        yield directory


def _versions(path: str, reach: Reach, tree: Tree) -> Iterator[bytes]:
    yield tree.read(path)
    yield reach.content_before(path)
