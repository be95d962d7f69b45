"""The state of each file of a run, as it was before any tool was given the file.

A file's digest is remembered by its stamp, so an unchanged one is not read again. The others are
read when a validator first asks, so that one tool can start before another's files are hashed.
"""

from __future__ import annotations

import json
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pytest_defence.engine.cache.digests import Digests, label_of
from pytest_defence.model import NoVerdict, Skipped
from pytest_defence.system import observing
from pytest_defence.system.files import Stamp, stamp, statuses
from pytest_defence.system.paths import slashed
from pytest_defence.tree import Tree, snapshot
from pytest_defence.tree.snapshot import Snapshot

_SWEEP = "a sweep"
"""The entry that holds many digests, which is quicker to read than an entry for each."""
_MOST_LEFT_OUT_OF_A_SWEEP, _MOST_IN_A_SWEEP = 64, 2**16


class Snapshots:
    """Only the ``keyed`` files get digests. ``limit`` is the size of the largest to be checked."""

    def __init__(
        self,
        tree: Tree,
        digests: Digests,
        keyed: Collection[str],
        others: Iterable[str],
        limit: int,
    ) -> None:
        self._root, self._home = slashed(tree.root), slashed(tree.home)
        self._digests, self._limit = digests, limit
        stamps = _stamps(tree.root, keyed, limit) if self._root == self._home else {}
        self._lasting = {
            file: Snapshot(stamps[file], digest, True)
            for file, digest in self._remembered(stamps).items()
        }
        """The snapshots whose digests hold for as long as their stamps do."""
        self._new: list[str] = []
        self._unread = {file: stamps[file] for file in stamps.keys() - self._lasting}
        self._taken: dict[str, Snapshot | Skipped | NoVerdict] = dict(self._lasting)
        for file in keyed:
            if file not in stamps:
                self._taken[file] = snapshot.take(self._root, file, limit, home=self._home)
        for file in others:
            seen = snapshot.take(self._root, file, limit)
            if isinstance(seen, Snapshot) and not seen.settled:  # Only a digest can show a change.
                seen = snapshot.take(self._root, file, limit, home=self._home)
            self._taken[file] = seen

    def __len__(self) -> int:
        return len(self._taken) + len(self._unread)

    def of(self, files: Iterable[str]) -> Mapping[str, Snapshot | Skipped | NoVerdict]:
        """Return these files' snapshots, among others. One that no tool may have has a verdict."""
        with observing.paused():  # It has noted their stamps.
            for file in filter(self._unread.__contains__, files if self._unread else ()):
                self._taken[file] = self._read(file, self._unread.pop(file))
        return self._taken

    def size(self, files: Iterable[str]) -> int:
        return sum(map(self._size_of, files))

    def unread_bytes(self, files: Iterable[str]) -> int:
        """Return the size of those files that have yet to be hashed."""
        unread = self._unread
        return sum(unread[file][0] for file in files if file in unread) if unread else 0

    def is_current(self, file: str) -> bool:
        """Tell whether a file is still as its snapshot has it."""
        seen = self._taken[file]
        return isinstance(seen, Snapshot) and snapshot.is_current(
            self._root, file, seen, self._home
        )

    def close(self) -> None:
        """Hand on the new digests to be stored, and free the memory of a large sweep."""
        fresh, lasting = self._digests.fresh, self._lasting
        if len(self._new) > _MOST_LEFT_OUT_OF_A_SWEEP and len(lasting) <= _MOST_IN_A_SWEEP:
            rows = {file: [*seen.stamp, seen.digest] for file, seen in lasting.items()}
            fresh[_SWEEP] = json.dumps(rows)
        else:
            fresh |= {
                label_of(file, lasting[file].stamp): lasting[file].digest for file in self._new
            }
        self._taken, self._unread, self._lasting, self._new = {}, {}, {}, []

    def _size_of(self, file: str) -> int:
        if file in self._unread:
            return self._unread[file][0]
        seen = self._taken[file]
        return seen.stamp[0] if isinstance(seen, Snapshot) else 0

    def _read(self, file: str, first: Stamp) -> Snapshot | Skipped | NoVerdict:
        seen = snapshot.take(self._root, file, self._limit, home=self._home)
        if isinstance(seen, Snapshot) and seen.stamp != first:
            return Snapshot(first, "saved during the run", True)  # So it is never current.
        if isinstance(seen, Snapshot) and seen.settled:
            self._lasting[file] = seen
            self._new.append(file)
        return seen

    def _remembered(self, stamps: Mapping[str, Stamp]) -> dict[str, str]:
        known = {}
        if len(stamps) > _MOST_LEFT_OUT_OF_A_SWEEP:
            for entry in self._digests.stored([_SWEEP]).values():
                rows = json.loads(entry).items()
                known = {file: row[4] for file, row in rows if stamps.get(file) == tuple(row[:4])}
        labels = {label_of(file, stamps[file]): file for file in stamps.keys() - known}
        found = self._digests.stored(labels)
        return known | {labels[label]: digest for label, digest in found.items()}


def _stamps(root: Path, files: Iterable[str], limit: int) -> dict[str, Stamp]:
    """Return the stamps of the regular files that are small enough to be checked."""
    return {
        file: stamp(status)
        for file, status in statuses(root, files)
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= limit
    }
