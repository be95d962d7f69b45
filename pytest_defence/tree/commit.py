"""Shows a commit, such as one that is being pushed, through an index of its own."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import Version
from pytest_defence.system.paths import joinpath
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.tree.index import Index, checked_out, entries_in

_ask = partial(git.ask, "pushed")


@contextlib.contextmanager
def commit_tree(
    cwd: Path, tip: str, known: str, remote: str
) -> Iterator[tuple[Index, dict[str, bool]] | None]:
    """Yield the tip, and the changes of each commit that neither ``known`` nor the remote has.

    It yields ``None`` if there are no changes, as when a branch is deleted.
    """
    top = git.top_level("pushed", cwd)
    changes = _changes(top, tip, known, remote) if _is_commit(top, tip) else {}
    if not changes:
        yield None
        return
    with temporary_directory() as directory:
        index = directory / "index"
        with contextlib.suppress(FileNotFoundError):  # With a copy, git need not read every file.
            shutil.copy2(git.git_path("pushed", top, "index"), index)
        _ask(top, "read-tree", "--reset", "--no-recurse-submodules", tip, index=index)
        yield Index(cwd, index), changes


def files_in(top: Path, commit: str, names: Collection[str]) -> dict[str, Version]:
    """Return a commit's version of each of these files that it has."""
    with temporary_directory() as directory:
        index = directory / "index"
        git.ask(commit, top, "read-tree", "--no-sparse-checkout", commit, index=index)
        entries = {name: entry for name, entry in entries_in(top, index) if name in names}
        return checked_out(top, index, entries)


def _changes(top: Path, tip: str, known: str, remote: str) -> dict[str, bool]:
    is_named = remote in git.records(_ask(top, "remote"), "\n")  # An address could be any of them.
    already_pushed = [known] if _is_commit(top, known) else []
    already_pushed.append(f"--remotes={remote}" if is_named else "--remotes")
    commits = _ask(top, "rev-list", tip, "--not", *already_pushed, "--")
    flags = ("--stdin", "--no-commit-id", "--root", "-r", "-c", "--name-status", "--no-renames")
    fields = git.records(_ask(top, "diff-tree", *flags, "-z", stdin=commits)) if commits else []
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
