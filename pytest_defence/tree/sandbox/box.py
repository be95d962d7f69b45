"""One sandbox, held by one run: it shows a tree, and reports what a tool did to it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_defence.errors import ToolFault
from pytest_defence.system import git, links
from pytest_defence.system.files import (
    ABSENT,
    Revision,
    Version,
    read_version,
    stamp_at,
    walk,
)
from pytest_defence.system.paths import joinpath, relpath, slashed, unnested
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import NEVER_WALKED, Disk, is_environment
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox import Needs, storage
from pytest_defence.tree.sandbox.contents import Blank, Contents, is_cache
from pytest_defence.tree.sandbox.copies import Copies, Written
from pytest_defence.tree.sandbox.installs import repair_installs
from pytest_defence.tree.sandbox.repository import Repository


class Sandbox(contextlib.ExitStack):
    """A locked copy of a work tree. Closing it removes any secret copies, and unlocks it."""

    def __init__(self, contents: Contents, cancelled: Callable[[], bool]) -> None:
        super().__init__()
        self.contents = contents
        self._top = Path(contents.top)
        self._top_prefix = joinpath(contents.top, "")
        place = self.enter_context(storage.reserve(contents.top, whole=contents.whole))
        self._copies = Copies(place, contents.repositories, cancelled)
        self.base = self._copies.base
        self._copy_of_top = Path(self.path_of(contents.top))
        self._repository = Repository(self._top, self._copy_of_top, place)
        self._submodules = [
            Repository(Path(top), Path(self.path_of(top)), place)
            for top in contents.repositories[1:]
        ]
        self._opened: set[str] = set()
        self._is_open = False

    def path_of(self, path: str) -> str:
        """Return the sandbox's own path for an absolute one."""
        return self._copies.path_of(path)

    def show(self, tree: Tree, needs: Needs) -> None:
        """Bring the copies up to date with a tree."""
        contents = self.contents
        if not self._is_open:
            self._copies.open()
            self.callback(self._release)
            self._is_open = True
        if needs.opened is not None and not self._copies.notices_reads:
            needs = needs._replace(opened=None)
        self._tree, self._needs = tree, needs
        self._copies.update(contents.for_run(tree, needs), [slashed(tree.root)])
        if contents.whole:
            hidden = [relpath(path, self._top) for path in (*contents.left_out, *contents.filtered)]
            self._repository.show(tree.index_file, refreshed=needs.writes, hidden=hidden)
            if needs.writes:
                for submodule in self._submodules:
                    submodule.show(None, refreshed=False, hidden=())

    def view(self, tree: Tree) -> Tree:
        """Return the sandbox as a tree on disk, named from the same directory as ``tree``."""
        copy = Disk(Path(self.path_of(slashed(tree.root))))
        copy.home, copy.top = tree.root, tree.top
        copy.unsaved = [relpath(path, tree.root) for path in tree.differences()]
        return copy

    @property
    def left_out(self) -> list[str]:
        """The absolute paths in the work tree that were too large to copy for the current run."""
        if not self._needs.writes:
            return []
        missing = (
            path
            for path in self.contents.left_out
            if isinstance(self._copies.sources.get(path), Blank)
            or not os.path.lexists(self.path_of(path))
        )
        return sorted(
            path
            for path in missing
            if path.startswith(self._top_prefix) and self._tree.exists(path)
        )

    def opened(self) -> set[str]:
        """Return the stand-ins that a tool has opened since this sandbox was lent."""
        self._opened.update(self._copies.find_opened())
        return set(self._opened)

    def take_back(self) -> dict[str, Revision]:
        """Undo all that was written, and return what became of each file that git does not ignore.

        The files are named by absolute path. Raises ``ToolFault`` or ``OSError``.
        """
        written = self._find_written()
        try:
            return dict(sorted([*self._changed(written), *self._created(written)]))
        finally:
            self._restore(written)

    def reset(self) -> None:
        """Undo all that was written, and report nothing."""
        self._restore(self._find_written())

    def discard_changes(self) -> None:
        """Remove all that was written. The next ``show`` makes those copies anew."""
        self._discard(self._find_written())
        self._opened.clear()
        active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
        for environment in {*self.contents.environments, *active}:
            repair_installs(Path(environment), self._to_real_paths, self.contents.surveyed_ns)

    def _find_written(self) -> Written:
        """Find what was written.

        An opened stand-in counts, since only a new one can show a read.
        """
        opened = self._copies.find_opened()
        self._opened.update(opened)
        changed, created = self._copies.find_written()
        return Written(list(dict.fromkeys([*changed, *opened])), created)

    def _discard(self, written: Written) -> None:
        self._copies.discard(written)
        if self.contents.whole:
            for repository in (self._repository, *self._submodules):
                repository.discard_changes()

    def _restore(self, written: Written) -> None:
        self._discard(written)
        self.show(self._tree, self._needs)

    def _version_at(self, path: str) -> Version:
        version = self._copies.version_at(path)
        return version._replace(data=self._to_real_paths(version.data))

    def _to_real_paths(self, data: bytes) -> bytes:
        """Replace the sandbox's paths with the real ones, in a text that a tool has written."""
        if os.fsencode(os.path.basename(self.base)) not in data or b"\0" in data:
            return data
        text = unnested(data.decode(errors="surrogateescape"), self._copy_of_top, self._top)
        return text.encode(errors="surrogateescape")

    def _release(self) -> None:
        with contextlib.suppress(OSError):  # The next run verifies whatever is left.
            self._copies.close(self.contents.is_kept)

    def _changed(self, written: Written) -> Iterator[tuple[str, Revision]]:
        """Yield the revision of each of the project's files that a tool changed or removed."""
        for path in written.changed:
            source = self._copies.sources[path]
            is_reported = (
                path in self.contents.listed
                or path in self._tree.changes
                or path in self._needs.paths
            )
            if isinstance(source, str | Blank) or not is_reported:
                continue
            if isinstance(source, Version):
                old = source
            else:
                old = read_version(Path(path))
                if stamp_at(path) != source:
                    name = relpath(path, self._top)
                    raise ToolFault(f"someone else saved the file {name} meanwhile")
            if old.kind == "file" and old.mode is None:
                old = old._replace(mode=0o755 if self._tree.is_executable(path) else 0o644)
            new = self._version_at(path)
            if path.startswith(self._top_prefix) and not new.is_like(old):
                yield path, Revision(old, new)

    def _created(self, written: Written) -> Iterator[tuple[str, Revision]]:
        """Yield the revision of each file that a tool created, unless git ignores it."""
        # A directory may have taken the place of a file.
        tops = [*written.created, *filter(self._is_directory, written.changed)]
        paths = [path for top in tops for path in self._files_at(top)]
        names = [
            path.removeprefix(self._top_prefix)
            for path in paths
            if path.startswith(self._top_prefix)
        ]
        # The run may have written a .gitignore of its own, as tools do in their caches.
        is_ignored = Disk(self._copy_of_top).gitignore()
        ignored = tuple(f"{name}/" for name in directories_of(names) if is_ignored(f"{name}/"))
        names = [name for name in names if not (name.startswith(ignored) or is_ignored(name))]
        for name in set(names).difference(git.ignored_among(self._top, names)):
            path = self._top_prefix + name
            if path not in self._copies.sources and (new := self._version_at(path)) != ABSENT:
                yield path, Revision(ABSENT, new)

    def _is_directory(self, path: str) -> bool:
        return self._copies.kind_at(path) == stat.S_IFDIR

    def _files_at(self, path: str) -> Iterator[str]:
        """Yield the file at a path or the files below it, without caches and environments."""
        copy = self.path_of(path)
        if os.path.basename(path) in NEVER_WALKED:
            return
        if links.is_link(copy) or not os.path.isdir(copy):
            yield path
        elif not (is_cache(copy) or is_environment(copy)):
            for entry in walk(copy, lambda _: False):
                yield from self._files_at(joinpath(path, entry.name))
