"""Locks between processes. The system releases them when their holder ends, however it ends."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.system.process import Deadline


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> bool:
    """Lock an open file until it is closed. False if another holds it and we do not ``wait``."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def locked(path: Path, deadline: Deadline | None = None) -> Iterator[None]:
    """Hold a directory, or a file that is made if need be. Waits, up to ``deadline``."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        while not lock(descriptor, wait=deadline is None) and deadline:
            time.sleep(deadline.slice())
        yield
    finally:
        os.close(descriptor)
