"""Temporary directories. Each is locked while in use, so a later run can clear what a kill left."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.system import observing
from pytest_defence.system.directories import temporary_root
from pytest_defence.system.locks import holding
from pytest_defence.system.paths import realpath

_PREFIX = "defence-copy-"


@contextlib.contextmanager
def temporary_directory() -> Iterator[Path]:
    import tempfile

    while True:  # Another run may clear it in the instant before it is locked.
        with (
            tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name,
            _try_lock(name, wait=True) as is_locked,
        ):
            if is_locked:
                yield Path(realpath(name))
                return


def clear_abandoned() -> None:
    """Remove the temporary directories that no running process has locked."""
    top = temporary_root()
    with contextlib.suppress(OSError), observing.paused():
        paths = [f"{top}/{name}" for name in os.listdir(top) if name.startswith(_PREFIX)]
        for path in paths:
            with _try_lock(path, wait=False) as is_free:
                if is_free:
                    import shutil

                    shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def _try_lock(directory: str, *, wait: bool) -> Iterator[bool]:
    """Lock a directory, and yield whether we hold the lock and the directory still exists."""
    with contextlib.ExitStack() as stack:
        try:
            is_locked = stack.enter_context(holding(Path(directory), wait=wait))
        except (FileNotFoundError, PermissionError):
            is_locked = False
        yield is_locked and os.path.isdir(directory)
