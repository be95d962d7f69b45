"""A temporary stand-in for a workspace, in which files can be replaced without touching it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


class Shadow:
    """It repeats each absolute path below ``base``, and is a link wherever nothing differs.

    Links within ``top`` lead to the shadow, so a workspace's members find each other there.
    """

    def __init__(self, base: Path, top: Path) -> None:
        self.base = str(base.resolve())
        self._top = top
        self._opened: set[Path] = set()
        self._own: set[Path] = set()
        self.of(top).parent.mkdir(parents=True, exist_ok=True)
        for directory in top.parents:
            for path in (directory / "node_modules", directory / "package.json"):
                if path.exists():
                    self.of(path).symlink_to(path)
        self._open(top)

    def of(self, path: Path) -> Path:
        return Path(f"{self.base}{path}")

    def write(self, path: Path, data: bytes) -> None:
        self._vacate(path).write_bytes(data)

    def copy(self, paths: Iterable[Path]) -> bool:
        """Make real files of these, for a tool that follows links. Says whether any was new."""
        new = [p for p in paths if p not in self._own and self._top in p.parents and p.is_file()]
        for path in new:
            shutil.copyfile(path, self._vacate(path))
        return bool(new)

    def _vacate(self, path: Path) -> Path:
        """A free place for a file, with no link on the way to it."""
        self._open(path.parent)
        self._own.add(path)
        self.of(path).unlink(missing_ok=True)
        return self.of(path)

    def _open(self, directory: Path) -> None:
        """Turn the link to a directory into a directory of links."""
        if directory in self._opened:
            return
        if not directory.is_relative_to(self._top):
            raise ValueError(f"{directory} is outside {self._top}")
        if directory != self._top:
            self._open(directory.parent)
            if directory in self._opened:
                return
        self._opened.add(directory)
        self.of(directory).unlink(missing_ok=True)
        self.of(directory).mkdir()
        for path in directory.iterdir() if directory.is_dir() else ():
            real = Path(os.path.realpath(path)) if path.is_symlink() else path
            inside = real != path and real.is_relative_to(self._top)
            self.of(path).symlink_to(self.of(real) if inside else real)
            is_scope = directory.name == "node_modules" and path.name.startswith("@")
            if (is_scope or path.name == "node_modules") and path.is_dir():
                self._open(path)
