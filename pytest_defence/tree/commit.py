"""Shows a commit: one that is being pushed, or an earlier one to compare with."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.system.paths import joinpath, relpath
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.tree import Name, Tree
from pytest_defence.tree.index import Entries, Index, checked_out
from pytest_defence.tree.overlay import Overlay

_ask = partial(git.ask, "pushed")


class Push(NamedTuple):
    """What one pushed ref brings."""

    tree: Index
    paths: dict[str, bool]
    """The absolute path of each file that a new commit changes, and whether it came or went."""
    starting_points: list[str]
    """The commits that the remote has, and that the new ones build on."""


class AtCommit(Overlay):
    """A tree in which each file that differs from a commit is as that commit has it."""

    def __init__(self, tree: Tree, commit: str, *, staged: bool) -> None:
        top = git.top_level(commit, tree.root)
        self.differing = git.changed_files(top, commit, staged=staged).keys()
        names = {relpath(path, top) for path in self.differing}
        # Only a submodule, or a file that has since become a directory, is listed as one.
        versions = {name: ABSENT for name in names if tree.kind(top / name) != "directory"}
        versions |= files_in(top, commit, names)
        super().__init__(tree, {joinpath(top, name): old for name, old in versions.items()})

    def for_settings(self, name: Name) -> Tree:
        below = joinpath(self.root / name, "")
        if any(f"{path}/".startswith(below) for path in self.differing):
            return self
        return self.base.at(self.root, self.top).for_settings(name)


@contextlib.contextmanager
def pushed(cwd: Path, tip: str, remote: str, ref: str, remote_tip: str) -> Iterator[Push | None]:
    """Yield what a push of ``tip`` brings to a remote's ref, or ``None`` if it changes no file."""
    top = git.top_level("pushed", cwd)
    new, starting_points = [], []
    if _is_commit(top, tip):
        known = _already_there(top, remote, ref, remote_tip)
        for line in git.records(
            _ask(top, "rev-list", "--boundary", tip, "--not", *known, "--"), "\n"
        ):
            if line.startswith("-"):
                starting_points.append(line[1:])
            else:
                new.append(line)
    if not (paths := _changes(top, new)):
        yield None
        return
    with temporary_directory() as directory:
        index = directory / "index"
        with contextlib.suppress(FileNotFoundError):  # With a copy, git need not read every file.
            shutil.copy2(git.git_path("pushed", top, "index"), index)
        _ask(top, "read-tree", "--reset", "--no-recurse-submodules", tip, index=index)
        yield Push(Index(cwd, index), paths, starting_points)


def files_in(top: Path, commit: str, names: Collection[str]) -> dict[str, Version]:
    """Return a commit's version of each of these files that it has."""
    with temporary_directory() as directory:
        index = directory / "index"
        git.ask(commit, top, "read-tree", "--no-sparse-checkout", commit, index=index)
        return checked_out(top, index, Entries(top, index, names).among(names))


def _already_there(top: Path, remote: str, ref: str, remote_tip: str) -> list[str]:
    """Return the revisions whose history a push to this ref does not answer for.

    A branch that exists answers for all that it gains, even from another branch of the remote,
    except what the remote's default branch has. A new one answers only for new commits.
    """
    is_named = remote in git.records(_ask(top, "remote"), "\n")  # An address could be any of them.
    if not remote_tip.strip("0"):
        return [f"--remotes={remote}" if is_named else "--remotes"]
    tracking = f"refs/remotes/{remote}/{ref.removeprefix('refs/heads/')}"
    last_known = remote_tip if _is_commit(top, remote_tip) else tracking
    return [name for name in (last_known, f"refs/remotes/{remote}/HEAD") if _is_commit(top, name)]


def _changes(top: Path, new: Sequence[str]) -> dict[str, bool]:
    commits = "".join(f"{commit}\n" for commit in new)
    flags = ("--stdin", "--no-commit-id", "--root", "-r", "-c", "--name-status", "--no-renames")
    diff = ("diff-tree", *flags, git.WITH_SUBMODULES, "-z")
    fields = git.records(_ask(top, *diff, stdin=commits)) if commits else []
    changes: dict[str, bool] = {}
    for status, name in zip(fields[::2], fields[1::2], strict=True):
        path = joinpath(top, name)
        changes[path] = changes.get(path, False) or set(status) != {"M"}
    return changes


def _is_commit(top: Path, name: str) -> bool:
    try:
        _ask(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    except UsageError:
        return False
    return True
