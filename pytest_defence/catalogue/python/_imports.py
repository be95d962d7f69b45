"""Finds the modules that a Python file imports, and the places where they are sought."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.system.paths import from_bytes, joinpath, normpath

# Each starts with a literal, which is searched for many times faster than a line's start is.
_FROM = rb"from[ \t\f]+([\w\x80-\xff][\w\x80-\xff. \t]*?)[ \t\f]+import\b"
_IMPORT = rb"import[ \t\f]+([\w\x80-\xff., \t\f]+)"
_INSIDE = r"(?:\.pyi?|/(?:(?!__pycache__)\w+/)*(?:[^/]+\.pyi?|py\.typed)?)"
_ASK = """import sys
sys.path[:] = filter(None, sys.path)
import site, sysconfig
sites = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
archive = sys.base_prefix + "/lib/python%d%d.zip" % sys.version_info[:2]
others = [path for path in sys.path if not path.startswith((sysconfig.get_path("stdlib"), archive))]
print(ascii([others, sites, [path for path in sys.path if path not in others]]))"""


class SearchPath(NamedTuple):
    """Where an interpreter looks for modules."""

    paths: list[str]
    sites: list[str]
    standard: list[str]


def imported_by(source: bytes) -> set[bytes]:
    """Return the modules that a source imports by their full names, and perhaps a few more."""
    names: list[bytes] = []
    # A backslash joins two lines, unless it ends a comment.
    joined = [source.replace(b"\\\r\n", b" ").replace(b"\\\n", b" ")] if b"\\" in source else []
    for text in set(map(_through_last_import, (source, *joined))):
        lists = re.findall(_IMPORT, re.sub(_FROM, b"", text))
        clauses = (clause.split() for listed in lists for clause in listed.split(b","))
        names += (words[0] for words in clauses if words)
        names += (b"".join(module.split()) for module in re.findall(_FROM, text))
    return set(names)


def _through_last_import(source: bytes) -> bytes:
    """Cut a source after the line of its last import, since the rest need not be searched."""
    return source[: source.find(b"\n", source.rfind(b"import")) + 1 or None]


def described(python: str) -> Iterator[str]:
    """Yield an interpreter's path, version and use of system packages, without starting it."""
    yield python
    settings = Path(python).parent.parent / "pyvenv.cfg"
    if settings.is_file():
        yield from re.findall(r"(?m)^(?:version|include-system).*", settings.read_text("utf-8"))


def directories_in_variables(batch: Batch, *variables: str) -> Iterator[str]:
    """Yield the directories that variables list, resolved, as one may leave the repository."""
    named = (entry for name in variables for entry in (batch.getenv(name) or "").split(os.pathsep))
    return (normpath(batch.cwd / entry) for entry in named if entry)


def search_path(batch: Batch, python: str) -> SearchPath:
    return SearchPath(*ast.literal_eval(batch.run("-c", _ASK, tool=python, ok=(0,)).stdout))


def deciding(python: str, search: SearchPath) -> Iterator[Input]:
    """Yield the inputs that decide an interpreter's search path."""
    with open(python, "rb") as file:  # A script, such as pyenv's, may start another one next time.
        yield UNKNOWN if file.read(2) == b"#!" else Path(python)
    for site in search.sites:
        yield Inventory(site, r"[^/]+\.pth")
        for pth_file in sorted(Path(site).glob("*.pth")):
            yield pth_file
            lines = (line.strip() for line in pth_file.read_text("utf-8").split("\n"))
            named = (line for line in lines if line and not line.startswith(("#", "import ")))
            yield from (Landmark(normpath(joinpath(site, line))) for line in named)


def top_names(path: str) -> set[str]:
    """Return the first part of each name that a file imports."""
    return {
        from_bytes(module.partition(b".")[0]) for module in imported_by(Path(path).read_bytes())
    }


def resolution(
    batch: Batch, python: str, files: Iterable[str], roots: Iterable[str]
) -> Iterator[Input]:
    """Yield the ``files`` that a type checker read, and all that could change what they import.

    It searches ``roots``, and then wherever ``python`` would.
    """
    search = search_path(batch, python)
    places = {normpath(batch.cwd / place) for place in (*roots, *search.paths, *search.sites)}
    yield from deciding(python, search)
    names: set[str] = set()
    for path in sorted({normpath(batch.cwd / file) for file in files}):
        if not os.path.isdir(path):  # Else it is a namespace package.
            yield Path(path)
            names |= top_names(path)
        inside = (path[len(place) + 1 :] for place in places if path.startswith(f"{place}/"))
        names.update(re.split(r"[/.]|-stubs", relative)[0] for relative in inside)
    tops = "|".join(sorted(re.escape(name) for name in names if name))
    yield from (Inventory(place, rf"(?:{tops})(?:-stubs)?{_INSIDE}") for place in sorted(places))
