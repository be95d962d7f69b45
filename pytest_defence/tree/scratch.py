"""Copies of a tree's files, for a run that rewrites them or that is shown other contents."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from pytest_defence.errors import ToolFault
from pytest_defence.model import Patch
from pytest_defence.system.files import Stamp, stamp_at
from pytest_defence.tree import Needs, Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay


class Scratch(contextlib.ExitStack):
    """A private mirror, made on first use and removed on closing. Any thread may use it."""

    def __init__(self, tree: Tree, needs: Needs) -> None:
        super().__init__()
        # Through a link, a tool that writes beside its own files would reach the user's.
        self._needs = needs._replace(neighbours=True, program=needs.program or needs.writes)
        self._tree = tree
        self._mirror: Tree | None = None
        self._idle: list[Watched] = []
        self._lock = threading.Lock()

    def holding(self, files: Iterable[str]) -> Tree:
        """The mirror, in which each of these files is now a copy, and no link."""
        with self._lock:
            if self._mirror is None:
                self._mirror = self._another()
            for file in files:
                _detach(self._mirror.root, file)
            return self._mirror

    @contextlib.contextmanager
    def lent(self, files: Collection[str], *, watched: bool) -> Iterator[Tree]:
        """As ``holding``. A ``watched`` mirror is nobody else's for as long as the block lasts."""
        if not watched:
            yield self.holding(files)
            return
        with self._lock:
            mirror = self._idle.pop() if self._idle else Watched(self._another(), self._tree)
        for file in files:
            _detach(mirror.root, file)
        yield mirror
        self._idle.append(mirror)

    @contextlib.contextmanager
    def planted(self, contents: Mapping[str, bytes]) -> Iterator[Tree]:
        """The mirror, with these contents for as long as the block lasts."""
        mirror = self.holding(contents)
        paths = {mirror.root / file: data for file, data in contents.items()}
        before = {path: path.read_bytes() if path.exists() else None for path in paths}
        try:
            for path, data in paths.items():
                path.write_bytes(data)
            yield mirror
        finally:
            for path, old in before.items():
                path.unlink(missing_ok=True) if old is None else path.write_bytes(old)

    def _another(self) -> Tree:
        return self.enter_context(Overlay(self._tree, {}).on_disk(self._needs))


class Watched(Disk):
    """A mirror that can tell which of the project's files have been rewritten in it."""

    def __init__(self, mirror: Tree, source: Tree) -> None:
        super().__init__(mirror.root)
        self.home, self.top, self.unsaved = mirror.home, mirror.top, mirror.unsaved
        self._source = source
        self._seen: dict[str, tuple[Stamp | None, bytes]] = {}
        for name in source.files().files:
            with contextlib.suppress(OSError):
                if self.kind(name) == "file" and self.real_name(name) == name:
                    self._note(name)

    def take_back(self) -> dict[str, Patch]:
        """Undo every change, and return it as a patch. A removal is a ``ToolFault``."""
        patches, removed = {}, []
        for name, (stamp, digest) in self._seen.items():
            if stamp_at(f"{self.root}/{name}") == stamp:
                continue
            path = self.root / name
            if not path.is_file():
                removed.append(name)
            elif not (patch := Patch(digest, path.read_bytes())).fits(patch.data):
                patches[name] = patch
            if name in patches or name in removed:
                _detach(self.root, name)
                path.write_bytes(self._source.read(name))
            self._note(name)
        if removed:
            raise ToolFault(f"it removed {min(removed)}")
        return dict(sorted(patches.items()))

    def _note(self, name: str) -> None:
        """The copy is made a moment older, so that a write in the same instant still shows."""
        status = os.stat(path := f"{self.root}/{name}")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - 1))
        self._seen[name] = stamp_at(path), hashlib.sha256(self.read(name)).digest()


def _detach(root: Path, file: str) -> None:
    """See that a write to this file stays in the mirror, whatever links lead to it."""
    if ".." in file.split("/"):
        raise PermissionError(f"{file} is outside the project")
    place = str(root)
    for name in file.split("/")[:-1]:
        if os.path.islink(place := f"{place}/{name}"):
            entries = list(os.scandir(os.path.realpath(place)))
            os.unlink(place)
            os.mkdir(place)
            for entry in entries:
                os.symlink(entry.path, f"{place}/{entry.name}")
        elif not os.path.exists(place):
            os.mkdir(place)
    if (path := root / file).is_symlink():
        found = (path.read_bytes(), path.stat().st_mode) if path.is_file() else None
        path.unlink()
        if found:
            path.write_bytes(found[0])
            path.chmod(found[1] | 0o200)
    elif path.exists() and not os.access(path, os.W_OK):
        path.chmod(path.stat().st_mode | 0o200)
