"""Turning a path that a user or an agent gave into the project-relative name of a file."""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system.links import is_link
from pytest_defence.system.paths import joinpath, realpath, slashed
from pytest_defence.text import containing, flatten
from pytest_defence.tree import Tree

_SHARED_TAIL = len(".toml")
"""Many endings share this much, and one search then serves them all."""


class OutsideProject(UsageError):
    """A path leads out of the project, by its spelling or through a link."""


def real_location(path: str) -> Path:
    """Resolve every link in a path, except the last part when that is a link to a file."""
    if os.path.isdir(path) or not is_link(path):  # Windows then spells it as the disk does.
        return Path(realpath(path))
    directory, name = os.path.split(path)
    return Path(realpath(directory), name)


def project_name(root: Path, location: Path, shown: str | None = None) -> str:
    if not location.is_relative_to(root):
        raise OutsideProject(flatten(f"{shown or location} is outside the project at {root}"))
    return location.relative_to(root).as_posix()


def writable_name(root: Path, cwd: Path, path: str) -> str:
    """Return the name of the file to write at ``path``, which may be new or a link.

    Raises ``UsageError`` unless a regular file of the project could be there.
    """
    shown = flatten(path[:300] or ".")
    try:
        location = real_location(joinpath(cwd, path))
        real_name = project_name(root, Path(realpath(location)), shown)
        if os.path.basename(path) in ("", ".", "..") or location.is_dir():
            raise UsageError(f"{shown} names a directory, not a regular file")
        if not stat.S_ISREG(os.stat(location).st_mode):
            raise UsageError(f"{shown} is not a regular file")
    except (FileNotFoundError, NotADirectoryError):
        if any(parent.exists() and not parent.is_dir() for parent in location.parents):
            reason = "a part of it is not a directory"
            raise UsageError(f"{shown} is not a possible file name: {reason}") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"{shown} is not a possible file name: {cause}") from None
    return project_name(root, location) if location.is_relative_to(root) else real_name


def refuse_nesting(files: Collection[str]) -> None:
    if nested := directories_of(files).intersection(files):
        raise UsageError(f"{flatten(min(nested))} cannot be both a file and a directory")


def directories_of(files: Iterable[str]) -> set[str]:
    """Return every directory above one of ``files``, except the root."""
    found: set[str] = set()
    for file in files:
        directory = file.rpartition("/")[0]
        while directory and directory not in found:
            found.add(directory)
            directory = directory.rpartition("/")[0]
    return found


class DirectoryCache(dict[str, frozenset[str] | None]):
    """The names in each directory on disk, in lower case, or ``None`` if it cannot be listed.

    One listing rules out many files, on a system that ignores case too. It is never refreshed.
    """

    def __init__(self, root: Path) -> None:
        self._root = slashed(root)

    def __missing__(self, directory: str) -> frozenset[str] | None:
        try:
            names = frozenset(map(str.lower, os.listdir(f"{self._root}/{directory}")))
        except OSError:
            names = None
        return self.setdefault(directory, names)

    def relisted(self) -> DirectoryCache:
        """Return a cache of the same directories as they are now."""
        return DirectoryCache(Path(self._root))

    def holders(self, names: Collection[str]) -> Collection[str] | None:
        """Return the directories that may hold one of these lower-case names, if that is known."""
        return None


def by_nearest(
    tree: Tree,
    names: Sequence[str],
    files: Iterable[str],
    otherwise: str,
    listings: DirectoryCache | None = None,
) -> dict[str, list[str]]:
    """Group files by the nearest directory of the project that holds one of ``names``."""
    if not names:
        members = list(files)
        return {otherwise: members} if members else {}
    known: dict[str, str] = {}
    first_parts = {name.partition("/")[0].lower() for name in names}

    def nearest(directory: str) -> str:
        if directory not in known:
            listing = None if listings is None else listings[directory]
            may_hold_one = listing is None or not first_parts.isdisjoint(listing)
            if may_hold_one and any(tree.exists(f"{directory or '.'}/{name}") for name in names):
                known[directory] = directory or "."
            elif directory:
                known[directory] = nearest(directory.rpartition("/")[0])
            else:
                known[directory] = otherwise
        return known[directory]

    holders = None if listings is None else listings.holders(first_parts)
    if holders is not None and all(nearest(holder) == nearest("") for holder in holders):
        return by_nearest(tree, (), files, nearest(""))
    groups: dict[str, list[str]] = defaultdict(list)
    for file in files:
        directory = file.rpartition("/")[0]
        groups[known.get(directory) or nearest(directory)].append(file)
    return dict(groups)


def ending_with(files: Iterable[str], endings: Iterable[str]) -> set[str]:
    """Return the files with one of these endings. It is for rare ones, among very many files."""
    endings = tuple(endings)
    tails = {f"{ending[-_SHARED_TAIL:]}\0" for ending in endings}
    return {file for file in containing(files, tails) if file.endswith(endings)}
