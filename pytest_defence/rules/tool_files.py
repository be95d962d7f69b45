"""Finds the files in which a validator's tool may be told to ignore something."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.ignores import Route, values_of
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.engine.validators import Validator
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.names import directories_of

_INHERITS = ("extend", "extends", "tool.ruff.extend")


def tool_of(validator: Validator) -> Adapter:
    """Return a validator's adapter, or for a command the bundled one whose configs it shares."""
    adapter = validator.adapter
    return bundled(adapter.tool) if validator.settings.cmd and adapter.tool in BUNDLED else adapter


def with_ignored(tree: Tree, files: Collection[str]) -> set[str]:
    """Add to ``files`` the git-ignored ones beside and above them, which a tool obeys too."""
    found = set(files)
    for prefix in ("", ".config/", *(f"{directory}/" for directory in directories_of(files))):
        with contextlib.suppress(OSError), os.scandir(tree.root / prefix) as entries:
            names = (prefix + entry.name for entry in entries if not entry.is_dir())
            found.update([name for name in names if name not in found and tree.exists(name)])
    return found


def tool_files(
    validator: Validator, tree: Tree, files: Collection[str], in_use: Container[str] | None = None
) -> dict[str, list[Route]]:
    """Map each of a tool's config files to the routes by which it can ignore something.

    A config counts if it is named by an argument or another config, or its directory is ``in_use``.
    """
    found: dict[str, list[Route]] = {}
    routes = list(map(Route.parse, tool_of(validator).ignores))
    for route in routes:
        for file in route.files.filter(files):
            directory = re.sub(r"(?:^|/)\.(?:config|github)$", "", os.path.dirname(file))
            if in_use is None or directory in in_use:
                found.setdefault(file, []).append(route)
    settings = validator.settings
    words = list(settings.args)
    if settings.cmd:
        words = [*settings.cmd.argv()[1:], *words]
    named = [normpath(joinpath(settings.cwd, word.rpartition("=")[2])) for word in words]
    named += _inherited(tree, found)
    while named:
        file = named.pop()
        if file in found:
            continue
        similar = _routes_by_extension(routes, file)
        if similar and tree.kind(file) == "file":
            found[file] = similar
            named += _inherited(tree, [file])
    return dict(sorted(found.items()))


def _routes_by_extension(routes: Sequence[Route], file: str) -> list[Route]:
    """Return the routes of the configs that have the same extension as ``file``."""
    extension = os.path.splitext(file)[1]
    if not extension:
        return []
    readable = [route for route in routes if route.keys or route.pattern]
    return [
        route
        for route in readable
        if any(glob.endswith(extension) for glob in route.files.expanded)
    ]


def _inherited(tree: Tree, configs: Iterable[str]) -> Iterator[str]:
    """Yield the files that these configs extend."""
    for config in configs:
        text = tree.text_if_any(config)
        if "extend" not in text:
            continue
        for value in values_of(_INHERITS, config, text):
            parents = value if isinstance(value, list) else [value]
            for parent in parents:
                yield normpath(joinpath(os.path.dirname(config), str(parent)))
