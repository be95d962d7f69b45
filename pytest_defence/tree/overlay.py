"""A tree in which some files have other contents, held in memory."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Mapping

from pytest_defence.errors import UsageError
from pytest_defence.system.files import Version
from pytest_defence.system.links import is_link, target_of
from pytest_defence.system.paths import joinpath, normpath, relpath
from pytest_defence.text import flatten
from pytest_defence.tree import Kind, Listing, Name, Tree
from pytest_defence.tree.names import directories_of, refuse_nesting

_MOST_LINKS_FOLLOWED = 40


class Overlay(Tree):
    """Whatever ``base`` has at a changed name, even a directory, is hidden."""

    def __init__(self, base: Tree, changes: Mapping[str, Version]) -> None:
        super().__init__(base.root)
        self.base, self.top = base, base.top
        self.index_file = base.index_file
        own = {normpath(joinpath(self.root, name)): new for name, new in changes.items()}
        self.changes = {**base.changes, **own}
        self._directories = directories_of(p for p, v in self.changes.items() if v.kind != "absent")

    @classmethod
    def of_texts(cls, base: Tree, texts: Iterable[tuple[str, bytes]]) -> Overlay:
        """The tree that writing each text under its name would make."""
        changes: dict[str, Version] = {}
        for name, data in texts:
            if (real := base.real_name(name)) in changes:
                raise UsageError(f"{flatten(real)} is named twice, and can have only one content")
            changes[real] = Version("file", data)
        refuse_nesting(changes)
        return cls(base, changes)

    def files(self, name: str = ".") -> Listing:
        listing = self.base.files(name)
        named = normpath(self.root / name)
        for path in [named] if self.kind(name) == "file" else self.changes:
            if (version := self.changes.get(path)) and f"{path}/".startswith(
                f"{named.rstrip('/')}/"
            ):
                file = relpath(path, self.root)
                (listing.files.discard if version.kind == "absent" else listing.files.add)(file)
                (listing.links.add if version.kind == "link" else listing.links.discard)(file)
        return listing

    def everything_in(self, directory: str) -> list[str]:
        named = (relpath(path, self.root) for path in self.changes)
        added = (name for name in named if name.startswith(f"{directory}/"))
        return sorted(filter(self.exists, {*super().everything_in(directory), *added}))

    def resolve(self, name: Name) -> str:
        real, followed = "/", 0
        parts = _steps(joinpath(self.root, name))
        while parts:
            path = normpath(joinpath(real, parts.pop(0)))
            if followed < _MOST_LINKS_FOLLOWED and (target := self._link_at(path)):
                followed += 1
                parts[:0] = _steps(target)
            else:
                real = path
        return real

    def kind(self, name: Name) -> Kind:
        path = self.resolve(name)
        if path in self._directories:
            return "directory"
        if version := self._version_at(path):
            return "file" if version.kind == "file" else "absent"
        return self.base.kind(path)

    def read(self, name: Name, size: int = -1) -> bytes:
        path = self.resolve(name)
        if not (version := self._version_at(path)):
            return self.base.read(path, size)
        if version.kind != "file":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return version.data if size < 0 else version.data[:size]

    def is_executable(self, name: Name) -> bool:
        version = self._version_at(path := self.resolve(name))
        return (
            bool(version.mode & 0o111) if version and version.mode else super().is_executable(path)
        )

    def size(self, name: Name) -> int:
        version = self._version_at(path := self.resolve(name))
        return len(version.data) if version else self.base.size(path)

    def _link_at(self, path: str) -> str | None:
        if version := self._version_at(path):
            return os.fsdecode(version.data) if version.kind == "link" else None
        return target_of(path) if is_link(path) else None

    def _version_at(self, path: str) -> Version | None:
        """What stands at a path that holds no link, or ``None`` if the disk decides."""
        above = path
        while above and above not in self.changes:
            above = above.rpartition("/")[0]
        return self.changes.get(path, Version("absent")) if above else None


def _steps(path: str) -> list[str]:
    """Its parts. For an absolute path the first is the top, to which joining goes back."""
    drive, rest = os.path.splitdrive(path)
    return [f"{drive}/"] * rest.startswith("/") + rest.lstrip("/").split("/")
