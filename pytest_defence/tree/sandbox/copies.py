"""A directory of copies that is brought up to date, and that can tell what was written in it.

It repeats each absolute path below ``base``. Every entry's stamp is remembered, in a manifest that
outlives the run. Nothing is trusted whose stamp has changed, so a killed run does no harm.
"""

from __future__ import annotations

import marshal
import os
import stat
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_defence.errors import Cancelled
from pytest_defence.redaction import holds_secret
from pytest_defence.system import links
from pytest_defence.system.files import (
    ABSENT,
    Stamp,
    Version,
    create,
    is_settled,
    read_version,
    remove_tree,
    stamp,
    write_all,
)
from pytest_defence.system.paths import joinpath, nested, normpath, realpath, slashed
from pytest_defence.tree.disk import is_environment
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox.contents import Blank, Source

_SECOND_NS = 10**9


class Written(NamedTuple):
    """The paths at which the directory is no longer as it was made."""

    changed: list[str]
    """Changed, replaced or removed."""
    created: list[str]
    """Files and whole directories."""


class Copies:
    def __init__(
        self, place: Path, repositories: Sequence[str], cancelled: Callable[[], bool]
    ) -> None:
        """Keep copies in ``place``. The first of ``repositories`` holds the others."""
        self.base = slashed(place / place.name)
        """The directory of copies. Its name is unique, so it can be cut out of a tool's output."""
        self._manifest = place / "manifest"
        self._top = repositories[0]
        self._cancelled = cancelled
        self._git_directories = {joinpath(top, ".git") for top in repositories}
        self.sources: dict[str, Source | None] = {}
        """What each entry was made from. ``None`` means that its content must be compared."""
        self._stamps: dict[str, Stamp] = {}
        self._directories: dict[str, Stamp | None] = {}
        self._unsettled: set[str] = set()
        """The copies of files that were so new that a second write might not show."""
        self._secret: set[str] = set()
        self._is_saved = True

    def open(self) -> None:
        """Take over what an earlier run left, as far as that is intact."""
        try:
            manifest = self._manifest.read_bytes()
            self.sources, self._stamps, self._directories = marshal.loads(manifest)
        except (OSError, ValueError, EOFError, TypeError):
            remove_tree(self.base)
        self.discard(self.find_written())

    def close(self, is_kept: Callable[[str, Source], bool]) -> None:
        """Remove the copies that may not stay, and save the manifest."""
        sources = self.sources
        self._remove(self._secret)
        self._remove(
            [path for path, source in sources.items() if source and not is_kept(path, source)]
        )
        self._stamp_directories()
        if not self._is_saved:
            saved = {
                path: None if isinstance(source, Version) else source
                for path, source in sources.items()
            }
            saved |= dict.fromkeys(self._unsettled.intersection(sources))
            self._manifest.write_bytes(marshal.dumps((saved, self._stamps, self._directories)))

    def path_of(self, path: str) -> str:
        return nested(self.base, path)

    def update(self, wanted: Mapping[str, Source], directories: Collection[str]) -> None:
        """Make the directory hold just ``wanted``, and these directories even if they are empty."""
        self._remove(self.sources.keys() - wanted.keys())
        stale = [path for path, source in wanted.items() if self.sources.get(path) != source]
        # Where there are no symbolic links, a link's target must be there to be copied.
        for path in sorted(stale, key=lambda path: _is_link(wanted[path])):
            if self._cancelled():
                raise Cancelled
            self._place(path, wanted[path])
        for directory in directories:
            self._make_directory(directory)
        self._stamp_directories()

    def find_written(self) -> Written:
        """Find what differs, listing only the directories whose stamps have changed."""
        created: list[str] = []
        displaced: tuple[str, ...] = ()
        for directory in sorted(self._directories):
            if directory.startswith(displaced):
                continue
            status = self._status(directory)
            if not (status and stat.S_ISDIR(status.st_mode)):
                # It may be a link now, and nothing may be read or removed through that.
                displaced += (joinpath(directory, ""),)
                created.append(directory)
            elif stamp(status) != self._directories[directory]:
                created += self._unknown_entries(directory)
        changed = []
        for path, known in self._stamps.items():
            status = None if path.startswith(displaced) else self._status(path)
            if status is None or stamp(status) != known:
                changed.append(path)
        return Written(changed, created)

    @cached_property
    def notices_reads(self) -> bool:
        """Whether the file system keeps access times, which show that a stand-in was opened."""
        place = self._manifest.parent
        os.utime(place, ns=(0, os.stat(place).st_mtime_ns))
        os.listdir(place)
        return os.stat(place).st_atime_ns != 0

    def find_opened(self) -> list[str]:
        """List the stand-ins that were read, and the files among them that were written."""
        opened = []
        for path, source in self.sources.items():
            if isinstance(source, Blank) and source.is_stand_in:
                status = self._status(path)
                was_read = status is not None and status.st_atime_ns != 0
                is_same = status is not None and stamp(status) == self._stamps[path]
                is_file = source.size is not None
                if was_read or (is_file and not is_same):
                    opened.append(path)
        return opened

    def discard(self, written: Written) -> None:
        """Remove what was written. The next ``update`` makes the copies anew."""
        for path in written.created:
            self._remove_tree(path)
        self._remove(written.changed)

    def kind_at(self, path: str) -> int:
        """Return the type bits of what is at a path, or 0 if a link or nothing leads there."""
        directory = os.path.dirname(self.path_of(path))
        status = self._status(path) if realpath(directory) == directory else None
        return stat.S_IFMT(status.st_mode) if status else 0

    def version_at(self, path: str) -> Version:
        """Read the file or link at a path. Anything else counts as absent."""
        kind, copy = self.kind_at(path), self.path_of(path)
        if kind == stat.S_IFREG and not os.access(copy, os.R_OK):
            os.chmod(copy, 0o600)
        return read_version(Path(copy)) if kind in (stat.S_IFREG, stat.S_IFLNK) else ABSENT

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self.path_of(path))
        except OSError:
            return None

    def _unknown_entries(self, directory: str) -> list[str]:
        """List a directory's entries that we did not make, except tagged caches and ``.git``."""
        copy = self.path_of(directory)
        os.chmod(copy, 0o755)
        self._mark_changed(directory)
        paths = (joinpath(directory, name) for name in os.listdir(copy))
        return [
            path
            for path in paths
            if path not in self._stamps
            and path not in self._directories
            and not self._may_stay(path)
        ]

    def _may_stay(self, path: str) -> bool:
        if path in self._git_directories:
            return True
        status = self._status(path)
        if status and stat.S_ISDIR(status.st_mode):
            # A cache with no tag is removed, since it may hold a stamp file that make relies on.
            copy = self.path_of(path)
            return os.path.exists(f"{copy}/CACHEDIR.TAG") and not is_environment(copy)
        # A file system may list one of our own files with other accents.
        return bool(status and not path.isascii() and stamp(status) in self._stamps.values())

    def _place(self, path: str, source: Source) -> None:
        self._is_saved = False
        if isinstance(source, Blank):
            self._make_room(path)
            _write_blank(self.path_of(path), source)
        else:
            try:
                version = self._read(path, source)
            except (FileNotFoundError, PermissionError):  # The tool will report it as missing.
                self._remove([path])
                return
            self._write(path, version, source)
        if status := self._status(path):
            self.sources[path], self._stamps[path] = source, stamp(status)

    def _make_room(self, path: str) -> None:
        if path in self._stamps or path in self._directories:
            self._remove_tree(path)
        self._make_directory(os.path.dirname(path))
        self._mark_changed(os.path.dirname(path))

    def _read(self, path: str, source: Stamp | Version | str) -> Version:
        if isinstance(source, str):
            return Version("link", os.fsencode(source))
        if not isinstance(source, Version):
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if not (is_settled(status) and stamp(status) == source):
                    self._unsettled.add(path)
                return Version("file", file.read(), status.st_mode)
        if source.kind == "link":
            return Version("link", os.fsencode(self._target(path, os.fsdecode(source.data))))
        if source.mode is None and os.path.isfile(path):
            return source._replace(mode=os.stat(path).st_mode)
        return source

    def _target(self, link: str, target: str) -> str:
        """Return the target for a link's copy.

        The link's own text is kept, unless that would lead out of the sandbox or through other
        links.
        """
        place = normpath(joinpath(os.path.dirname(link), target))
        if not Path(place).is_relative_to(self._top):
            place = realpath(place)
        inside = self.path_of(place)
        reached = normpath(joinpath(self.path_of(os.path.dirname(link)), target))
        return target if reached == inside else inside

    def _write(self, path: str, version: Version, source: Stamp | Version | str) -> None:
        copy, old = self.path_of(path), self._stamps.get(path)
        original = None if isinstance(source, Version | str) else source
        if holds_secret(version.data, path):
            self._secret.add(path)
        # A copy that can stay as it is keeps tools' own caches warm.
        if old and old[0] == len(version.data) and read_version(Path(copy)).is_like(version):
            if original:
                _set_time(copy, original[1] - 1)
            return
        self._make_room(path)
        if version.kind == "link":
            links.link(os.fsdecode(version.data), copy, if_cheap=isinstance(source, str))
            return
        try:
            file = create(copy, _mode_of(version))
        except FileExistsError:  # A tool's cache has this name.
            remove_tree(copy)
            file = create(copy, _mode_of(version))
        with file:
            write_all(file.fileno(), version.data)
            written = stamp(os.fstat(file.fileno()))
        _set_time(copy, _time_for(written, original, old))

    def _make_directory(self, directory: str) -> None:
        """Make a directory and its parents, so that no link lies on the way to it."""
        if directory in self._directories:
            return
        parent, copy = os.path.dirname(directory), self.path_of(directory)
        if parent != directory:
            self._make_directory(parent)
            self._mark_changed(parent)
        if os.path.lexists(copy):
            self._remove_tree(directory)
        os.makedirs(copy)
        self._mark_changed(directory)

    def _mark_changed(self, directory: str) -> None:
        self._directories[directory] = None
        self._is_saved = False

    def _stamp_directories(self) -> None:
        """Record the stamp of each changed directory, backdated so that any later change shows."""
        for directory in [path for path, known in self._directories.items() if known is None]:
            copy = self.path_of(directory)
            _set_time(copy, os.stat(copy).st_mtime_ns - 1)
            self._directories[directory] = stamp(os.lstat(copy))

    def _remove(self, paths: Collection[str]) -> None:
        """Remove entries, and the directories that this leaves empty."""
        for path in paths:
            if path in self._stamps:
                self._remove_tree(path)
        for directory in sorted(directories_of(paths), reverse=True):
            if directory in self._directories and not os.listdir(self.path_of(directory)):
                del self._directories[directory]
                self._remove_tree(directory)

    def _remove_tree(self, path: str) -> None:
        remove_tree(self.path_of(path))
        gone = [path]
        if path in self._directories:
            below = joinpath(path, "")
            gone += (
                entry for entry in (*self._directories, *self._stamps) if entry.startswith(below)
            )
        for name in gone:
            self.sources.pop(name, None)
            self._stamps.pop(name, None)
            self._directories.pop(name, None)
        self._is_saved = False
        if os.path.dirname(path) in self._directories:
            self._mark_changed(os.path.dirname(path))


def _is_link(source: Source) -> bool:
    return isinstance(source, Version) and source.kind == "link"


def _mode_of(version: Version) -> int:
    """Return the mode for a copy, which is always writable and keeps only the executable bit."""
    return 0o777 if version.is_executable else 0o666


def _time_for(written: Stamp, original: Stamp | None, old: Stamp | None) -> int:
    """Return the modification time for a new copy. It follows the original's, which make compares.

    It is a moment older, so that a tool's write in the same tick of the clock shows. Tools' caches
    go by the size and the whole second, so one of those must differ from the ``old`` copy's.
    """
    modified = (original or written)[1] - 1
    if not old or old[0] != written[0]:
        return modified
    if original and modified // _SECOND_NS != old[1] // _SECOND_NS:
        return modified
    return max(modified, old[1] + _SECOND_NS)


def _set_time(path: str, modified_ns: int) -> None:
    os.utime(path, ns=(modified_ns, modified_ns))


def _write_blank(path: str, blank: Blank) -> None:
    remove_tree(path)
    if blank.size is None:
        os.mkdir(path)
    else:
        with create(path, 0o666) as file:
            file.truncate(blank.size)
    os.utime(path, ns=(0, blank.modified_ns))
