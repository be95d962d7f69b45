"""Defines the inputs that verdicts can depend on, besides a path's content or a string."""

from __future__ import annotations

from pathlib import Path
from types import EllipsisType
from typing import NamedTuple, TypeAlias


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


class Variable(NamedTuple):
    """An input that is an environment variable, for one whose name is not known beforehand."""

    name: str


class Since(NamedTuple):
    """For ``Batch.consulted``: some inputs were read at this ``time_ns``, before the check."""

    moment_ns: int


UNKNOWN = ...
"""An input that cannot be listed, as when a config is a program. Then nothing is cached."""
Input: TypeAlias = Path | str | Landmark | Inventory | Variable | Since | EllipsisType
