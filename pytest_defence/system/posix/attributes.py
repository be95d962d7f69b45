"""Flushing files, swapping them and copying their attributes, on Linux and macOS."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

assert sys.platform != "win32"

_AT_FDCWD = -100  # A path is relative to the working directory.
_EXCHANGE = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS
_ACL_AND_ATTRIBUTES = 1 | 4  # COPYFILE_ACL | COPYFILE_XATTR


def flush(descriptor: int) -> None:
    """Wait until what was written is on the disk. On macOS ``fsync`` stops at the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with contextlib.suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def exchange(first: Path, second: Path) -> bool:
    """Swap two files' names in one step, and return whether the system could."""
    first_name, second_name = os.fsencode(first), os.fsencode(second)
    if swap := getattr(_c_library(), "renameat2", None):
        return not swap(_AT_FDCWD, first_name, _AT_FDCWD, second_name, _EXCHANGE)
    if swap := getattr(_c_library(), "renamex_np", None):
        return not swap(first_name, second_name, _EXCHANGE)
    return False


def inherit(draft: Path, original: Path) -> None:
    """Carry over the group, the owner, the ACL and the extended attributes, as far as allowed."""
    if not original.is_file():
        return
    with contextlib.suppress(OSError):
        status = original.stat()
        os.chown(draft, -1, status.st_gid)
        os.chown(draft, status.st_uid, -1)
    if sys.platform == "darwin":
        _c_library().copyfile(os.fsencode(original), os.fsencode(draft), None, _ACL_AND_ATTRIBUTES)
    elif sys.platform == "linux":
        _copy_extended_attributes(original, draft)


if sys.platform == "linux":

    def _copy_extended_attributes(original: Path, draft: Path) -> None:
        """Copy the attributes, including the ACL. Drop an ACL that the draft only inherited."""
        names: list[str] = []
        with contextlib.suppress(OSError):
            names = os.listxattr(original)
            if "system.posix_acl_access" not in names:
                os.removexattr(draft, "system.posix_acl_access")
        for name in names:
            with contextlib.suppress(OSError):
                os.setxattr(draft, name, os.getxattr(original, name))


@cache
def _c_library() -> Any:
    import ctypes

    return ctypes.CDLL(None)
