"""A tree in which some files have other contents, held in memory."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Mapping

from pytest_defence.errors import UsageError
from pytest_defence.system.files import Version, is_there
from pytest_defence.system.links import is_link, target_of
from pytest_defence.system.paths import joinpath, normpath, relpath
from pytest_defence.text import flatten
from pytest_defence.tree import Kind, Listing, Name, Tree
from pytest_defence.tree.names import directories_of, refuse_nesting

_MOST_LINKS_FOLLOWED = 40


class Overlay(Tree):
    """A tree with changes over ``base``. A change hides whatever was there, even a directory."""

    def __init__(self, base: Tree, changes: Mapping[str, Version]) -> None:
        super().__init__(base.root)
        self.base, self.top = base, base.top
        self.index_file = base.index_file
        by_path = {normpath(joinpath(self.root, name)): new for name, new in changes.items()}
        self.changes = {**base.changes, **by_path}
        self._directories = directories_of(
            path for path, version in self.changes.items() if version.kind != "absent"
        )
        self._last_parts = {path.rpartition("/")[2] for path in (*self.changes, *self._directories)}
        self._has_links = any(version.kind == "link" for version in self.changes.values())

    @classmethod
    def of_texts(cls, base: Tree, texts: Iterable[tuple[str, bytes]]) -> Overlay:
        """Return the tree that writing each text under its name would make."""
        changes: dict[str, Version] = {}
        for name, data in texts:
            real = base.real_name(name)
            if real in changes:
                raise UsageError(f"{flatten(real)} is named twice, and can have only one content")
            changes[real] = Version("file", data)
        refuse_nesting(changes)
        return cls(base, changes)

    def files(self, name: str = ".") -> Listing:
        listing = self.base.files(name)
        named = normpath(self.root / name)
        prefix = f"{named.rstrip('/')}/"
        paths = [named] if self.kind(name) == "file" else self.changes
        for path in paths:
            version = self.changes.get(path)
            if not (version and f"{path}/".startswith(prefix)):
                continue
            file = relpath(path, self.root)
            if version.kind == "absent":
                listing.files.discard(file)
            else:
                listing.files.add(file)
            if version.kind == "link":
                listing.links.add(file)
            else:
                listing.links.discard(file)
        return listing

    def examine(self, files: Iterable[str]) -> None:
        self.base.examine(joinpath(self.root, file) for file in files)
        for path, version in self.base.changes.items():
            self.changes.setdefault(path, version)

    def everything_in(self, directory: str) -> list[str]:
        named = (relpath(path, self.root) for path in self.changes)
        added = (name for name in named if name.startswith(f"{directory}/"))
        return sorted(filter(self.exists, {*super().everything_in(directory), *added}))

    def resolve(self, name: Name) -> str:
        real, followed = "/", 0
        parts = _split_path(joinpath(self.root, name))
        while parts:
            path = normpath(joinpath(real, parts.pop(0)))
            if followed < _MOST_LINKS_FOLLOWED and (target := self._link_at(path)):
                followed += 1
                parts[:0] = _split_path(target)
            else:
                real = path
        return real

    def kind(self, name: Name) -> Kind:
        if self._is_plainly_absent(joinpath(self.root, name)):
            return "absent"
        path = self.resolve(name)
        if path in self._directories:
            return "directory"
        if version := self._version_at(path):
            return "file" if version.kind == "file" else "absent"
        return self.base.kind(path)

    def read(self, name: Name, size: int = -1) -> bytes:
        path = self.resolve(name)
        version = self._version_at(path)
        if not version:
            return self.base.read(path, size)
        if version.kind != "file":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return version.data if size < 0 else version.data[:size]

    def is_executable(self, name: Name) -> bool:
        path = self.resolve(name)
        version = self._version_at(path)
        if version and version.mode:
            return bool(version.mode & 0o111)
        return super().is_executable(path)

    def size(self, name: Name) -> int:
        path = self.resolve(name)
        version = self._version_at(path)
        return len(version.data) if version else self.base.size(path)

    def _is_plainly_absent(self, path: str) -> bool:
        """Tell, without following links, that neither the disk nor a change has such a file."""
        last = path.rpartition("/")[2]
        if self._has_links or last in self._last_parts or last in ("", ".", "..") or ".." in path:
            return False
        return "\0" not in path and not is_there(path)

    def _link_at(self, path: str) -> str | None:
        if version := self._version_at(path):
            return os.fsdecode(version.data) if version.kind == "link" else None
        return target_of(path) if is_link(path) else None

    def _version_at(self, path: str) -> Version | None:
        """Return the version at a path that holds no link, or ``None`` if the disk decides."""
        above = path
        while above and above not in self.changes:
            above = above.rpartition("/")[0]
        return self.changes.get(path, Version("absent")) if above else None


def _split_path(path: str) -> list[str]:
    """Split a path. An absolute one starts with its root, so joining it starts over there."""
    drive, rest = os.path.splitdrive(path)
    parts = rest.lstrip("/").split("/")
    return [f"{drive}/", *parts] if rest.startswith("/") else parts
