"""The files in which a validator's tool may be told to ignore something."""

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
    """Its adapter. A command that runs a bundled tool reads the same configs."""
    own = validator.adapter
    return bundled(own.tool) if validator.settings.cmd and own.tool in BUNDLED else own


def with_ignored(tree: Tree, files: Collection[str]) -> set[str]:
    """With the names beside and above them that git ignores, since a tool obeys those too."""
    found = set(files)
    for prefix in ("", ".config/", *(f"{each}/" for each in directories_of(files))):
        with contextlib.suppress(OSError), os.scandir(tree.root / prefix) as entries:
            names = (prefix + each.name for each in entries if not each.is_dir())
            found.update([each for each in names if each not in found and tree.exists(each)])
    return found


def tool_files(
    validator: Validator, tree: Tree, files: Collection[str], in_use: Container[str] | None = None
) -> dict[str, list[Route]]:
    """With the routes in each. A config must be named, or in a directory that is ``in_use``."""
    found: dict[str, list[Route]] = {}
    routes = list(map(Route.parse, tool_of(validator).ignores))
    for route in routes:
        for file in route.files.filter(files):
            directory = re.sub(r"(?:^|/)\.(?:config|github)$", "", os.path.dirname(file))
            if in_use is None or directory in in_use:
                found.setdefault(file, []).append(route)
    settings = validator.settings
    words = (*(settings.cmd.argv()[1:] if settings.cmd else ()), *settings.args)
    named = [normpath(joinpath(settings.cwd, word.rpartition("=")[2])) for word in words]
    named += _inherited(tree, found)
    while named:
        file = named.pop()
        if file not in found and (alike := _alike(routes, file)) and tree.kind(file) == "file":
            found[file] = alike
            named += _inherited(tree, [file])
    return dict(sorted(found.items()))


def _alike(routes: Sequence[Route], file: str) -> list[Route]:
    """The routes of the configs that have its extension."""
    ending = os.path.splitext(file)[1]
    alike = (r for r in routes if ending and any(g.endswith(ending) for g in r.files.expanded))
    return [route for route in alike if route.keys or route.pattern]


def _inherited(tree: Tree, configs: Iterable[str]) -> Iterator[str]:
    for config in configs:
        text = tree.text_if_any(config)
        for value in values_of(_INHERITS, config, text) if "extend" in text else ():
            for each in value if isinstance(value, list) else [value]:
                yield normpath(joinpath(os.path.dirname(config), str(each)))
