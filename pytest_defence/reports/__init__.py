"""Renders results as text for people and as documents for programs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pytest_defence.errors import UsageError, suggest

if TYPE_CHECKING:
    from pytest_defence.engine.run import Run

FORMATS = ("html", "markdown", "json", "sarif", "sarif-github", "github", "gitlab")
"""The formats, each a module here with a ``render(run)``."""


def render(name: str, run: Run) -> str:
    document: str = import_module(f"{__name__}.{name.replace('-', '_')}").render(run)
    return document


class Destination(NamedTuple):
    """A ``FORMAT:PATH`` argument."""

    format: str
    path: Path

    def write(self, run: Run) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(render(self.format, run), "utf-8", "backslashreplace")
        except OSError as error:
            raise UsageError(f"report: cannot write {self.path}: {error.strerror}") from None


def destinations(specs: Iterable[str], cwd: Path) -> list[Destination]:
    """Read ``FORMAT:PATH`` arguments, refusing now what would fail after the sweep."""
    found = []
    for spec in specs:
        name, _, path = spec.partition(":")
        if not path:
            raise UsageError(f"report: {spec!r} is not FORMAT:PATH, such as json:defence.json")
        if name not in FORMATS:
            raise UsageError(f"report: unknown format {name!r}. {suggest(name, FORMATS)}")
        target = cwd / os.path.expanduser(path)
        nearest = next(place for place in (target, *target.parents) if os.path.exists(place))
        is_right_kind = not nearest.is_dir() if nearest == target else nearest.is_dir()
        if not (is_right_kind and os.access(nearest, os.W_OK)):
            raise UsageError(f"report: cannot write {target}")
        found.append(Destination(name, target))
    return found
