"""Merges fixes of staged files into the work tree, and swaps them into git's index.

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

from pytest_defence.edits.proposal import Rewrite
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import HAS_MODES, Version, read_version, replace
from pytest_defence.system.paths import relpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.system.writing import create_version
from pytest_defence.text import flatten
from pytest_defence.tree.index import Entries, Entry, Index, checked_out, conversion_options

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


def merged(current: Version, rewrite: Rewrite) -> Version:
    """Merge a fix into the work tree's version. Raises ``UsageError`` if they conflict."""
    if not rewrite.old.kind == rewrite.new.kind == "file":
        if not (current.reads_as(rewrite.old) or current.reads_as(rewrite.new)):
            raise UsageError(_CONFLICT)
        return rewrite.new
    if current.kind != "file":
        return current
    old, new = rewrite.old.data, rewrite.new.data
    # Git's conversions let the work tree's line endings differ from those of a checkout.
    if b"\r" not in old and _is_all_crlf(current.data):
        old, new = (data.replace(b"\n", b"\r\n") for data in (old, new))
    elif b"\r" not in current.data and _is_all_crlf(old):
        old, new = (data.replace(b"\r\n", b"\n") for data in (old, new))
    if current.data in (old, new):
        return current._replace(data=new)
    with temporary_directory() as directory:
        for name, data in {"ours": current.data, "base": old, "fixed": new}.items():
            (directory / name).write_bytes(data)
        try:
            git.ask("", directory, "merge-file", "--quiet", "ours", "base", "fixed")
        except UsageError:
            raise UsageError(_CONFLICT) from None
        return current._replace(data=(directory / "ours").read_bytes())


def prepare(index: Index, versions: Mapping[str, Version]) -> list[NewIndex]:
    """Store these versions as blobs, and work out each index that is to name them."""
    top = index.repository
    by_git_name = {relpath(index.root / name, top): version for name, version in versions.items()}
    paths = _index_files(index)
    with temporary_directory() as directory:
        entries = _store_blobs(index, by_git_name, directory)
        return [
            _updated_index(index, path, entries, directory / "index", must_match=path == paths[0])
            for path in paths
        ]


def swap(new: NewIndex, token: str) -> None:
    """Replace an index through its lock file, unless git holds the lock or has changed it."""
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
    """Return the index that is being committed, and any other that must get the fixes too.

    ``git commit PATH`` commits a temporary index, while the next real one waits in ``index.lock``.
    """
    in_use = index.path
    pending = in_use.with_name("index.lock")
    if in_use.name.startswith("next-index-") and pending.exists():
        return [in_use, pending]
    return [in_use]


def _is_all_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def _store_blobs(
    index: Index, versions: Mapping[str, Version], directory: Path
) -> dict[str, Entry | None]:
    """Store the versions as blobs, from a scratch work tree so that ``.gitattributes`` applies.

    Returns each file's index entry, or ``None`` for a file that is removed.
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
    tracked = index.entries.among(present)
    if any(entry.tag != "H" for entry in tracked.values()):
        _set_entries(top, copy, tracked)  # This clears their flags, such as skip-worktree.
    settings = ("-c", "core.sparseCheckout=false", "-c", "core.safecrlf=false")
    drivers = git.filter_drivers(top)
    options = (*conversion_options(top, "clean", drivers), *settings, f"--work-tree={work}")
    names = "".join(f"{name}\0" for name in present)
    add = ("update-index", "--add", "-z", "--stdin")
    git.ask("staged", top, *options, *add, stdin=names, index=copy)
    added = Entries(top, copy, present).among(present)
    if drivers:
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
    """Refuse a git filter that stored other content, such as one that reads the saved file."""
    filtered = {name: entries[name] for name in git.attributes(top, ["filter"], entries)}
    for name, version in checked_out(top, index, filtered).items():
        if version.data.replace(b"\r\n", b"\n") != versions[name].data.replace(b"\r\n", b"\n"):
            raise UsageError(
                f"nothing was fixed, since git's filter does not store the fixed {flatten(name)}. "
                "Run `defence fix`, and stage the result"
            )


def _updated_index(
    index: Index, path: Path, fixed: Mapping[str, Entry | None], copy: Path, *, must_match: bool
) -> NewIndex:
    """Work out an index file's content with the fixed entries, on a copy of it."""
    top = index.repository
    shutil.copy2(path, copy)  # Git tells by its time which entries to trust.
    old, entries = read_version(copy), Entries(top, copy, fixed)

    def blob_of(entry: Entry | None) -> str | None:
        return entry.blob if entry else None

    unchanged = [
        name for name in fixed if blob_of(entries.get(name)) == blob_of(index.entries.get(name))
    ]
    if must_match and len(unchanged) < len(fixed):
        raise UsageError("nothing was fixed, since git's index changed meanwhile. Try again")
    # An entry with the mode 0 is a removal.
    updates = {name: fixed[name] or entries[name]._replace(mode="0") for name in unchanged}
    _set_entries(top, copy, updates)
    kept = [name for name in unchanged if fixed[name] and name in entries]
    # Restore the flags that this cleared. `git ls-files -v` shows them as these tags.
    for flag, tags in {"--skip-worktree": "Ss", "--assume-unchanged": "hs"}.items():
        names = "".join(f"{name}\0" for name in kept if entries[name].tag in tags)
        if names:
            git.ask("staged", top, "update-index", flag, "-z", "--stdin", stdin=names, index=copy)
    return NewIndex(path, old, old._replace(data=copy.read_bytes()))


def _set_entries(top: Path, index: Path, entries: Mapping[str, Entry]) -> None:
    lines = "".join(f"{entry.mode} {entry.blob}\t{name}\0" for name, entry in entries.items())
    git.ask("staged", top, "update-index", "-z", "--index-info", stdin=lines, index=index)
