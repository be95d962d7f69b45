"""An overlay on disk, for tools that open files: a temporary directory of copies and links.

The mirror repeats each absolute path below that directory, and is only as full as a run needs.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.errors import Cancelled, UsageError
from pytest_defence.system import git, links
from pytest_defence.system.files import Version, read_version, walk
from pytest_defence.system.paths import commonpath, nested, relpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.tree import LARGEST_COPY, Needs, Tree
from pytest_defence.tree.disk import Disk, is_environment
from pytest_defence.tree.names import directories_of

_MOST_COPIED_AS_A_PRECAUTION = 2000
_MOST_IGNORED_COPIED = 100
_MOST_NEIGHBOURS = 500
_CACHE = re.compile(r"__pycache__|\.[\w.-]*cache")
_PACKAGES = re.compile(r".*/node_modules(?:/@[^/]+)?", re.S)


@contextlib.contextmanager
def mirror(
    tree: Tree, changes: Mapping[str, Version], needs: Needs, index_file: str | None
) -> Iterator[Tree]:
    """``changes`` is all that differs between ``tree`` and the disk, by absolute path."""
    with contextlib.ExitStack() as stack:
        try:
            base = stack.enter_context(temporary_directory())
            disk = _Mirror(tree, changes, needs, index_file, slashed(base)).build()
        except OSError as error:
            raise UsageError(f"cannot make a temporary mirror of the project: {error}") from None
        yield disk


class _Mirror:
    def __init__(
        self,
        tree: Tree,
        changes: Mapping[str, Version],
        needs: Needs,
        index_file: str | None,
        base: str,
    ) -> None:
        self._tree, self._changes, self._needs = tree, changes, needs
        self._index_file, self._base = index_file, base
        self._home = slashed(self._tree.root)
        self._top = commonpath([self._home, *map(os.path.dirname, self._changes)])
        """The highest directory that differs from the disk."""
        self._placed: set[str] = set()
        self._pointed: dict[str, str] = {}

    def build(self) -> Tree:
        needs, home = self._needs, self._home
        os.makedirs(self._copy_of(home), exist_ok=True)
        checked = [f"{home}/{file}" for file in needs.files]
        for path in (*checked, *(self._changes if needs.neighbours else ())):
            self._bring(path)
        if needs.neighbours:
            self._fill()
            self._surround()
        else:
            for directory in (home, *(f"{home}/{each}" for each in directories_of(needs.files))):
                for name in needs.configs:
                    self._bring(f"{directory}/{name}")
        for link, target in self._pointed.items():
            self._link(link, target)
        disk = Disk(Path(self._copy_of(home)))
        disk.home, disk.top = self._tree.root, self._tree.top
        differing = filter(self._differs, self._changes) if needs.neighbours else ()
        disk.unsaved = [relpath(path, home) for path in differing]
        return disk

    def _bring(self, path: str) -> None:
        """Make a real copy of a file as the tree has it, or of a link and of what it leads to."""
        if path in self._placed:
            return
        self._placed.add(path)
        version, real = self._changes.get(path), self._tree.resolve(path)
        if real != path and Path(real).is_relative_to(self._top):
            self._bring(real)
        if real == path and self._tree.kind(path) != "file":
            self._placed.discard(path)
            return
        os.makedirs(os.path.dirname(self._copy_of(path)), exist_ok=True)
        if real != path:
            self._repoint(path)
        elif version:
            Path(self._copy_of(path)).write_bytes(version.data)
            with contextlib.suppress(OSError):  # A new file has no mode to keep.
                mode = os.stat(path).st_mode if version.mode is None else version.mode
                os.chmod(self._copy_of(path), mode & 0o777 | stat.S_IRUSR)
        else:
            self._copy(path)

    def _fill(self) -> None:
        """Put the rest around what was brought: copied if it must be, and otherwise linked."""
        needs, inside = self._needs, f"{self._home}/"
        files = self._tree.files().files if needs.program or needs.writes else set()
        copying = needs.program or (needs.writes and len(files) <= _MOST_COPIED_AS_A_PRECAUTION)
        copied = (inside + file for file in (files if copying else ()))
        real = directories_of(itertools.chain([inside], self._changes, self._placed, copied))

        def enter(entry: os.DirEntry[str]) -> bool:
            if needs.cancelled():
                raise Cancelled
            path = slashed(entry)
            spare = copying and path.startswith(inside) and not _is_cache(entry)
            if path in self._changes or not (path in real or (spare and _is_worth_entering(path))):
                return False
            os.makedirs(self._copy_of(path), exist_ok=True)
            return True

        for entry in walk(self._top, enter):
            path = slashed(entry)
            if path in self._placed or path in self._changes:
                continue
            if links.is_link_entry(entry):
                self._repoint(path)
            elif entry.is_dir() and _is_cache(entry):
                continue
            else:
                wanted = (copying and path.startswith(inside)) or entry.name in needs.configs
                if not (wanted and _is_small(entry) and self._copy(path)):
                    self._link(path)

    def _surround(self) -> None:
        """Link what tools look for above a project: its neighbours, its repository, and configs."""
        top = Path(self._top)
        widest = min(git.repository_root(top), self._tree.root.parent, self._tree.top)
        sought = {name.partition("/")[0] for name in (*self._needs.configs, "node_modules")}
        for directory in list(top.parents)[:-1]:
            near = walk(directory, lambda _: False) if directory.is_relative_to(widest) else ()
            for name in sought.union(e.name for e in itertools.islice(near, _MOST_NEIGHBOURS)):
                if os.path.lexists(directory / name):
                    self._link(slashed(directory / name), if_cheap=name not in sought)

    def _copy_of(self, path: str) -> str:
        return nested(self._base, path)

    def _copy(self, path: str) -> bool:
        """A copy is newer than its source, so no tool's cache takes it for what it saw before."""
        try:
            shutil.copy(path, self._copy_of(path))
        except (FileNotFoundError, PermissionError):  # The tool will say that it cannot read it.
            return False
        return True

    def _repoint(self, link: str) -> None:
        """It is made last, since where there are no symbolic links its target must be there."""
        real = self._tree.resolve(link)
        self._pointed[link] = self._copy_of(real) if Path(real).is_relative_to(self._top) else real

    def _link(self, path: str, target: str | None = None, *, if_cheap: bool = False) -> None:
        with contextlib.suppress(FileExistsError):
            # Through a link, `git add` would reach the user's.
            if self._needs.writes and path.endswith("/.git"):
                git.make_private(Path(path), Path(self._copy_of(path)), self._index_file)
            else:
                links.link(target or path, self._copy_of(path), if_cheap=if_cheap)

    def _differs(self, path: str) -> bool:
        try:
            return not read_version(Path(path)).reads_as(self._changes[path])
        except OSError:
            return True


def _is_small(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file() and entry.stat().st_size <= LARGEST_COPY
    except OSError:
        return False


def _is_worth_entering(directory: str) -> bool:
    """Whether to mirror an ignored directory entry by entry, rather than link it.

    A workspace's packages are links in ``node_modules``, which must lead to the mirror. And a
    small directory is cheap to protect from a tool that writes there.
    """
    if "node_modules" in directory.split("/"):
        return bool(_PACKAGES.fullmatch(directory))
    if directory.endswith("/.git") or is_environment(directory):
        return False
    return not any(itertools.islice(walk(directory), _MOST_IGNORED_COPIED, None))


def _is_cache(directory: os.DirEntry[str]) -> bool:
    """Tools write to these, so the mirror leaves them out. Some environments bear the tag too."""
    if _CACHE.fullmatch(directory.name):
        return True
    return os.path.exists(f"{directory.path}/CACHEDIR.TAG") and not is_environment(
        slashed(directory)
    )
