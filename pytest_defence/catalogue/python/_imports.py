"""What Python's imports depend on: the modules that a file names, and where they are sought."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.system.paths import joinpath, normpath

# Each starts with a literal, which is searched for many times faster than a line's start is.
_FROM = rb"from[ \t\f]+([\w\x80-\xff][\w\x80-\xff. \t]*?)[ \t\f]+import\b"
_IMPORT = rb"import[ \t\f]+([\w\x80-\xff., \t\f]+)"
_INSIDE = r"(?:\.pyi?|/(?:(?!__pycache__)\w+/)*(?:[^/]+\.pyi?|py\.typed)?)"
_ASK = """import sys
sys.path[:] = filter(None, sys.path)
import json, site, sysconfig
sites = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
own = (sysconfig.get_path("stdlib"), sys.base_prefix + "/lib/python%d%d.zip" % sys.version_info[:2])
others = [each for each in sys.path if not each.startswith(own)]
print(json.dumps([others, sites, [each for each in sys.path if each not in others]]))"""


class SearchPath(NamedTuple):
    """Where an interpreter looks for modules."""

    paths: list[str]
    sites: list[str]
    standard: list[str]


def imported_by(source: bytes) -> set[bytes]:
    """The modules that it imports by their full names, and perhaps a few more."""
    names: list[bytes] = []
    # A backslash joins two lines, unless it ends a comment.
    joined = [source.replace(b"\\\r\n", b" ").replace(b"\\\n", b" ")] if b"\\" in source else []
    for text in set(map(_through_last_import, (source, *joined))):
        lists = re.findall(_IMPORT, re.sub(_FROM, b"", text))
        words = (each.split() for listed in lists for each in listed.split(b","))
        names += (each[0] for each in words if each)
        names += (b"".join(each.split()) for each in re.findall(_FROM, text))
    return set(names)


def _through_last_import(source: bytes) -> bytes:
    """Most of a file comes after that line, and need not be searched."""
    return source[: source.find(b"\n", source.rfind(b"import")) + 1 or None]


def described(python: str) -> Iterator[str]:
    """Which interpreter it is, and whether it sees the system's packages, without starting it."""
    yield python
    settings = Path(python).parent.parent / "pyvenv.cfg"
    if settings.is_file():
        yield from re.findall(r"(?m)^(?:version|include-system).*", settings.read_text("utf-8"))


def named_places(batch: Batch, *variables: str) -> Iterator[str]:
    """Where lists of directories lead, since a relative one may lead out of the repository."""
    named = (each for name in variables for each in (batch.getenv(name) or "").split(os.pathsep))
    return (normpath(batch.cwd / each) for each in named if each)


def search_path(batch: Batch, python: str) -> SearchPath:
    return SearchPath(*json.loads(batch.run("-c", _ASK, tool=python, ok=(0,)).stdout))


def deciding(python: str, search: SearchPath) -> Iterator[Input]:
    """What makes the search path what it is."""
    with open(python, "rb") as file:  # A script, such as pyenv's, may start another one next time.
        yield UNKNOWN if file.read(2) == b"#!" else Path(python)
    for site in search.sites:
        yield Inventory(site, r"[^/]+\.pth")
        for extension in sorted(Path(site).glob("*.pth")):
            yield extension
            lines = (each.strip() for each in extension.read_text("utf-8").split("\n"))
            named = (each for each in lines if each and not each.startswith(("#", "import ")))
            yield from (Landmark(normpath(joinpath(site, each))) for each in named)


def top_names(path: str) -> set[str]:
    """The first part of each name that a file imports."""
    return {os.fsdecode(each.partition(b".")[0]) for each in imported_by(Path(path).read_bytes())}


def resolution(
    batch: Batch, python: str, files: Iterable[str], roots: Iterable[str]
) -> Iterator[Input]:
    """The ``files`` that a type checker took in, and all that could change what they import.

    It searches ``roots``, and then wherever ``python`` would.
    """
    search = search_path(batch, python)
    places = {normpath(batch.cwd / each) for each in (*roots, *search.paths, *search.sites)}
    yield from deciding(python, search)
    names: set[str] = set()
    for path in sorted({normpath(batch.cwd / file) for file in files}):
        if not os.path.isdir(path):  # Else it is a namespace package.
            yield Path(path)
            names |= top_names(path)
        inside = (path[len(each) + 1 :] for each in places if path.startswith(f"{each}/"))
        names.update(re.split(r"[/.]|-stubs", each)[0] for each in inside)
    tops = "|".join(sorted(re.escape(name) for name in names if name))
    yield from (Inventory(each, rf"(?:{tops})(?:-stubs)?{_INSIDE}") for each in sorted(places))
