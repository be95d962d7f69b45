"""Locks between processes. The system releases them when their holder ends, however it ends."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.system.process import Deadline

if sys.platform == "win32":
    from pytest_defence.system.windows.locks import holding as holding
else:
    from pytest_defence.system.posix.locks import holding as holding


@contextlib.contextmanager
def locked(path: Path, deadline: Deadline | None = None) -> Iterator[None]:
    """Lock a directory or a file, waiting up to ``deadline``. A missing file is created."""
    if not path.exists():
        path.touch(0o600)
    while True:
        with holding(path, wait=deadline is None) as is_locked:
            if is_locked:
                yield
                return
        assert deadline
        time.sleep(deadline.slice())
