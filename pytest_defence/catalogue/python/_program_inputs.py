"""Lists the inputs of a whole Python program, for a tool that does not say what it read.

They are every module in the repository, ignored ones too, and the installed packages.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory
from pytest_defence.catalogue._lookups import is_within, repository
from pytest_defence.catalogue.python import _imports
from pytest_defence.catalogue.python._interpreters import interpreter
from pytest_defence.system import programs
from pytest_defence.system.files import walk
from pytest_defence.system.paths import normpath, realpath, relpath, slashed
from pytest_defence.text import split_lines
from pytest_defence.tree.disk import is_environment

_MODULE = r"[^/]+\.(?:pyi?|so|pyd)|py\.typed"
_PASSED_OVER = r"\.git|\.hg|node_modules|__pycache__|\.[\w.-]*cache"
_OUTSIDE = r"""(?:^|[\s"'=,\[])(?:\.\.|~|\$|/|[A-Za-z]:)"""
_WORD = r"[\w./-]+\.\w+"


def interpreters(batch: Batch) -> Iterator[str]:
    """Describe the Pythons whose packages the tool may see, without starting one."""
    for python in _pythons(batch):
        yield from _imports.described(python)


def whole_program(batch: Batch, settings: str, *, unlisted: str) -> Iterator[Input]:
    """Yield the inputs, for ``Batch.consulted``.

    ``settings`` is the text of the tool's own. The inputs are unknown if that names a place
    outside the repository, or matches ``unlisted``.
    """
    settings = "\n".join([settings, *batch.settings.args])
    if re.search(_OUTSIDE, settings, re.MULTILINE) or re.search(unlisted, settings):
        yield UNKNOWN
        return
    top = repository(batch)
    yield from _modules_below(top, "|".join([_MODULE, *map(re.escape, batch.adapter.config_files)]))
    yield from (batch.cwd / word for word in re.findall(_WORD, settings))  # Such as a baseline.
    for python in _pythons(batch):
        search = _imports.search_path(batch, python)
        yield from _imports.deciding(python, search)
        for site in search.sites:
            yield from _installed(site)
        for place in (normpath(batch.cwd / path) for path in search.paths):
            if place not in search.sites and not is_within(place, top):
                yield from _modules_below(place, _MODULE)


def _pythons(batch: Batch) -> list[str]:
    """List the project's Python, and that of the environment in which the tool is installed."""
    beside_tool = programs.python_in(Path(realpath(batch.which())).parent.parent)
    return list(dict.fromkeys([interpreter(batch), *filter(os.path.exists, [beside_tool])]))


def _modules_below(top: str, names: str) -> Iterator[Input]:
    """Yield which files with these ``names`` there are below a directory, and their content."""
    if os.path.isfile(top):  # An archive on the search path.
        yield Path(top)
        return
    environments = []

    def is_entered(directory: os.DirEntry[str]) -> bool:
        if re.fullmatch(_PASSED_OVER, directory.name):
            return False
        if is_environment(slashed(directory)):
            environments.append(re.escape(relpath(directory, top)))
            return False
        return True

    for entry in walk(top, is_entered):
        if re.fullmatch(names, entry.name):
            yield Path(entry)
        elif entry.is_symlink() and entry.is_dir() and not is_within(realpath(entry), top):
            yield UNKNOWN
    not_an_environment = "".join(f"(?!{path}/)" for path in sorted(environments))
    yield Inventory(top, rf"{not_an_environment}(?:(?!(?:{_PASSED_OVER})/)[^/]+/)*(?:{names})?")


def _installed(site: str) -> Iterator[Input]:
    """Yield each package's record, which has its files' digests, and what no record covers."""
    yield Inventory(site, r"(?!__pycache__)[^/]+/?")
    recorded = {"__pycache__"}
    for record in sorted(Path(site).glob("*.dist-info/RECORD")):
        yield record
        lines = split_lines(record.read_text("utf-8", "replace"))
        recorded.update(re.split("[/,]", line)[0] for line in lines)
    for entry in walk(site, lambda _: False):
        if entry.name not in recorded:
            yield from _modules_below(slashed(entry), _MODULE)
