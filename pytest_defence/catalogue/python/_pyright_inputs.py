"""Lists the inputs of pyright's verdicts: those known before it runs, and those it reads."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory
from pytest_defence.catalogue._lookups import is_within, lookup_inputs, repository
from pytest_defence.catalogue.python import _imports
from pytest_defence.catalogue.python._interpreters import interpreter
from pytest_defence.catalogue.python._node_watch import Watch
from pytest_defence.system.paths import normpath, realpath

_MODULE = r"(?:(?:\.[^/]+)?\.(?:so|pyd|dylib)|\.pyi?|(?:-stubs)?/)"
_ANY_MODULE = rf"(?!\.|__pycache__|.*-info/)[^/]+(?:{_MODULE}|\.(?:pth|typed|zip|egg))"


def declared(batch: Batch) -> Iterator[Input]:
    # With these it finds an interpreter by itself, or its wrapper downloads another release.
    is_newest = batch.getenv("PYRIGHT_PYTHON_FORCE_VERSION") == "latest"
    if is_newest or option(batch.settings.args, "--venvpath", "-v"):
        yield UNKNOWN
    yield from _imports.described(_python(batch))
    yield from _imports.directories_in_variables(batch, "PYTHONPATH")


def consulted(batch: Batch, watch: Watch) -> Iterator[Input]:
    seen, python, top = watch.paths(), _python(batch), repository(batch)
    # pyright's own code and stubs are covered by the tool's identity.
    installation = (*seen["main"], *(os.path.dirname(realpath(path)) for path in seen["main"]))
    read, listed, sought = (
        {
            path
            for path in seen[kind]
            if not (is_within(path, *installation) or "/__pycache__" in path)
        }
        for kind in ("read", "list", "seek")
    )
    if not read or is_within(str(batch.cwd), *installation):
        yield UNKNOWN
    search = _imports.search_path(batch, python)
    yield from _imports.deciding(python, search)
    places = {normpath(path) for group in search for path in group}
    places |= set(map(realpath, places))
    yield from lookup_inputs(batch, read, (listed | sought) - {python}, places)
    sources = (path for path in read if path.endswith((".py", ".pyi")) and os.path.isfile(path))
    names = sorted({name for path in sources for name in _imports.top_names(path)})
    imported = f"(?:{'|'.join(map(re.escape, names))}){_MODULE}"
    tops = (top, batch.tree.at_home(top))
    for directory in sorted(listed):
        in_repository = is_within(directory, *tops)
        if directory in search.sites or (directory in places and not in_repository):
            yield Inventory(directory, imported)
        # It lists the parent of a search path only to see that that is there.
        elif in_repository or not any(is_within(path, directory) for path in (*tops, *places)):
            yield Inventory(directory, _ANY_MODULE)


def _python(batch: Batch) -> str:
    chosen = option(batch.settings.args, "--pythonpath")
    return normpath(batch.cwd / chosen) if chosen else interpreter(batch)
