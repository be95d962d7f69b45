"""What goes into a sandbox.

The project's files are copied, and so are small ignored ones, which tools often need. Environments
are linked, and caches are left out. Whatever is too large has a stand-in until a tool opens that.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
import time
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pytest_defence.system import git, links
from pytest_defence.system.files import Stamp, Version, stamp, walk
from pytest_defence.system.paths import joinpath, realpath, slashed
from pytest_defence.tree import LARGEST_COPY, Tree
from pytest_defence.tree.disk import NEVER_WALKED, Disk, is_environment
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox import Needs


@dataclass(frozen=True)
class Blank:
    """An empty directory, or a file of this size that takes no room."""

    size: int | None
    modified_ns: int
    is_stand_in: bool = True


Source: TypeAlias = Stamp | Version | Blank | str
"""What a path in a sandbox is made from. A stamp means a copy of the file on disk, and a string
means a link out of the sandbox to that path."""

_MOST_IN_AN_IGNORED_DIRECTORY = 100
_MOST_IGNORED_FILES = 1000
_MOST_IGNORED_BYTES = 64 * 2**20
_MOST_OPENED_FILES = 20_000
_MOST_OPENED_BYTES = 512 * 2**20
_MOST_NEIGHBOURS = 500
_CACHE_NAME = re.compile(r"__pycache__|\.[\w.-]*cache")


class Contents:
    """One survey of a work tree. Unless it is ``whole``, only what a run names is copied."""

    def __init__(self, top: str, whole: bool) -> None:
        self.top, self.whole = top, whole
        self.surveyed_ns = time.time_ns()
        self.listed: set[str] = set()
        """The files that git does not ignore."""
        self.filtered: set[str] = set()
        """The listed files that git stores through a filter, which may encrypt them."""
        self.left_out: list[str] = []
        self.repositories = [top]
        """The work tree, followed by the repositories inside it."""
        self.environments: list[str] = []
        self._sources: dict[str, Source] = {}
        self._directories: set[str] = set()
        if whole:
            self._survey()

    @property
    def copied(self) -> Collection[str]:
        """The paths that a sandbox holds even if no run names them."""
        return self._sources.keys()

    def is_kept(self, path: str, source: Source) -> bool:
        """Tell whether a copy may stay after the run.

        An ignored or filtered file may be a secret.
        """
        if isinstance(source, Blank):
            return False
        return isinstance(source, str) or (path in self.listed and path not in self.filtered)

    def for_run(self, tree: Tree, needs: Needs) -> dict[str, Source]:
        """Return what each absolute path must hold for a sandbox to show ``tree``."""
        sources = dict(self._sources)
        if self.whole and not needs.writes:
            sources |= {path: path for path in (*self.left_out, *self._neighbours())}
        elif needs.opened is not None:
            for path in self.left_out:
                if stand_in := _stand_in(path):
                    sources[path] = stand_in
            self._add_opened(needs.opened, sources)
        named: dict[str, Source] = {}
        for path in needs.paths:
            self._add_named(path, tree, named)
        changes = tree.changes if self.whole else {}
        named |= {path: version for path, version in changes.items() if version.kind != "absent"}
        for directory in sorted(directories_of(named)):
            if directory in sources:
                _expand_directory(directory, sources)
        sources |= named
        if not self.whole:
            sources = _blanks(needs.landmarks, named) | sources
        _hide_changed(sources, tree.changes)
        return sources

    def _survey(self) -> None:
        self._list_files(self.top)
        ignored = []
        for entry in walk(self.top, self._should_enter):
            path = slashed(entry)
            if path not in self.listed:
                ignored.append(path)
            elif source := _source_of(path, entry):
                self._sources[path] = source
        aliases = self._add_respelled()
        for path, found in list(self._sources.items()):
            if isinstance(found, Version):
                ignored.append(realpath(path))
            elif _size_of(found) > LARGEST_COPY:
                del self._sources[path]
                self.left_out.append(path)
        ignored += (joinpath(above, "node_modules") for above in Path(self.top).parents)
        self._add_ignored(
            {path for path in ignored if self._is_unlisted(path) and _folded(path) not in aliases}
        )

    def _list_files(self, directory: str) -> None:
        paths = [joinpath(directory, name).rstrip("/") for name in Disk(Path(directory)).names()]
        self.listed.update(paths)
        self._directories |= directories_of(paths)
        self.filtered.update(joinpath(directory, name) for name in git.filtered_files(directory))

    def _should_enter(self, directory: os.DirEntry[str]) -> bool:
        """Tell whether a directory holds listed files. A nested repository's are listed here."""
        path = slashed(directory)
        if path in self.listed:  # A submodule, or another repository.
            self.listed.remove(path)
            self.repositories.append(path)
            self._list_files(path)
        return path in self._directories

    def _is_unlisted(self, path: str) -> bool:
        if path in self.listed or path in self._directories:
            return False
        return not Path(self.top).is_relative_to(path)

    def _add_respelled(self) -> set[str]:
        """Add the files whose names differ on disk by case or accents.

        Return their folded paths.
        """
        respelled = []
        for path in self.listed.difference(self._sources):
            directory = os.path.dirname(path)
            if realpath(directory) == directory and (source := _source_of(path)):
                self._sources[path] = source
                respelled.append(path)
        return {_folded(path) for path in (*respelled, *directories_of(respelled))}

    def _add_ignored(self, paths: set[str]) -> None:
        """Add ignored files and directories, the smallest first, for as long as there is room."""
        groups: dict[str, dict[str, Source]] = {}
        for path in paths:
            found = dict(
                itertools.islice(self._sources_below(path), _MOST_IN_AN_IGNORED_DIRECTORY + 1)
            )
            if os.path.isdir(path) and is_environment(path):
                self.environments.append(path)
                self._sources |= self._environment_links(path)
            elif len(found) > _MOST_IN_AN_IGNORED_DIRECTORY or _total_size(found) > LARGEST_COPY:
                self.left_out.append(path)
            else:
                groups[path] = found
        count = size = 0
        for path in sorted(groups, key=lambda path: (_total_size(groups[path]), path)):
            count += len(groups[path])
            size += _total_size(groups[path])
            if count > _MOST_IGNORED_FILES or size > _MOST_IGNORED_BYTES:
                self.left_out.append(path)
            else:
                self._sources |= groups[path]

    def _add_opened(self, opened: Collection[str], sources: dict[str, Source]) -> None:
        """Replace opened stand-ins with copies while there is room.

        In an opened directory, each large file gets a stand-in of its own.
        """
        room = _MOST_OPENED_BYTES
        for path in opened:
            found = dict(itertools.islice(self._sources_below(path), _MOST_OPENED_FILES + 1))
            if len(found) > _MOST_OPENED_FILES:
                continue
            sources.pop(path, None)
            largest = room if path in found else LARGEST_COPY
            for file, source in sorted(found.items(), key=lambda item: _size_of(item[1])):
                if _size_of(source) <= min(largest, room):
                    sources[file] = source
                    room -= _size_of(source)
                elif blank := _stand_in(file):
                    sources[file] = blank

    def _sources_below(self, path: str) -> Iterator[tuple[str, Source]]:
        """Yield the file at a path or the files below it, without caches and repositories."""
        if os.path.basename(path) in NEVER_WALKED:
            return
        if source := _source_of(path):
            yield path, source
        elif os.path.isdir(path) and is_environment(path):
            yield path, path
        elif not is_cache(path):
            children = list(_children(path))
            if not children and (blank := _stand_in(path)) and blank.size is None:
                yield path, Blank(None, blank.modified_ns, is_stand_in=False)
            for child in children:
                yield from self._sources_below(child)

    def _environment_links(self, directory: str) -> dict[str, Source]:
        """Link each entry, so that removing the directory or leaving it by ``..`` does no harm.

        A link in ``node_modules`` to one of the workspace's packages leads into the sandbox.
        """
        sources: dict[str, Source] = {}
        for path in _children(directory):
            name = os.path.basename(path)
            real = realpath(path) if links.is_link(path) else path
            if name.startswith("@") and os.path.isdir(path):
                sources |= self._environment_links(path)
            elif real in self._directories and Path(real).is_relative_to(self.top):
                sources[path] = Version("link", os.fsencode(real))
            elif not _CACHE_NAME.fullmatch(name):
                sources[path] = path
        return sources

    def _neighbours(self) -> list[str]:
        """List what lies beside the work tree, such as a path dependency."""
        siblings = itertools.islice(_children(os.path.dirname(self.top)), _MOST_NEIGHBOURS)
        return [path for path in siblings if path != self.top and not path.endswith("/.git")]

    def _add_named(self, path: str, tree: Tree, sources: dict[str, Source]) -> None:
        """Add a path as it is now. If it is a link, add what that leads to as well."""
        if path not in tree.changes and not os.path.lexists(path):
            return
        if path in tree.changes or realpath(os.path.dirname(path)) == os.path.dirname(path):
            if path in tree.changes:
                sources[path] = tree.changes[path]
            else:
                sources.update(self._sources_below(path))
            source = sources.get(path)
            if not (isinstance(source, Version) and source.kind == "link"):
                return
        real = tree.resolve(path)
        if real != path and not self.whole:
            sources.setdefault(path, Version("link", os.fsencode(real)))
        if real != path and real not in sources:
            self._add_named(real, tree, sources)


