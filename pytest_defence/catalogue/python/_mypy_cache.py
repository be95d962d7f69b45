"""Keeps mypy's incremental cache from hiding a change.

mypy takes a file for unchanged if its size and the whole second of its mtime are. So the digest
of each source is kept beside the cache. For one that would deceive it, mypy is shown a copy with
another time.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.errors import ToolFault
from pytest_defence.system.directories import make_private
from pytest_defence.system.files import HAS_CHANGE_TIME, remove_tree, stamp_at, walk
from pytest_defence.system.locks import holding
from pytest_defence.system.paths import joinpath, relpath

INSTALLED = "/site-packages/"
_MOST_SHADOWS = 16


class Cache:
    """One run's use of a cache. If mypy writes to it and is cut short, the next starts afresh."""

    def __init__(self, directory: Path, root: Path, *, afresh: bool, may_shadow: bool) -> None:
        self.directory = directory / "mypy"
        self._digests = directory / "sources-v2.json"
        self._root = root
        self._started, self._recorded = time.time_ns(), 0
        try:
            self._recorded = self._digests.stat().st_mtime_ns
            self._known: dict[str, list[str]] = json.loads(self._digests.read_bytes())
            deceiving = [name for name, seen in self._known.items() if self._deceives(name, *seen)]
        except (OSError, ValueError, TypeError, AttributeError):
            afresh = True
        self._digests.unlink(missing_ok=True)
        if afresh or len(deceiving) > (_MOST_SHADOWS if may_shadow else 0):
            self._known, deceiving = {}, []
            remove_tree(self.directory)
        self.shadows = list(_shadows([root / name for name in deceiving], directory / "shadows"))
        """The arguments that have mypy read those copies."""

    def record(self, sources: Iterable[str]) -> None:
        """Note what mypy has just read. A file that may have changed under it gets no digest."""
        with contextlib.suppress(OSError):
            for name in sources:
                path = joinpath(self._root, name)
                digest, status = _digest(path), os.stat(path)
                settled = status.st_ctime_ns < self._started
                self._known[name] = [_stamp(status), digest if settled else ""]
            self._digests.write_text(json.dumps(self._known), "utf-8")

    def keep_if_untouched(self) -> None:
        """Keep the cache after a run that was cut short, unless mypy had begun to write to it."""
        with contextlib.suppress(OSError):
            # Just to open its databases, SQLite makes an empty log and a `-shm` file for each.
            files = (entry.stat() for entry in walk(self.directory) if entry.name[-4:] != "-shm")
            if all(file.st_mtime_ns < self._recorded for file in files if file.st_size):
                self.record(())

    def _deceives(self, name: str, stamp: str, digest: str) -> bool:
        path = joinpath(self._root, name)
        return os.path.isfile(path) and _stamp(os.stat(path)) == stamp and _digest(path) != digest


@contextlib.contextmanager
def held_cache(batch: Batch, part: int, *, afresh: bool) -> Iterator[Cache | None]:
    """The cache for one part of a program, or ``None`` if it is in use or cannot be written."""
    program = os.fsencode(relpath(batch.cwd, batch.root))
    directory = batch.cache_dir / f"{hashlib.sha256(program).hexdigest()[:16]}-{part}"
    with contextlib.ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            free = stack.enter_context(holding(directory, wait=False))
            if free:
                stack.callback(remove_tree, directory / "shadows")
            may_shadow = not any(word.startswith(("--sha", "@")) for word in batch.settings.args)
            cache = (
                Cache(directory, batch.root, afresh=afresh, may_shadow=may_shadow) if free else None
            )
        except OSError:
            cache = None
        try:
            yield cache
        except ToolFault:
            if cache:
                cache.keep_if_untouched()
            raise


def _shadows(sources: Sequence[Path], directory: Path) -> Iterator[str]:
    """Copy some sources, each with a time that follows from its content, and yield the options."""
    for number, source in enumerate(sources):
        make_private(directory)
        data, copy = source.read_bytes(), directory / str(number)
        copy.write_bytes(data)
        second = int(hashlib.sha256(data).hexdigest()[:7], 16)
        os.utime(copy, (second, second))
        yield from ("--shadow-file", str(source), str(copy))


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {int(status.st_mtime)}"


def _digest(path: str) -> str:
    """Identify a source's content. Installed ones are many, so their change times stand for it."""
    if INSTALLED in path and HAS_CHANGE_TIME:
        return repr(stamp_at(path))
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
