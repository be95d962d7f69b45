"""Fixes for what is staged: merged into the work tree, and swapped into git's index.

A new index is prepared beside the real one and then takes its place as git's own do, through
``index.lock``. The journal holds that lock file and never the index. So recovery clears a lock that
a kill left, and can neither undo later staging nor recreate a temporary index.
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_defence.edits.fixing import Rewrite
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import Version, create_version, read_version, replace
from pytest_defence.system.paths import realpath, relpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.text import flatten
from pytest_defence.tree.index import AS_CHECKED_OUT, Entry, Index, entries_in

_CONFLICT = "the fix conflicts with its unstaged changes, so both were left as they were"


class NewIndex(NamedTuple):
    path: Path
    old: Version
    new: Version

    @property
    def lock(self) -> str:
        return f"{slashed(self.path)}.lock"


def locks(index: Index) -> list[str]:
    return [f"{slashed(path)}.lock" for path in _index_files(index)]


def merged(now: Version, rewrite: Rewrite) -> Version:
    """What the work tree's file should hold. Raises ``UsageError`` if the fix does not fit it."""
    if now.kind != "file":
        return now
    old, new = rewrite.old, rewrite.new
    if b"\r" not in old and 0 < now.data.count(b"\r\n") == now.data.count(b"\n"):
        old, new = (each.replace(b"\n", b"\r\n") for each in (old, new))  # As by core.autocrlf.
    if now.data in (old, new):
        return now._replace(data=new)
    with temporary_directory() as directory:
        for name, data in {"ours": now.data, "base": old, "fixed": new}.items():
            (directory / name).write_bytes(data)
        try:
            git.ask("", directory, "merge-file", "--quiet", "ours", "base", "fixed")
        except UsageError:
            raise UsageError(_CONFLICT) from None
        return now._replace(data=(directory / "ours").read_bytes())


def prepare(index: Index, contents: Mapping[str, bytes]) -> list[NewIndex]:
    """Store these contents as blobs, and work out each index that is to name them."""
    top = index.repository
    named = {relpath(index.root / name, top): data for name, data in contents.items()}
    paths = _index_files(index)
    with temporary_directory() as directory:
        blobs = _stored(index, named, directory)
        return [
            _updated(index, path, blobs, directory / "index", path == paths[0]) for path in paths
        ]


def swap(new: NewIndex, token: str) -> None:
    try:
        create_version(Path(new.lock), new.new, token)
    except FileExistsError:
        raise UsageError(
            f"nothing was fixed, since {flatten(new.lock)} exists: git is at work here"
        ) from None
    if read_version(new.path) != new.old:
        raise UsageError("nothing was fixed, since git's index changed meanwhile. Try again")
    replace(new.lock, new.path)


def _index_files(index: Index) -> list[Path]:
    """The one that is being committed, and any other that must not keep the unfixed text.

    For ``git commit PATH`` that is a temporary one, while the next real one waits in its lock.
    """
    used = Path(realpath(git.git_path("staged", index.repository, "index")))
    waiting = used.with_name("index.lock")
    return [used, waiting] if used.name.startswith("next-index-") and waiting.exists() else [used]


def _stored(index: Index, contents: Mapping[str, bytes], directory: Path) -> dict[str, str]:
    """By adding them from a work tree of their own, so that ``.gitattributes`` applies."""
    top, work, copy = index.repository, directory / "work", directory / "index"
    shutil.copy2(_index_files(index)[0], copy)
    for name, data in contents.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(data)
    _point(top, copy, {name: index.entries[name] for name in contents})  # That clears their flags.
    options = (
        *AS_CHECKED_OUT,
        "-c",
        "core.sparseCheckout=false",
        "-c",
        "core.safecrlf=false",
        f"--work-tree={work}",
    )
    names = "".join(f"{name}\0" for name in contents)
    git.ask("staged", top, *options, "update-index", "-z", "--stdin", stdin=names, index=copy)
    return {name: each.blob for name, each in entries_in(top, copy) if name in contents}


def _updated(
    index: Index, path: Path, blobs: Mapping[str, str], copy: Path, is_checked: bool
) -> NewIndex:
    top = index.repository
    shutil.copy2(path, copy)  # Git tells by its time which entries to trust.
    old, entries = read_version(copy), dict(entries_in(top, copy))
    same = [n for n in blobs if n in entries and entries[n].blob == index.entries[n].blob]
    if is_checked and len(same) < len(blobs):
        raise UsageError("nothing was fixed, since git's index changed meanwhile. Try again")
    _point(top, copy, {name: entries[name]._replace(blob=blobs[name]) for name in same})
    for flag, tags in {"--skip-worktree": "Ss", "--assume-unchanged": "hs"}.items():
        if names := "".join(f"{name}\0" for name in same if entries[name].tag in tags):
            git.ask("staged", top, "update-index", flag, "-z", "--stdin", stdin=names, index=copy)
    return NewIndex(path, old, old._replace(data=copy.read_bytes()))


def _point(top: Path, index: Path, entries: Mapping[str, Entry]) -> None:
    lines = "".join(f"{each.mode} {each.blob}\t{name}\0" for name, each in entries.items())
    git.ask("staged", top, "update-index", "-z", "--index-info", stdin=lines, index=index)
