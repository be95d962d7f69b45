"""All that pyright's verdicts come from: what is known before it runs, and what it then reads."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory
from pytest_defence.catalogue._lookups import is_within, looked_at, repository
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
    yield from _imports.named_places(batch, "PYTHONPATH")


def consulted(batch: Batch, watch: Watch) -> Iterator[Input]:
    seen, python, top = watch.paths(), _python(batch), repository(batch)
    # Its own code and stubs go by its identity.
    own = (*seen["main"], *(os.path.dirname(realpath(each)) for each in seen["main"]))
    read, listed, sought = (
        {path for path in seen[kind] if not (is_within(path, *own) or "/__pycache__" in path)}
        for kind in ("read", "list", "seek")
    )
    if not read or is_within(str(batch.cwd), *own):
        yield UNKNOWN
    search = _imports.search_path(batch, python)
    yield from _imports.deciding(python, search)
    places = {normpath(each) for group in search for each in group}
    places |= set(map(realpath, places))
    yield from looked_at(batch, read, (listed | sought) - {python}, places)
    sources = (path for path in read if path.endswith((".py", ".pyi")) and os.path.isfile(path))
    names = sorted({name for path in sources for name in _imports.top_names(path)})
    imported = f"(?:{'|'.join(map(re.escape, names))}){_MODULE}"
    tops = (top, batch.tree.at_home(top))
    for directory in sorted(listed):
        is_ours = is_within(directory, *tops)
        if directory in search.sites or (directory in places and not is_ours):
            yield Inventory(directory, imported)
        # It lists the parent of a search path only to see that that is there.
        elif is_ours or not any(is_within(each, directory) for each in (*tops, *places)):
            yield Inventory(directory, _ANY_MODULE)


def _python(batch: Batch) -> str:
    chosen = option(batch.settings.args, "--pythonpath")
    return normpath(batch.cwd / chosen) if chosen else interpreter(batch)