def is_cache(directory: str) -> bool:
    """Tell whether a directory is a tool's cache. Some environments have the cache tag too."""
    if _CACHE_NAME.fullmatch(os.path.basename(directory)):
        return True
    return os.path.exists(f"{directory}/CACHEDIR.TAG") and not is_environment(directory)


def _source_of(path: str, entry: os.DirEntry[str] | None = None) -> Stamp | Version | None:
    """Return the source for a file or a link, and ``None`` for anything else."""
    with contextlib.suppress(OSError):
        is_link = links.is_link_entry(entry) if entry else links.is_link(path)
        if is_link:
            return Version("link", os.fsencode(links.target_of(path)))
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            return stamp(status)
    return None


def _children(directory: str) -> Iterator[str]:
    return map(slashed, walk(directory, lambda _: False))


def _stand_in(path: str) -> Blank | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Blank(None if stat.S_ISDIR(status.st_mode) else status.st_size, status.st_mtime_ns)


def _blanks(landmarks: Collection[str], named: Collection[str]) -> dict[str, Source]:
    """Return an empty file or directory for each landmark that nothing else brings about."""
    parents = directories_of([*landmarks, *named])
    return {
        path: Blank(None if os.path.isdir(path) else 0, time.time_ns(), is_stand_in=False)
        for path in landmarks
        if path not in parents
    }


def _size_of(source: Source) -> int:
    return 0 if isinstance(source, Version | Blank | str) else source[0]


def _total_size(sources: Mapping[str, Source]) -> int:
    return sum(map(_size_of, sources.values()))


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _expand_directory(directory: str, sources: dict[str, Source]) -> None:
    """Replace a directory's link or stand-in with one for each child, to make room for files."""
    source = sources.pop(directory)
    if isinstance(source, str):
        sources.update({child: child for child in _children(directory)})
    elif isinstance(source, Blank):
        for child in _children(directory):
            if stand_in := _stand_in(child):
                sources[child] = stand_in


def _hide_changed(sources: dict[str, Source], changes: Mapping[str, Version]) -> None:
    """Drop what the tree has removed, and what the disk has below a name that it has changed."""
    for path, version in changes.items():
        if version.kind == "absent":
            sources.pop(path, None)
    if below := tuple(f"{path}/" for path in changes if os.path.isdir(path)):
        for path in [path for path in sources if path.startswith(below) and path not in changes]:
            del sources[path]
