"""A lock on a file or a directory is the system's own."""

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
    """Lock what is at ``path``. False if another holds it and we do not ``wait``."""
    access = os.O_RDONLY if shared or path.is_dir() else os.O_RDWR
    descriptor = os.open(path, access | os.O_NONBLOCK)
    try:
        kind, is_ours = fcntl.LOCK_SH if shared else fcntl.LOCK_EX, True
        try:
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)
