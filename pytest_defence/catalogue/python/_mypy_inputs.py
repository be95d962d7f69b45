"""Lists the inputs of mypy's verdicts: those known before it runs, and those in its log."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue.python import _imports
from pytest_defence.catalogue.python._interpreters import environment
from pytest_defence.catalogue.python._mypy_config import MypyConfig
from pytest_defence.system.paths import realpath

_HARMLESS_PLUGINS = {"pydantic.mypy", "pydantic.v1.mypy", "numpy.typing.mypy_plugin"}
"""Plugins that read only mypy's config. Any other may read anything, as django-stubs' does."""
# A file of options, other stubs or sources, another interpreter, or a report that must be written.
_UNFOLLOWED = re.compile(r"@|(?:--)?(?:custom.typeshed|shadow.file|python.exec|[\w-]+[-_]report)")
_COUNT = re.compile(r"(?m)^LOG: +Loaded graph with (\d+) nodes")
_EXECUTABLE = re.compile(r"(?m)^LOG: +(Configured|Current) Executable: +(.+)")


def declared(batch: Batch, config: MypyConfig) -> Iterator[Input]:
    words = (*batch.settings.args, *config.options)
    if any(map(_UNFOLLOWED.match, words)) or not _HARMLESS_PLUGINS.issuperset(config.plugins):
        yield UNKNOWN
    if config.path:
        yield config.path
    # Either setting may hold a variable.
    yield from (*map(str, config.named_paths(batch.cwd)), *config.roots(batch.cwd))
    yield from _imports.directories_in_variables(batch, "MYPYPATH", "PYTHONPATH")
    if any(batch.root.glob("__init__.py*")):  # Then it looks for modules beside the project.
        yield str(batch.root.parent)
    for python in filter(None, (environment(batch), realpath(batch.which()))):
        yield from _imports.described(python)


def consulted(
    batch: Batch, config: MypyConfig, log: str, loaded: Collection[str], bases: Collection[str]
) -> Iterator[Input]:
    """Yield the inputs that mypy's log shows. Module names start from the ``bases``."""
    pythons = dict(_EXECUTABLE.findall(log))
    current = pythons.get("Current", "")
    # Behind a wrapper, another installation can take this one's place unseen.
    is_direct = current and os.fsencode(current) in Path(batch.which()).read_bytes()[:1000]
    counted = _COUNT.search(log)
    if not (is_direct and counted and len(loaded) >= int(counted[1])):
        yield UNKNOWN
        return
    python = current if pythons.get("Configured", "None") == "None" else pythons["Configured"]
    named = (
        *map(str, config.named_paths(batch.cwd)),
        *(batch.getenv("MYPYPATH") or "").split(os.pathsep),
    )
    roots = {".", *filter(None, bases), *map(os.path.expanduser, named)}
    yield from _imports.resolution(batch, python, {*loaded, *batch.args}, roots)
