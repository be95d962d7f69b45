"""Making and reading the links in a sandbox.

On Windows only an administrator may make symbolic links, so a directory gets a junction and a file
gets a copy. A directory that no junction can reach, such as one on a network share, is copied too.
"""

from __future__ import annotations

import contextlib
import os
import stat
import sys

from pytest_defence.system.paths import AnyPath, slashed

if sys.platform == "win32":
    import _winapi
    import itertools
    import shutil
    from pathlib import Path

    _CHEAP_BYTES, _CHEAP_ENTRIES = 2**20, 50

    def link(target: AnyPath, path: AnyPath, *, if_cheap: bool = False) -> None:
        """Make ``path`` show what is at ``target``. With ``if_cheap``, copy nothing large."""
        target = os.path.join(os.path.dirname(path), target)
        if os.path.lexists(path):
            raise FileExistsError(path)
        # What cannot be read is left out, since no tool could read it either.
        with contextlib.suppress(FileNotFoundError, PermissionError, shutil.Error):
            if os.path.isdir(target):
                if not _made_junction(target, path) and (not if_cheap or _is_small(target)):
                    shutil.copytree(target, path, copy_function=shutil.copy, dirs_exist_ok=True)
            elif not if_cheap or os.path.getsize(target) <= _CHEAP_BYTES:
                shutil.copy(target, path)

    def _is_small(directory: AnyPath) -> bool:
        return not any(itertools.islice(Path(directory).rglob("*"), _CHEAP_ENTRIES, None))

    def _made_junction(target: AnyPath, path: AnyPath) -> bool:
        try:
            _winapi.CreateJunction(os.path.normpath(target), os.path.normpath(path))
        except OSError:
            return False
        return True

    def is_link(path: AnyPath) -> bool:
        try:
            tag = os.lstat(path).st_reparse_tag
        except (OSError, ValueError):
            return False
        return tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)

    def target_of(path: str) -> str:
        return slashed(os.readlink(path)).replace("//?/UNC/", "//").removeprefix("//?/")

    def is_directory(entry: os.DirEntry[str]) -> bool:
        """Tell whether an entry is a real directory, and not a link to one."""
        return entry.is_dir(follow_symlinks=False) and not is_link(entry)

    def is_link_entry(entry: os.DirEntry[str]) -> bool:
        return is_link(entry)


else:
    is_link = os.path.islink
    target_of = os.readlink
    is_link_entry = os.DirEntry.is_symlink

    def link(target: AnyPath, path: AnyPath, *, if_cheap: bool = False) -> None:
        os.symlink(target, path)

    def is_directory(entry: os.DirEntry[str]) -> bool:
        return entry.is_dir(follow_symlinks=False)
