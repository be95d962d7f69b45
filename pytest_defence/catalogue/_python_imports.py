"""What Python's imports depend on: the modules that a file names, and where they are sought."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch, Input, Inventory, Landmark

PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONSAFEPATH", "PYTHONUSER")
"""How the names start of the variables that change where Python looks."""
# Each starts with a literal, which is searched for many times faster than a line's start is.
_FROM = re.compile(rb"from[ \t\\\r\n]+([\w\x80-\xff][\w\x80-\xff.]*)[ \t\\\r\n]+import\b")
_IMPORT = re.compile(rb"import[ \t]+((?:[\w\x80-\xff., \t]|\\\r?\n)+)")
_INSIDE = r"(?:\.pyi?|/(?:(?!__pycache__)\w+/)*(?:[^/]+\.pyi?|py\.typed)?)"
_ASK = """import sys
sys.path[:] = filter(None, sys.path)
import json, site, sysconfig
sites = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
own = (sysconfig.get_path("stdlib"), sys.base_prefix + "/lib/python%d%d.zip" % sys.version_info[:2])
print(json.dumps([[each for each in sys.path if not each.startswith(own)], sites]))"""


def imported_by(source: bytes) -> set[bytes]:
    """The modules that it imports by their full names, and perhaps a few more."""
    lists = _IMPORT.findall(_FROM.sub(b"", source))
    words = (each.replace(b"\\", b"").split() for names in lists for each in names.split(b","))
    return {*_FROM.findall(source), *(each[0] for each in words if each)}


def described(python: str) -> Iterator[str]:
    """Which interpreter it is, and whether it sees the system's packages, without starting it."""
    yield python
    settings = Path(python).parent.parent / "pyvenv.cfg"
    if settings.is_file():
        yield from re.findall(r"(?m)^(?:version|include-system).*", settings.read_text("utf-8"))


def resolution(
    batch: Batch, python: str, files: Iterable[str], roots: Iterable[str]
) -> Iterator[Input]:
    """The ``files`` that a type checker took in, and all that could change what they import.

    It searches ``roots``, and then wherever ``python`` would.
    """
    paths, sites = json.loads(batch.run("-c", _ASK, tool=python, ok=(0,)).stdout)
    places = {os.path.normpath(batch.cwd / each) for each in (*roots, *paths, *sites)}
    yield Path(python)
    for site in sites:
        yield Inventory(site, r"[^/]+\.pth")
        for extension in sorted(Path(site).glob("*.pth")):
            yield extension
            lines = (each.strip() for each in extension.read_text("utf-8").split("\n"))
            named = (each for each in lines if each and not each.startswith(("#", "import ")))
            yield from (Landmark(os.path.normpath(os.path.join(site, each))) for each in named)
    names: set[str] = set()
    for path in sorted({os.path.normpath(batch.cwd / file) for file in files}):
        if not os.path.isdir(path):  # Else it is a namespace package.
            yield Path(path)
            modules = imported_by(Path(path).read_bytes())
            names.update(os.fsdecode(each.partition(b".")[0]) for each in modules)
        inside = (path[len(each) + 1 :] for each in places if path.startswith(f"{each}/"))
        names.update(re.split(r"[/.]|-stubs", each)[0] for each in inside)
    tops = "|".join(sorted(re.escape(name) for name in names if name))
    yield from (Inventory(each, rf"(?:{tops})(?:-stubs)?{_INSIDE}") for each in sorted(places))
