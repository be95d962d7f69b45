"""Where sandboxes live: at stable paths in the cache, each held by one run at a time."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.system.directories import cache_directory, make_private, temporary_root
from pytest_defence.system.expiry import mark_as_used, remove_unused
from pytest_defence.system.locks import holding
from pytest_defence.system.paths import realpath
from pytest_defence.system.temporary import temporary_directory


def sandboxes_directory() -> Path:
    return Path(realpath(cache_directory())) / "sandboxes"


def places_above() -> list[Path]:
    """List the directories that a tool passes as it looks upwards out of a sandbox."""
    tops = (sandboxes_directory(), Path(realpath(temporary_root())))
    above = [place for top in tops for place in (top, *top.parents)]
    return [*sandboxes_directory().glob("*"), *above]


@contextlib.contextmanager
def reserve(top: str, *, whole: bool) -> Iterator[Path]:
    """Hold the first of a work tree's sandbox directories that no other run is using.

    If the cache is read-only or inside the work tree, hold a temporary directory instead.
    """
    parent = sandboxes_directory()
    with contextlib.ExitStack() as stack:
        place = None
        if whole and not parent.is_relative_to(top):
            with contextlib.suppress(OSError):
                place = _first_free(parent, top, stack)
        yield place or stack.enter_context(temporary_directory())


def _first_free(parent: Path, top: str, stack: contextlib.ExitStack) -> Path:
    make_private(parent)
    name = hashlib.sha256(os.fsencode(top)).hexdigest()[:12]
    numbers = itertools.count()
    while True:
        place = parent / f"{name}-{next(numbers)}"
        place.mkdir(0o700, exist_ok=True)
        if stack.enter_context(holding(place, wait=False)) and place.is_dir():
            mark_as_used(place)
            remove_unused(parent)
            return place
