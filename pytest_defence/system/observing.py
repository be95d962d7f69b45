"""Notes all that this process learns from outside itself, so that its work need not be repeated.

Python's audit events tell of each file that is opened and each directory that is listed. It has
none for ``stat`` and its like, so those functions are wrapped. What another program or a socket
tells us cannot be followed, and spoils the observation unless that is ``paused``.
"""

from __future__ import annotations

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any

_PROBES = ("stat", "lstat", "access", "readlink")
_FEATURES = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)
_LISTINGS = ("os.listdir", "os.scandir")
_BEYOND_SIGHT = (
    *("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system"),
    *("socket.__new__", "sqlite3.connect", "ctypes.dlopen", "os.chdir"),
)

bare_stat, bare_lstat = os.stat, os.lstat
"""For many looks at files that are noted anyway, which a note of each would slow."""
_bare_access = os.access


class Observation:
    """What the process has looked at since ``started_ns``."""

    def __init__(self) -> None:
        self.started_ns = time.time_ns()
        self.paths: dict[str, bool] = {}
        """Whether each path existed at the first look."""
        self.listed: set[str] = set()
        self.names: dict[str, list[str]] = {}
        """More files and directories, by the directory from which they are named."""
        self.answers: dict[tuple[Any, ...], str] = {}
        """What git has answered to each question."""
        self.expiry = math.inf
        """When the first of the stored entries that were read expires."""

    def add(self, path: object, *, is_listed: bool = False) -> None:
        if not isinstance(path, str | bytes | os.PathLike):  # It is a descriptor.
            return
        name = os.fsdecode(path)
        if name not in self.paths and "\0" not in name:
            self.paths[name] = _bare_access(name, os.F_OK, follow_symlinks=False)
        if is_listed:
            self.listed.add(name)


class _Thread(threading.local):
    is_paused = False


_current: Observation | None = None
_thread = _Thread()


def current() -> Observation | None:
    """Return the observation that is under way, unless it has been spoiled."""
    return _current


@contextlib.contextmanager
def observed() -> Iterator[None]:
    """Observe the block, on every thread."""
    global _current
    _install()
    _current = Observation()
    try:
        yield
    finally:
        spoil()


def spoil() -> None:
    """End the observation, since the work depends on something that it cannot hold."""
    global _current
    _current = None


@contextlib.contextmanager
def paused(is_paused: bool = True) -> Iterator[None]:
    """Hide this thread's work, which bears on no result, or which the caller accounts for."""
    was_paused, _thread.is_paused = _thread.is_paused, is_paused
    try:
        yield
    finally:
        _thread.is_paused = was_paused


def note_names(directory: str, names: list[str]) -> None:
    """Note many files at once. For a directory among them, its stamp stands for its listing."""
    if observation := _current:
        observation.names.setdefault(directory, []).extend(names)


def note_answer(question: tuple[Any, ...], answer: str) -> None:
    if (observation := _current) and observation.answers.setdefault(question, answer) != answer:
        spoil()


def note_expiry(moment: float) -> None:
    if observation := _current:
        observation.expiry = min(observation.expiry, moment)


@cache
def _install() -> None:
    sys.addaudithook(_audit)
    for name in _PROBES:
        bare = getattr(os, name)
        setattr(os, name, wrapped := _noting(bare))
        for supported in _FEATURES:  # The standard library looks for its functions in these.
            if bare in supported:
                supported.add(wrapped)


def _noting(probe: Callable[..., object]) -> Callable[..., object]:
    @wraps(probe)
    def noted(path: object, *args: object, **options: object) -> object:
        if (observation := _current) and not _thread.is_paused:
            observation.add(path)
            if options.get("dir_fd") is not None:
                spoil()
        return probe(path, *args, **options)

    return noted


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if (observation := _current) is None or _thread.is_paused:
        return
    if event == "open":
        observation.add(args[0])
    elif event in _LISTINGS:
        observation.add("." if args[0] is None else args[0], is_listed=True)
    elif sys.version_info >= (3, 13) and event == "pathlib.Path.glob":
        _glob_again(*args)
    elif event in _BEYOND_SIGHT:
        spoil()


if sys.version_info >= (3, 13):

    def _glob_again(directory: os.PathLike[str], pattern: object) -> None:
        """Make the same probes in sight, since pathlib keeps its own reference to ``lstat``."""
        import glob

        glob.glob(str(pattern), root_dir=directory, recursive=True, include_hidden=True)
