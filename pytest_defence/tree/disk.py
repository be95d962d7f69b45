"""The files as they are saved: listed by git, or else by a walk that honours ``.gitignore``."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from pytest_defence.errors import ToolFault
from pytest_defence.model import NoVerdict
from pytest_defence.system import git
from pytest_defence.system.files import read_head, statuses, walk
from pytest_defence.system.paths import joinpath, realpath, relpath, slashed
from pytest_defence.text import decode, split_lines
from pytest_defence.tree import Kind, Listing, Name, Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of

NEVER_WALKED = frozenset({".git", ".hg", ".svn", "__pycache__"})
_UNREADABLE = NoVerdict("the directory could not be listed")


class Disk(Tree):
    def files(self, name: str = ".") -> Listing:
        listing = Listing(set(), set(), {})
        is_directory = self.kind(name) == "directory"
        named = self._listed(name, listing.gaps) if is_directory else [name]
        for file, status in statuses(self.root, named):
            mode = status.st_mode if status else 0  # The engine will say why it cannot be read.
            if stat.S_ISLNK(mode):
                listing.links.add(file)
            if not stat.S_ISDIR(mode):  # Else a submodule, which is another project.
                listing.files.add(file)
        if linked := tuple(f"{link}/" for link in listing.links):
            # A tracked directory may since have become a link, to anywhere.
            listing.files.difference_update([f for f in listing.files if f.startswith(linked)])
        return listing

    def resolve(self, name: Name) -> str:
        return realpath(joinpath(self.root, name))

    def kind(self, name: Name) -> Kind:
        try:
            mode = os.stat(joinpath(self.root, name)).st_mode
        except (OSError, ValueError):
            return "absent"
        return "file" if stat.S_ISREG(mode) else "directory" if stat.S_ISDIR(mode) else "other"

    def exists(self, name: Name) -> bool:
        path = joinpath(self.root, name)
        return "\0" not in path and os.access(path, os.F_OK)  # Quicker than a failing stat.

    def read(self, name: Name, size: int = -1) -> bytes:
        with open(joinpath(self.root, name), "rb") as stream:
            return stream.read(min(size, os.fstat(stream.fileno()).st_size))

    def head(self, name: str, size: int) -> bytes:
        return read_head(f"{self.root}/{name}", size)

    def names(self) -> Iterator[str]:
        """Yield the names that ``files`` starts from. Some may be gone, or be directories."""
        return self._listed(".", {})

    def gitignore(self) -> Callable[[str], bool]:
        """Return a test of whether the ``.gitignore`` files match a name.

        A directory's name ends in a slash.
        """

        @cache
        def rules_for(directory: str) -> list[tuple[str, Globs]]:
            """The ``.gitignore`` files that have a say in a directory, the nearest first."""
            above = rules_for(_parent(directory)) if directory else []
            if self.kind(f"{directory}.gitignore") == "file":
                with contextlib.suppress(OSError):
                    return [(directory, _gitignore(self.read(f"{directory}.gitignore"))), *above]
            return above

        def is_ignored(name: str) -> bool:
            decisions = (globs.decide(name[len(at) :]) for at, globs in rules_for(_parent(name)))
            return next((decision for decision in decisions if decision is not None), False)

        return is_ignored

    def _listed(self, directory: str, gaps: dict[str, NoVerdict]) -> Iterator[str]:
        prefix = "" if directory == "." else f"{directory}/"

        def unreadable(path: str) -> None:
            gaps[relpath(self.root / prefix / path, self.root)] = _UNREADABLE

        name = None
        try:
            for name in git.listed_files(
                f"{self.root}/{prefix}", unreadable, _without_environments
            ):
                yield prefix + name
        except ToolFault as fault:
            name = None
            if os.path.exists(git.dot_git(git.repository_root(self.root / prefix))):
                why = f"git failed, so tracked files that .gitignore matches are missed: {fault}"
                gaps[directory] = NoVerdict(why)
        if name is None:  # There is no git, or it ignores the directory that we were pointed at.
            yield from self._walked(prefix, unreadable)

    def _walked(self, prefix: str, unreadable: Callable[[str], None]) -> Iterator[str]:
        start = len(base := joinpath(self.root, ""))
        is_ignored = self.gitignore()

        def enter(directory: os.DirEntry[str]) -> bool:
            foreign = directory.name in NEVER_WALKED or is_environment(slashed(directory))
            return not (foreign or is_ignored(f"{slashed(directory)[start:]}/"))

        for entry in walk(base + prefix, enter, unreadable):
            name = slashed(entry)[start:]
            if not (entry.is_dir(follow_symlinks=False) or is_ignored(name)):
                yield name


def is_environment(directory: str) -> bool:
    """Whether it holds installed packages, which tools read but which are not the project's."""
    markers = ["autoload.php"] if directory.endswith("/vendor") else ["pyvenv.cfg", "conda-meta"]
    marked = any(os.access(f"{directory}/{marker}", os.F_OK) for marker in markers)
    return marked or directory.endswith("/node_modules")


def _without_environments(top: str | Path, untracked: list[str]) -> list[str]:
    """Drop the files of the environments that nobody has told git to ignore."""
    directories = (name for name in directories_of(untracked) if is_environment(f"{top}/{name}"))
    prefixes = tuple(f"{name}/" for name in directories)
    return [name for name in untracked if not name.startswith(prefixes)]


def _parent(name: str) -> str:
    """``a/b/c`` and ``a/b/c/`` are both in ``a/b/``."""
    return name[: name.rfind("/", 0, -1) + 1]


def _gitignore(data: bytes) -> Globs:
    lines = split_lines(decode(data, "replace"))
    trimmed = (line if line.endswith("\\ ") else line.rstrip(" ") for line in lines)
    return Globs([line for line in trimmed if line and line[0] != "#"], "gitignore")
