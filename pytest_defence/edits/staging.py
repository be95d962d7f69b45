"""Fixes for what is staged: merged into the work tree, and swapped into git's index.

A new index is prepared beside the real one and then takes its place as git's own do, through
``index.lock``. The journal holds that lock file and never the index. So recovery clears a lock that
a kill left, and can neither undo later staging nor recreate a temporary index.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_defence.edits.fixing import Rewrite
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import HAS_MODES, Version, read_version, replace
from pytest_defence.system.paths import realpath, relpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.system.writing import create_version
from pytest_defence.text import flatten
from pytest_defence.tree.index import Entry, Index, checked_out, conversion_options, entries_in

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
    if not rewrite.old.kind == rewrite.new.kind == "file":
        if not (now.reads_as(rewrite.old) or now.reads_as(rewrite.new)):
            raise UsageError(_CONFLICT)
        return rewrite.new
    if now.kind != "file":
        return now
    old, new = rewrite.old.data, rewrite.new.data
    # Git's conversions let the work tree's line endings differ from those of a checkout.
    if b"\r" not in old and _is_all_crlf(now.data):
        old, new = (data.replace(b"\n", b"\r\n") for data in (old, new))
    elif b"\r" not in now.data and _is_all_crlf(old):
        old, new = (data.replace(b"\r\n", b"\n") for data in (old, new))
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


def prepare(index: Index, versions: Mapping[str, Version]) -> list[NewIndex]:
    """Store these versions as blobs, and work out each index that is to name them."""
    top = index.repository
    named = {relpath(index.root / name, top): version for name, version in versions.items()}
    paths = _index_files(index)
    with temporary_directory() as directory:
        entries = _stored(index, named, directory)
        return [
            _updated(index, path, entries, directory / "index", path == paths[0]) for path in paths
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


def _is_all_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def _stored(
    index: Index, versions: Mapping[str, Version], directory: Path
) -> dict[str, Entry | None]:
    """Add them from a work tree of their own, so that ``.gitattributes`` applies.

    Returns the entry of each, or ``None`` for one that is removed.
    """
    top, work, copy = index.repository, directory / "work", directory / "index"
    shutil.copy2(_index_files(index)[0], copy)
    present = {name: version for name, version in versions.items() if version.kind != "absent"}
    work.mkdir()
    for name, version in present.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        if version.kind == "link":
            os.symlink(version.data, work / name)
        else:
            (work / name).write_bytes(version.data)
    tracked = {name: index.entries[name] for name in present.keys() & index.entries.keys()}
    _point(top, copy, tracked)  # That clears their flags.
    settings = ("-c", "core.sparseCheckout=false", "-c", "core.safecrlf=false")
    options = (*conversion_options(top, "clean"), *settings, f"--work-tree={work}")
    names = "".join(f"{name}\0" for name in present)
    add = ("update-index", "--add", "-z", "--stdin")
    git.ask("staged", top, *options, *add, stdin=names, index=copy)
    added = {name: entry for name, entry in entries_in(top, copy) if name in present}
    _check_filters(top, copy, added, present)
    entries: dict[str, Entry | None] = dict.fromkeys(versions)
    for name, entry in added.items():
        if present[name].kind == "file" and HAS_MODES:
            entry = entry._replace(mode="100755" if present[name].is_executable else "100644")
        elif name in tracked:
            entry = entry._replace(mode=tracked[name].mode)
        entries[name] = entry
    return entries


def _check_filters(
    top: Path, index: Path, entries: Mapping[str, Entry], versions: Mapping[str, Version]
) -> None:
    """Refuse a filter that stored something else, as one does that reads the saved file."""
    filtered = {name: entries[name] for name in git.attributes(top, ["filter"], entries)}
    for name, version in checked_out(top, index, filtered).items():
        if version.data.replace(b"\r\n", b"\n") != versions[name].data.replace(b"\r\n", b"\n"):
            raise UsageError(
                f"nothing was fixed, since git's filter does not store the fixed {flatten(name)}. "
                "Run `defence fix`, and stage the result"
            )


def _updated(
    index: Index, path: Path, fixed: Mapping[str, Entry | None], copy: Path, is_checked: bool
) -> NewIndex:
    top = index.repository
    shutil.copy2(path, copy)  # Git tells by its time which entries to trust.
    old, entries = read_version(copy), dict(entries_in(top, copy))

    def blob_of(entry: Entry | None) -> str | None:
        return entry.blob if entry else None

    same = [
        name for name in fixed if blob_of(entries.get(name)) == blob_of(index.entries.get(name))
    ]
    if is_checked and len(same) < len(fixed):
        raise UsageError("nothing was fixed, since git's index changed meanwhile. Try again")
    # An entry with the mode 0 is a removal.
    _point(top, copy, {name: fixed[name] or entries[name]._replace(mode="0") for name in same})
    kept = [name for name in same if fixed[name] and name in entries]
    for flag, tags in {"--skip-worktree": "Ss", "--assume-unchanged": "hs"}.items():
        if names := "".join(f"{name}\0" for name in kept if entries[name].tag in tags):
            git.ask("staged", top, "update-index", flag, "-z", "--stdin", stdin=names, index=copy)
    return NewIndex(path, old, old._replace(data=copy.read_bytes()))


def _point(top: Path, index: Path, entries: Mapping[str, Entry]) -> None:
    lines = "".join(f"{each.mode} {each.blob}\t{name}\0" for name, each in entries.items())
    git.ask("staged", top, "update-index", "-z", "--index-info", stdin=lines, index=index)
