"""Locking a path, by locking one byte of a file that all of this user's processes share.

Windows cannot lock a directory, and a lock on a file would keep others from reading or removing it.
"""

from __future__ import annotations

import contextlib
import hashlib
import msvcrt
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pywintypes
import win32con
import win32file
import winerror

from pytest_defence.system import directories
from pytest_defence.system.paths import comparable, realpath

assert sys.platform == "win32"

_POLL_SECONDS = 0.02  # Ctrl-C could not interrupt a wait in the system call.


@contextlib.contextmanager
def holding(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Lock a path, and yield ``True``. Without ``wait``, yield ``False`` if another holds it."""
    os.stat(path)  # A missing path raises, as it does on other systems.
    digest = hashlib.sha256(os.fsencode(comparable(realpath(path)))).digest()
    byte = pywintypes.OVERLAPPED()
    byte.Offset = int.from_bytes(digest[:4], "big") >> 2
    byte.OffsetHigh = int.from_bytes(digest[4:8], "big") >> 2
    directory = directories.local_directory()
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "locks", "ab") as file:
        handle = msvcrt.get_osfhandle(file.fileno())
        while not (is_locked := _try_lock(handle, byte, shared)) and wait:
            time.sleep(_POLL_SECONDS)
        try:
            yield is_locked
        finally:
            if is_locked:
                win32file.UnlockFileEx(handle, 1, 0, byte)


def _try_lock(handle: int, byte: Any, shared: bool) -> bool:
    flags = win32con.LOCKFILE_FAIL_IMMEDIATELY | (0 if shared else win32con.LOCKFILE_EXCLUSIVE_LOCK)
    try:
        win32file.LockFileEx(handle, flags, 1, 0, byte)
    except pywintypes.error as error:
        if error.winerror != winerror.ERROR_LOCK_VIOLATION:
            raise OSError(0, error.strerror, None, error.winerror) from None
        return False
    return True
