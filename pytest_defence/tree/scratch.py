"""Copies of a tree's files, for a run that rewrites them or that is shown other contents."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pytest_defence.errors import ToolFault
from pytest_defence.model import Patch
from pytest_defence.system import links
from pytest_defence.system.files import Stamp, create, is_there, stamp_at, write_all
from pytest_defence.system.paths import realpath
from pytest_defence.tree import Needs, Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.overlay import Overlay


class Scratch(contextlib.ExitStack):
    """A private mirror, made on first use and removed on closing. Any thread may use it."""

    def __init__(self, tree: Tree, needs: Needs, *, plants: bool = True) -> None:
        """Unless it ``plants``, it may borrow a mirror that the tree has already."""
        super().__init__()
        # Through a link, a tool that writes beside its own files would reach the user's.
        self._needs = needs._replace(neighbours=True, program=needs.program or needs.writes)
        self._tree = tree
        self._source = tree if isinstance(tree, Overlay) and not plants else Overlay(tree, {})
        self._mirror: Tree | None = None
        self._idle: list[Watched] = []
        self._planted: set[str] = set()
        self._lock = threading.Lock()

    def holding(self, files: Collection[str]) -> Tree:
        """The mirror, in which each of these files is now a copy, and no link."""
        with self._lock:
            mirror = self._restored(but=())
            _detach(mirror.root, files)
            for file in files:  # A mirror leaves out directories such as `__pycache__`.
                if not os.path.lexists(f"{mirror.root}/{file}"):
                    self._put_back(mirror, file)
            return mirror

    @contextlib.contextmanager
    def lent(self, files: Collection[str], *, watched: bool) -> Iterator[Tree]:
        """As ``holding``. A ``watched`` mirror is nobody else's for as long as the block lasts."""
        if not watched:
            yield self.holding(files)
            return
        with self._lock:
            mirror = self._idle.pop() if self._idle else Watched(self._another(), self._tree)
        _detach(mirror.root, files)
        yield mirror
        self._idle.append(mirror)

    def planted(self, contents: Mapping[str, bytes], keep: Collection[str] = ()) -> Tree:
        """The mirror, with these contents until the next call, or longer if that keeps them."""
        with self._lock:
            mirror = self._restored(but={*contents, *keep})
            self._planted.update(contents)
            _make_room(mirror.root, contents)
            for file, data in contents.items():
                put(f"{mirror.root}/{file}", data, self._tree.is_executable(file))
            return mirror

    def _restored(self, but: Collection[str]) -> Tree:
        self._mirror = mirror = self._mirror or self._another()
        for file in self._planted.difference(but):
            self._planted.remove(file)
            self._put_back(mirror, file)
        return mirror

    def _put_back(self, mirror: Tree, file: str) -> None:
        if self._tree.kind(file) == "file":
            put(f"{mirror.root}/{file}", self._tree.read(file), self._tree.is_executable(file))
        else:
            (mirror.root / file).unlink(missing_ok=True)

    def _another(self) -> Tree:
        return self.enter_context(self._source.on_disk(self._needs))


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
                _detach(self.root, [name])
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


def _detach(root: Path, files: Collection[str]) -> None:
    """See that a write to these files stays in the mirror, whatever links lead to them."""
    sources = _make_room(root, files)
    for file in files:
        path = f"{root}/{file}"
        if file in sources or links.is_link(path):
            source = Path(sources.get(file, path))
            if source.is_file():
                put(path, source.read_bytes(), os.access(source, os.X_OK))
            elif file not in sources:
                os.unlink(path)
        elif os.path.exists(path) and not os.access(path, os.W_OK):
            os.chmod(path, os.stat(path).st_mode | 0o200)


def _make_room(root: Path, files: Collection[str]) -> dict[str, str]:
    """Turn each directory above these files from a link into a directory of links.

    The files themselves get no new link. This returns where each would have led.
    """
    if outside := [file for file in files if ".." in file.split("/")]:
        raise PermissionError(f"{outside[0]} is outside the project")
    directories = directories_of(files)
    wanted, sources = directories.union(files), {}
    for directory in sorted(directories):
        place = f"{root}/{directory}"
        if directory not in sources and links.is_link(place):
            sources[directory] = realpath(place)
            os.unlink(place)
        elif directory not in sources and os.path.exists(place):
            continue
        os.mkdir(place)
        source = sources.pop(directory, "")
        for entry in os.listdir(source) if source else ():
            if f"{directory}/{entry}" in wanted:
                sources[f"{directory}/{entry}"] = f"{source}/{entry}"
            else:
                links.link(f"{source}/{entry}", f"{place}/{entry}")
    return sources


def put(path: str, data: bytes, executable: bool) -> None:
    """A new file, in place of a link or of another file."""
    if is_there(path):
        links.unlink(path)
    with create(path, 0o777 if executable else 0o666) as file:
        write_all(file.fileno(), data)
