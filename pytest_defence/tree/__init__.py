"""Which version of the files is checked: ``disk``, git's ``index``, a ``commit``, an ``overlay``.

A tool that may write, or that must see other bytes than the disk's, runs in a ``sandbox``.
``names`` and ``globs`` spell and match project-relative names, and a ``snapshot`` is a look at a
file before any tool's.
"""

from __future__ import annotations

import contextlib
import copy
import hashlib
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from pytest_defence.model import NoVerdict
from pytest_defence.system.files import Version, is_on_disk, statuses, walk
from pytest_defence.system.paths import joinpath, relpath, unnested
from pytest_defence.text import decode

Name: TypeAlias = str | Path
"""Relative to the tree's root, or absolute."""
Kind: TypeAlias = Literal["absent", "file", "directory", "other"]

LARGEST_COPY = 16 * 2**20
"""A sandbox leaves out a larger file, unless that file is to be checked."""


class Listing(NamedTuple):
    files: set[str]
    links: set[str]
    """The files that are symbolic links."""
    gaps: dict[str, NoVerdict]
    """The directories in which files may have been missed, and why."""


class Tree(ABC):
    """One version of a project's files."""

    index_file: str | None = None
    """The index that git is to show a tool that runs in this tree, if not its usual one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changes: dict[str, Version] = {}
        """The versions that it holds in place of the disk's files, by absolute path."""
        self.home = root
        """The project itself, when ``root`` is a sandbox's copy of it."""
        self.top = root
        """The workspace's real directory, which is ``home`` or lies above it."""
        self.unsaved: Collection[str] = ()
        """In a sandbox, the files that differ from those at ``home``."""

    @abstractmethod
    def files(self, name: str = ".") -> Listing:
        """List the files in a directory that git does not ignore, or the one file of this name."""

    @abstractmethod
    def resolve(self, name: Name) -> str:
        """Return the absolute path that ``name`` leads to, with every link followed."""

    @abstractmethod
    def kind(self, name: Name) -> Kind:
        """Return the kind of thing that ``name`` leads to."""

    @abstractmethod
    def read(self, name: Name, size: int = -1) -> bytes:
        """Return a file's content, or its first ``size`` bytes. Raises ``OSError``."""

    def examine(self, files: Iterable[str]) -> None:
        """Put these files among the ``changes`` if the disk's differ in a way that git hides."""
        return

    def differences(self) -> list[str]:
        """Return the paths in ``changes`` at which the disk holds something else."""
        return [path for path, version in self.changes.items() if not is_on_disk(path, version)]

    def everything_in(self, directory: str) -> list[str]:
        """List the files below a directory, in order, whether or not git ignores them."""
        return sorted(relpath(path, self.root) for path in walk(self.root / directory))

    def for_settings(self, name: Name) -> Tree:
        """Return the tree from which to read this config, rule directory or record of ours."""
        return self

    def at(self, root: Path, top: Path | None = None) -> Tree:
        """Return a tree of the same files, named from another directory."""
        moved = copy.copy(self)
        moved.root = moved.home = root
        moved.top = top or root
        return moved

    def at_home(self, text: str) -> str:
        """Return ``text`` with each path in this sandbox spelled as the real one."""
        if self.root == self.home:
            return text
        return unnested(text, self.root, self.home)

    def exists(self, name: Name) -> bool:
        return self.kind(name) != "absent"

    def head(self, name: str, size: int) -> bytes:
        """Return a file's first bytes, or none if it is no regular file. Raises ``OSError``."""
        return self.read(name, size) if self.kind(name) == "file" else b""

    def is_executable(self, name: Name) -> bool:
        try:
            return bool(os.stat(joinpath(self.root, name)).st_mode & 0o111)
        except OSError:
            return False

    def executables(self, files: Collection[str]) -> set[str]:
        """Return those of some listed files that are executable."""
        inside = joinpath(self.root, "")
        saved = {
            file: status.st_mode & 0o111
            for file, status in statuses(self.root, files)
            if status and stat.S_ISREG(status.st_mode) and inside + file not in self.changes
        }
        return {f for f in files if (saved[f] if f in saved else self.is_executable(f))}

    def version(self, name: Name) -> Version:
        """Return the file that a name leads to, with a mode as git has it. Raises ``OSError``."""
        return Version("file", self.read(name), 0o755 if self.is_executable(name) else 0o644)

    def size(self, name: Name) -> int:
        """Return a file's length in bytes. Raises ``OSError``."""
        return os.stat(joinpath(self.root, name)).st_size

    def digest(self, name: Name, limit: int) -> str:
        """Hash a file's first ``limit`` bytes. The digest is empty if there is no file to read."""
        with contextlib.suppress(OSError):
            if self.kind(name) == "file":
                return hashlib.sha256(self.read(name, limit)).hexdigest()
        return ""

    def real_name(self, name: Name) -> str:
        """Return the file that a write to ``name`` would change: for a link, its target."""
        return relpath(self.resolve(name), self.root)

    def text(self, name: str) -> str:
        """Return the text of a regular file of the project, for quoting. Raises ``OSError``."""
        if not (Path(self.resolve(name)).is_relative_to(self.root) and self.kind(name) == "file"):
            raise OSError(0, "not a file of the project")
        return decode(self.read(name), "replace")

    def text_if_any(self, name: str) -> str:
        try:
            return self.text(name)
        except OSError:
            return ""
