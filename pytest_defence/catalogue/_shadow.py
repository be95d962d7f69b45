"""A temporary stand-in for a workspace, in which files can be replaced without touching it."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from pytest_defence.system.links import is_link, link, unlink
from pytest_defence.system.paths import nested, realpath, slashed, unnested


class Shadow:
    """It repeats each absolute path below ``base``, and is a link wherever nothing differs.

    Links within ``top`` lead to the shadow, so a workspace's members find each other there.
    """

    def __init__(self, base: Path, top: Path) -> None:
        self.base = slashed(base.resolve())
        self._top = top
        self._opened: set[Path] = set()
        self._own: set[Path] = set()
        self.of(top).parent.mkdir(parents=True, exist_ok=True)
        for directory in top.parents:
            for path in (directory / "node_modules", directory / "package.json"):
                if path.exists():
                    link(path, self.of(path))
        self._open(top)

    def of(self, path: Path) -> Path:
        return Path(nested(self.base, path))

    def at_home(self, text: str) -> str:
        """``text``, with each path in the shadow spelled as the real one."""
        return unnested(text, self.of(self._top), self._top)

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
        self._clear(path)
        return self.of(path)

    def _clear(self, path: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            unlink(self.of(path))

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
        self._clear(directory)
        self.of(directory).mkdir()
        for path in directory.iterdir() if directory.is_dir() else ():
            real = Path(realpath(path)) if is_link(path) else path
            inside = real != path and real.is_relative_to(self._top)
            link(self.of(real) if inside else real, self.of(path))
            is_scope = directory.name == "node_modules" and path.name.startswith("@")
            if (is_scope or path.name == "node_modules") and path.is_dir():
                self._open(path)
