"""A temporary mirror of a project, in which some files have other contents.

The mirror repeats the project's absolute path below a temporary directory. It starts with the
buffers alone, and is filled around them only as far as its user asks.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.text import flatten

_LARGEST_COPY = 16 * 2**20
_MOST_IGNORED_COPIED = 100
_MOST_NEIGHBOURS = 500
_CACHE = re.compile(r"__pycache__|\.[\w.-]*cache")
_PACKAGES = re.compile(r"(?:.*/)?node_modules(?:/@[^/]+)?", re.S)


class OutsideProject(UsageError):
    """A path leads out of the project, by its spelling or through a link."""


def project_name(root: Path, path: str) -> str:
    """The project-relative name of a file that could be written at ``path``, which may be new."""
    shown = flatten(path[:300])
    try:
        directory, last = os.path.split(os.path.join(root, path))
        named, real = Path(os.path.realpath(directory), last), Path(os.path.realpath(root / path))
        if not (named.is_relative_to(root) and real.is_relative_to(root)):
            raise OutsideProject(f"{shown} is outside the project at {root}")
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISREG(os.stat(real).st_mode):
                raise UsageError(f"{shown} is not a regular file")
        if last in ("", ".", ".."):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"{shown} cannot name a file: {cause}") from None
    return named.relative_to(root).as_posix()


def target_of(root: Path, name: str) -> str:
    """The file that a write to ``name`` would change: another one, if that is a link."""
    return os.path.relpath(os.path.realpath(root / name), root)


@contextlib.contextmanager
def overlay(home: Path, buffers: Mapping[str, bytes]) -> Iterator[Overlay]:
    """A mirror that holds only ``buffers``, keyed by ``project_name``. Leaving removes it."""
    with tempfile.TemporaryDirectory(prefix="defence-") as base:
        files = {target_of(home, name): data for name, data in buffers.items()} | dict(buffers)
        mirror = Overlay(home, os.path.realpath(base), frozenset(files))
        mirror.root.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            mirror.write(name, data)
        yield mirror


@dataclass(frozen=True)
class Overlay:
    home: Path
    base: str
    """Put before an absolute path, it gives that path's place in the mirror."""
    replaced: frozenset[str]

    @property
    def root(self) -> Path:
        return Path(f"{self.base}{self.home}")

    def write(self, name: str, data: bytes) -> None:
        path = self.root / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            with contextlib.suppress(FileNotFoundError):
                path.chmod(os.stat(self.home / name).st_mode & 0o777 | stat.S_IRUSR)
        except OSError as error:
            raise UsageError(f"{flatten(name)} cannot be staged: {error.strerror}") from None

    def fill(
        self,
        configs: Collection[str],
        files: Iterable[str] | None = None,
        check_in: Callable[[], object] = lambda: None,
    ) -> None:
        """Put the rest of the project around the buffers. Call it once.

        With ``files``, their directories are copied, so a tool can resolve links and write
        there. Without, only the files named in ``configs`` are copied. All else is linked.
        ``check_in`` is called for each directory, and may raise to stop the work.
        """
        directories = _directories(itertools.chain(self.replaced, files or ()))
        pending = [""]
        while pending:
            check_in()
            prefix = pending.pop()
            os.makedirs(f"{self.root}/{prefix}", exist_ok=True)
            for entry in _entries(f"{self.home}/{prefix}"):
                name = prefix + entry.name
                if name in self.replaced:
                    continue
                if entry.is_symlink():
                    self._repoint(entry.path)
                elif not entry.is_dir():
                    self._place(entry, copy=files is not None or entry.name in configs)
                elif name in directories:
                    pending.append(f"{name}/")
                elif _is_cache(entry):
                    continue
                elif files is not None and _is_worth_entering(name, entry.path):
                    pending.append(f"{name}/")
                else:
                    self._link(entry.path)
        self._surround(configs)

    def _place(self, entry: os.DirEntry[str], *, copy: bool) -> None:
        """A copy is newer than its source, so no tool's cache takes it for what it saw before."""
        try:
            if copy and entry.is_file() and entry.stat().st_size <= _LARGEST_COPY:
                shutil.copy(entry.path, self.base + entry.path)
                return
        except (FileNotFoundError, PermissionError):  # The tool will meet the same error.
            pass
        self._link(entry.path)

    def _repoint(self, link: str) -> None:
        target = os.path.realpath(link)
        self._link(link, self.base + target if Path(target).is_relative_to(self.home) else target)

    def _link(self, path: str, target: str | None = None) -> None:
        with contextlib.suppress(FileExistsError):
            os.symlink(target or path, self.base + path)

    def _surround(self, configs: Collection[str]) -> None:
        """Link what tools look for above a project: its neighbours, its repository, and configs."""
        lineage = [self.home, *self.home.parents][:-1]
        top = next((i for i, each in enumerate(lineage) if os.path.exists(each / ".git")), 0)
        for height, directory in enumerate(lineage[1:], 1):
            near = _entries(directory, _MOST_NEIGHBOURS) if height <= max(top, 1) else []
            sought = {name.partition("/")[0] for name in (*configs, "node_modules")}
            for name in sought.union(entry.name for entry in near):
                if os.path.lexists(directory / name):
                    self._link(str(directory / name))


def _directories(files: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for file in files:
        while (file := file.rpartition("/")[0]) and file not in found:
            found.add(file)
    return found


def _entries(directory: str | Path, most: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(itertools.islice(entries, most))
    except OSError:
        return []


def _is_worth_entering(name: str, path: str) -> bool:
    """Whether to mirror an ignored directory entry by entry, rather than link it.

    A workspace's packages are links in ``node_modules``, which must lead to the mirror. And a
    small directory is cheap to protect from a tool that writes there.
    """
    if "node_modules" in name.split("/"):
        return bool(_PACKAGES.fullmatch(name))
    if os.path.exists(f"{path}/pyvenv.cfg"):
        return False
    sizes = (len(directories) + len(files) for _, directories, files in os.walk(path))
    return all(total <= _MOST_IGNORED_COPIED for total in itertools.accumulate(sizes))


def _is_cache(directory: os.DirEntry[str]) -> bool:
    """Tools write to these, so the mirror leaves them out. Some environments bear the tag too."""
    if _CACHE.fullmatch(directory.name):
        return True
    tagged = os.path.exists(f"{directory.path}/CACHEDIR.TAG")
    return tagged and not os.path.exists(f"{directory.path}/pyvenv.cfg")
