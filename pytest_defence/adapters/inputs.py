"""Defines the inputs that verdicts can depend on, besides a path's content or a string."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from types import EllipsisType
from typing import NamedTuple, TypeAlias

from pytest_defence.system.paths import joinpath, normpath


class Landmark(NamedTuple):
    """An input that is an absolute path's presence, whatever it holds, and where it links to."""

    path: str
    endings: tuple[str, ...] = ("",)
    """The suffixes to try: it stands for the path with each of them."""


class Inventory(NamedTuple):
    """An input that is the set of names below a directory, whatever the files hold."""

    path: str
    pattern: str
    """A regular expression for the paths that count, relative to ``path``. A directory's path ends
    in a slash, and the directory is entered only if it counts."""

    @classmethod
    def of_glob(cls, base: Path, glob: str) -> Inventory:
        """Cover all that a glob could match. One that ends in a slash takes only directories.

        To list today's matches is not enough, since a partial run would miss one that has gone.
        """
        *directories, last = glob.split("/")
        fixed = list(takewhile(lambda part: not is_glob(part), directories))
        pattern = _name_like(last)
        for part in reversed(directories[len(fixed) :]):
            step = "(?:[^/]+/)*" if part == "**" else f"{_name_like(part)}/"
            pattern = f"{step}(?:{pattern})?"
        return cls(normpath(base / "".join(f"{part}/" for part in fixed)), pattern)

    def counted_among(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the absolute paths that would count, whether as files or as directories."""
        top, fits = joinpath(self.path, ""), re.compile(self.pattern, re.DOTALL).fullmatch
        for path in paths:
            name = path.removeprefix(top)
            if name != path and (fits(name) or fits(f"{name}/")):
                yield path


class Variable(NamedTuple):
    """An input that is an environment variable, for one whose name is not known beforehand."""

    name: str


class Since(NamedTuple):
    """For ``Batch.consulted``: some inputs were read at this ``time_ns``, before the check."""

    moment_ns: int


UNKNOWN = ...
"""An input that cannot be listed, as when a config is a program. Then nothing is cached."""
Input: TypeAlias = Path | str | Landmark | Inventory | Variable | Since | EllipsisType


def is_glob(name: str) -> bool:
    return any(wildcard in name for wildcard in "*?[")


def _name_like(part: str) -> str:
    """Return a regular expression for at least the names that one part of a glob matches."""
    return (
        "[^/]+" if "[" in part else re.escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    )
