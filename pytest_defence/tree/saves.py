"""Waits until files are saved, and tells which.

The system's events only say when to look. What changed is found by comparing two listings, so a
save by rename, a lost event and a new ``.gitignore`` need no handling of their own.
"""

from __future__ import annotations

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Collection, Generator, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import watchfiles
from watchfiles._rust_notify import WatchfilesRustInternalError

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import Stamp, stamp, stamp_at, statuses
from pytest_defence.system.links import is_directory
from pytest_defence.system.paths import joinpath, normpath, slashed
from pytest_defence.text import flatten
from pytest_defence.tree.disk import NEVER_WALKED, Disk, is_environment
from pytest_defence.tree.names import directories_of

# These systems watch a whole tree for the price of one directory. Linux charges for each.
_IS_RECURSIVE = sys.platform in ("darwin", "win32")
_QUIET_MS = 50
_POLL_SECONDS = 1


class Scan(NamedTuple):
    """The files at one moment, by absolute path."""

    stamps: dict[str, Stamp | None]
    listings: dict[str, set[str]]
    """The names of the files below each directory that was listed."""

    def changes_since(self, earlier: Scan) -> dict[str, bool]:
        """Map each path that differs to whether its file has come or gone."""
        differing = {path for path, _ in self.stamps.items() ^ earlier.stamps.items()}
        return {path: (path in self.stamps) != (path in earlier.stamps) for path in differing}


_Events: TypeAlias = Generator[set[str], None, None]


class Watcher:
    """Follows the files below ``top`` that git does not ignore."""

    def __init__(self, top: Path, say: Callable[[str], object]) -> None:
        self.top = top
        self.also: Collection[str] = ()
        """More files and directories to follow, even if they are ignored or lie elsewhere."""
        self._say = say
        self._directories = {slashed(top)}
        self._is_polling = False

    def scan(self) -> Scan:
        if not self.top.is_dir():
            raise UsageError(f"{flatten(str(self.top))} no longer exists")
        scan = Scan({}, {})
        for place in (slashed(self.top), *sorted(self.also)):
            inside = joinpath(place, "")
            if os.path.isfile(place):
                scan.stamps[place] = stamp_at(place)
            elif os.path.isdir(place) and not any(path.startswith(inside) for path in scan.stamps):
                names = scan.listings[place] = Disk(Path(place)).files().files
                for name, status in statuses(Path(place), names):
                    scan.stamps[inside + name] = stamp(status) if status else None
        return scan

    def wait(self, earlier: Scan, seconds: float = math.inf) -> Scan:
        """Return a scan as soon as it differs from an earlier one, or when the time is up."""
        deadline = time.monotonic() + seconds
        unlisted: set[str] = set()  # Such as a log that git ignores, and that is written all day.
        while True:
            with contextlib.closing(self._events()) as events:
                next(events)  # Only now are the watches set, so look for what came before them.
                scan = self.scan()
                if scan.stamps != earlier.stamps or time.monotonic() >= deadline:
                    return scan
                if (directories := self._directories_in(scan)) != self._directories:
                    self._directories = directories
                    continue
                for paths in events:
                    if time.monotonic() >= deadline:
                        return scan
                    if paths - unlisted:
                        scan = self.scan()
                        if scan.stamps != earlier.stamps:
                            return scan
                        unlisted.update(filter(os.path.isfile, paths - scan.stamps.keys()))
                        break  # There may be a new directory to watch.

    def _events(self) -> _Events:
        """Yield the paths of each burst of events, or none after a quiet moment.

        It ends if the watches have to be set again.
        """
        if self._is_polling:
            yield set()
            time.sleep(_POLL_SECONDS)
            yield set()
            return
        # A directory that has gone would be an error, and one that has come is found by a scan.
        self._directories = set(filter(os.path.isdir, self._directories))
        roots = self._directories
        if _IS_RECURSIVE:
            roots = {path for path in roots if os.path.dirname(path) not in roots}
        bursts = watchfiles.watch(
            *roots,
            watch_filter=None,
            recursive=_IS_RECURSIVE,
            step=_QUIET_MS,
            rust_timeout=2 * _QUIET_MS,
            yield_on_timeout=True,
        )
        try:
            with contextlib.closing(bursts):
                for burst in bursts:
                    paths = (normpath(path) for _, path in burst)
                    yield {path for path in paths if os.path.dirname(path) in self._directories}
        except (OSError, UnicodeError, WatchfilesRustInternalError) as error:
            if all(map(os.path.isdir, roots)):
                self._is_polling = True
                self._say(f"defence: looking for changes once a second: {flatten(str(error))}")
        yield set()

    def _directories_in(self, scan: Scan) -> set[str]:
        """Return the directories in which a file that matters may be saved or made."""
        directories = {os.path.dirname(path) for path in self.also if not os.path.isdir(path)}
        for place, names in scan.listings.items():
            known = {"", *(f"{directory}/" for directory in directories_of(names))}
            found = (*known, *_without_files(Path(place), known))
            directories.update(normpath(joinpath(place, name)) for name in found)
        return {path for path in directories if os.path.isdir(path) and os.access(path, os.R_OK)}


def _without_files(top: Path, known: set[str]) -> Iterator[str]:
    """Yield the directories that git does not ignore, but that have no file for it to list.

    Each name ends in a slash.
    """
    is_ignored = Disk(top).gitignore()
    level = known
    while level:
        level = {name for parent in level for name in _subdirectories(top, parent)} - known
        level = {name for name in level if not (is_ignored(name) or _is_foreign(top / name))}
        level.difference_update(git.ignored_among(top, level))  # Git has other lists too.
        yield from level


def _subdirectories(top: Path, parent: str) -> list[str]:
    try:
        with os.scandir(top / parent) as entries:
            return [f"{parent}{entry.name}/" for entry in entries if is_directory(entry)]
    except OSError:
        return []


def _is_foreign(directory: Path) -> bool:
    """Tell whether a directory is an environment, a cache or another repository."""
    is_marked = any(os.path.exists(directory / name) for name in (".git", "CACHEDIR.TAG"))
    return is_marked or directory.name in NEVER_WALKED or is_environment(slashed(directory))
