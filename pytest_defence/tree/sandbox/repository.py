"""A sandbox's own git directory: its HEAD, refs and index are copies, and it borrows objects."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection
from functools import cached_property, partial
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import Stamp, remove_tree, stamp, walk
from pytest_defence.system.paths import slashed

_COPIED = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "COMMIT_EDITMSG",
    "shallow",
    "info/exclude",
    "info/attributes",
)
# The user's settings apply, but nothing here runs a hook or reaches another repository.
_CONFIG = """\
[include]
path = "{config}"
[core]
repositoryFormatVersion = 1
bare = false
hooksPath = .git/hooks
fsmonitor =
splitIndex = false
untrackedCache = false
[extensions]
objectFormat = {object_format}
[gc]
auto = 0
[maintenance]
auto = false
[protocol]
allow = never
[protocol "file"]
allow = never
"""
_NO_FILTER = '[filter "{}"]\nclean =\nsmudge =\nprocess =\nrequired = false\n'


class Repository:
    def __init__(self, top: Path, copy: Path, place: Path) -> None:
        """Prepare a git directory in ``copy``, the copy of ``top``. Other files go in ``place``."""
        self._top, self._copy = top, copy
        self._git_directory = copy / ".git"
        self._fresh_index = place / "index"
        self._ask = partial(git.ask, "the sandbox", top)
        self._shown: tuple[str | None, bool] | None = None
        self._stamps: dict[str, Stamp] = {}

    def show(self, index_file: str | None, *, refreshed: bool, hidden: Collection[str]) -> None:
        """Make the git directory, unless it is there already.

        A ``refreshed`` index knows the copies' stamps, so ``git diff`` need not read them all. It
        treats the ``hidden`` files, which were left out or are filtered, as unchanged.
        """
        if self._shown in ((index_file, refreshed), (index_file, True)):
            return
        self.remove()
        self._shown = index_file, refreshed
        if not self._files:
            if git.dot_git(self._top).exists():  # Tools find the top of the project by it.
                self._git_directory.mkdir(parents=True)
            return
        for name, data in self._files.items():
            (self._git_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self._git_directory / name).write_bytes(data)
        (self._git_directory / "refs").mkdir()
        index = Path(index_file or self._git_paths["index"])
        if index.exists():
            for shared in self._git_paths["index"].parent.glob("sharedindex.*"):
                shutil.copy2(shared, self._git_directory)
            shutil.copy2(index, self._git_directory / "index")
            if refreshed:
                with contextlib.suppress(UsageError):  # With a conflict, the plain copy serves.
                    self._refresh(hidden)
        self._stamps = self._current_stamps()

    def discard_changes(self) -> None:
        if self._current_stamps() != self._stamps or not self._git_directory.is_dir():
            self.remove()

    def remove(self) -> None:
        remove_tree(self._git_directory)
        self._shown, self._stamps = None, {}

    def _refresh(self, hidden: Collection[str]) -> None:
        """Update the index that the last run left, which keeps the stamps that are still right."""
        copied_index = self._git_directory / "index"
        ask = partial(git.ask, "the sandbox", self._copy, index=self._fresh_index)
        tree = ask("write-tree", index=copied_index).strip()
        try:
            ask("read-tree", "--reset", "--no-sparse-checkout", tree)
        except UsageError:  # A kill has damaged it, or left its lock.
            self._fresh_index.unlink(missing_ok=True)
            self._fresh_index.with_suffix(".lock").unlink(missing_ok=True)
            raise
        if hidden:
            tracked = set(git.records(ask("ls-files", "-z"))).intersection(hidden)
            names = "".join(f"{name}\0" for name in tracked)
            ask("update-index", "--assume-unchanged", "-z", "--stdin", stdin=names)
        ask("update-index", "-q", "--refresh")
        shutil.copy2(self._fresh_index, copied_index)

    def _current_stamps(self) -> dict[str, Stamp]:
        entries = walk(self._git_directory)
        return {entry.path: stamp(os.lstat(entry)) for entry in entries}

    @cached_property
    def _git_paths(self) -> dict[str, Path]:
        names = ("index", "objects", "config", *_COPIED)
        options = (word for name in names for word in ("--git-path", name))
        paths = git.records(self._ask("rev-parse", *options), "\n")
        return {name: self._top / path for name, path in zip(names, paths, strict=True)}

    @cached_property
    def _files(self) -> dict[str, bytes]:
        """The git directory's files, except the index. There are none outside a repository."""
        if not git.dot_git(self._top).exists():
            return {}
        try:
            paths = self._git_paths
            texts = {
                "HEAD": self._head(),
                "config": self._config(),
                "objects/info/alternates": f"{slashed(paths['objects'])}\n",
                "packed-refs": self._ask("for-each-ref", "--format=%(objectname) %(refname)"),
            }
        except UsageError:  # There is no git, or it refuses the repository.
            return {}
        files = {name: paths[name].read_bytes() for name in _COPIED if paths[name].is_file()}
        for name, text in texts.items():
            files[name] = text.encode(errors="surrogateescape")
        return files

    def _head(self) -> str:
        with contextlib.suppress(UsageError):
            return f"ref: {self._ask('symbolic-ref', '--quiet', 'HEAD')}"
        return self._ask("rev-parse", "HEAD")

    def _config(self) -> str:
        object_format = self._ask("rev-parse", "--show-object-format").strip()
        config = _escaped(slashed(self._git_paths["config"]))
        filters = (_NO_FILTER.format(_escaped(name)) for name in git.filter_drivers(self._top))
        return _CONFIG.format(config=config, object_format=object_format) + "".join(filters)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
