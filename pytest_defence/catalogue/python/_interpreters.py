"""Finds a project's Python, and the version that a file is written for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from pytest_defence.adapters.base import Batch, parse_version
from pytest_defence.adapters.toolbox import PYTHON_VARIABLE as PYTHON_VARIABLE
from pytest_defence.catalogue.python._project import (
    DECLARATIONS,
    Version,
    declared_by_script,
    declared_in,
)
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Skipped
from pytest_defence.system import programs

LEADING_TYPE_IGNORE = r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*?[ \t]*#\s*type:\s*ignore\b"
"""Before any code, this comment silences a type checker for the whole file."""


def interpreter(batch: Batch) -> str:
    """Return the project's Python, which need not be the one that runs us."""
    return environment(batch) or batch.which(programs.PYTHON)


def environment(batch: Batch, packages: Iterable[Path] | None = None) -> str | None:
    """Return the Python of the validator's environment, the chosen one, or the nearest venv's."""
    if batch.toolbox.environment:
        return batch.toolbox.environment.python
    if chosen := batch.getenv(PYTHON_VARIABLE):
        return batch.which(chosen)
    if "PATH" in batch.settings.env:
        return None
    homes = batch.packages if packages is None else packages
    places = [home / name for home in homes for name in (".venv", "venv")]
    pythons = (programs.python_in(venv) for venv in (*places, batch.getenv("VIRTUAL_ENV")) if venv)
    return next(filter(os.path.exists, pythons), None)


def version_of(batch: Batch, python: str) -> Version:
    """Return a Python's major and minor version, or ``()`` if it does not run."""
    try:
        return (parse_version(batch.run("-V", tool=python, ok=(0,)).stdout) or ())[:2]
    except (NotInstalled, ToolFault):
        return ()


def spelled(version: Version) -> str:
    return ".".join(map(str, version))


def packages_of(batch: Batch, path: Path) -> list[Path]:
    """Return the real directories above a file, from its package to the repository's top."""
    above = [parent for parent in path.parents if batch.root in parent.parents]
    while above and not any((above[0] / name).exists() for name in DECLARATIONS):
        del above[0]
    inside = [batch.home / parent.relative_to(batch.root) for parent in above]
    return [*inside, *(parent for parent in batch.packages if batch.home.is_relative_to(parent))]


def declared(batch: Batch, file: str) -> Version:
    """Return the Python version that a file declares, or else that its nearest package does."""
    if version := declared_by_script(batch.text(file)):
        return version
    for package in packages_of(batch, Path(batch.path(file))):
        inside = package.is_relative_to(batch.home)
        directory = batch.root / package.relative_to(batch.home) if inside else package
        if version := max(declared_in(directory / name) for name in DECLARATIONS):
            return version
    return ()


def too_old(wanted: Version, used: Version) -> Skipped:
    return Skipped(
        f"it is written for Python {spelled(wanted)}, and {spelled(used)} cannot parse it. "
        f"Make a .venv with Python {spelled(wanted)}, or name one in {PYTHON_VARIABLE}",
        unavailable=True,
    )
