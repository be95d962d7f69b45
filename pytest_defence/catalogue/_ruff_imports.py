"""ruff takes an import for the project's own if its path exists below one of the ``src`` roots."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch, Landmark

_DEFAULT_ROOTS = (".", "src")
_MODULE = re.compile(r"(?!__pycache__)\w+(?:\.pyi?)?")
# In a notebook, a line of code starts after a quote or an escaped line break.
_IMPORT = re.compile(r'(?m)(?:^|[";:]|\\n)[ \t]*(?:from +(\w[\w.]*) +import|import +([\w., ]+))')
_NOT_SOURCE = {"CACHEDIR.TAG", "pyvenv.cfg"}


def roots(batch: Batch, config: Path | None) -> set[Path]:
    """Those that a config, or else the command line, may bring in."""
    text = config.read_text(errors="replace") if config else " ".join(batch.settings.args)
    if config and config.name == "pyproject.toml" and not re.search(r"\btool\.ruff\b", text):
        return set()
    lists = " ".join(re.findall(r"""\bsrc["']?\s*=\s*\[([^\]]*)""", text))
    listed = [os.path.expandvars(name) for name in re.findall(r"""["']([^"']+)["']""", lists)]
    # A config that is named, or the user's own, is read as if it stood where ruff runs.
    bases = {batch.cwd, config.parent if config else batch.cwd}
    return {
        Path(os.path.normpath(root))
        for base in bases
        for name in (*listed, *_DEFAULT_ROOTS)
        for root in (base.glob(name) if "*" in name and name[0] != "/" else [base / name])
    }


def listings(batch: Batch, config: Path | None) -> Iterator[str]:
    """What could be imported from each root. The listing of ``cwd`` holds most of the others."""
    for root in sorted(roots(batch, config)):
        below = root.is_relative_to(batch.cwd) and root.relative_to(batch.cwd).parts
        covered = below is not False and all(map(str.isidentifier, below))
        if not covered or (config is None and root == batch.cwd):
            yield " ".join(sorted(_importable(str(root), "", set())))


def sought(text: str, places: Iterable[Path]) -> Iterator[Landmark]:
    """The paths whose presence decides where the imports in ``text`` belong."""
    modules = {
        words[0]
        for source, plain in _IMPORT.findall(text)
        for words in map(str.split, (source or plain).split(","))
        if words
    }
    # Older releases look only for the first component.
    names = {name for each in modules for name in (each.replace(".", "/"), each.split(".")[0])}
    for root in map(str, places):
        for name in names:
            yield from (Landmark(f"{root}/{name}{ending}") for ending in ("", ".py", ".pyi"))


def _importable(directory: str, prefix: str, followed: set[str]) -> Iterator[str]:
    try:
        with os.scandir(directory) as listing:
            entries = list(listing)
    except OSError:
        return
    if prefix and not _NOT_SOURCE.isdisjoint(entry.name for entry in entries):
        return
    for entry in entries:
        if not _MODULE.fullmatch(name := entry.name):
            continue
        yield prefix + name
        if "." in name or name == "node_modules" or not os.path.isdir(entry):
            continue
        real = {os.path.realpath(entry)} if entry.is_symlink() else set()
        if real.isdisjoint(followed):
            yield from _importable(entry.path, f"{prefix}{name}/", followed | real)
