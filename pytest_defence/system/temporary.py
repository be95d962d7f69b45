"""Temporary directories. Each is locked while in use, so a later run can clear what a kill left."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.system.directories import temporary_place
from pytest_defence.system.locks import holding
from pytest_defence.system.paths import realpath

_PREFIX = "defence-copy-"


@contextlib.contextmanager
def temporary_directory() -> Iterator[Path]:
    import tempfile

    while True:  # Another run may clear it in the instant before it is locked.
        with (
            tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name,
            _held(name, wait=True) as is_ours,
        ):
            if is_ours:
                yield Path(realpath(name))
                return


def clear_abandoned() -> None:
    top = temporary_place()
    with contextlib.suppress(OSError):
        for name in (f"{top}/{each}" for each in os.listdir(top) if each.startswith(_PREFIX)):
            with _held(name, wait=False) as is_free:
                if is_free:
                    import shutil

                    shutil.rmtree(name, ignore_errors=True)


@contextlib.contextmanager
def _held(directory: str, *, wait: bool) -> Iterator[bool]:
    """Whether it is still there, and is now locked by us."""
    with contextlib.ExitStack() as stack:
        try:
            is_ours = stack.enter_context(holding(Path(directory), wait=wait))
        except (FileNotFoundError, PermissionError):
            is_ours = False
        yield is_ours and os.path.isdir(directory)
