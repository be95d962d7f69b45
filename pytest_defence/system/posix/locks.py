"""Locking a file or a directory with ``flock``."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
from collections.abc import Iterator
from pathlib import Path

assert sys.platform != "win32"


@contextlib.contextmanager
def holding(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Lock a path, and yield ``True``. Without ``wait``, yield ``False`` if another holds it."""
    access = os.O_RDONLY if shared or path.is_dir() else os.O_RDWR
    descriptor = os.open(path, access | os.O_NONBLOCK)
    try:
        operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not wait:
            operation |= fcntl.LOCK_NB
        is_locked = True
        try:
            fcntl.flock(descriptor, operation)
        except BlockingIOError:
            is_locked = False
        yield is_locked
    finally:
        os.close(descriptor)
