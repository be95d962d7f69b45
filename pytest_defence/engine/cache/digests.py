"""The digests of files, remembered by their stamps so that an unchanged one is not read again."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_defence.model import NoVerdict, Skipped
from pytest_defence.system import observing
from pytest_defence.system.files import Stamp, is_settled, stamp, stamp_at, statuses
from pytest_defence.system.paths import slashed
from pytest_defence.system.store import Namespace, Store
from pytest_defence.tree import Tree, snapshot
from pytest_defence.tree.snapshot import Snapshot

_READ_EACH_TIME_BYTES = 2**15
"""To read so little is quicker than to ask for one digest."""
_MOST_HASHED_BYTES = 2**29
_SWEEP = "a sweep"
_MOST_LEFT_OUT_OF_A_SWEEP, _MOST_IN_A_SWEEP = 64, 2**16


class Survey(NamedTuple):
    files: Collection[str]
    limit: int
    """The size of the largest file that may be checked."""
    stamps: Mapping[str, Stamp]
    remembered: dict[str, str]


class Digests:
    """Only a settled stamp is remembered: a second write in the same instant might not show."""

    def __init__(self, tree: Tree, store: Store) -> None:
        self._tree, self._store = tree, store
        self._root, self._home = slashed(tree.root), slashed(tree.home)
        self.namespace = Namespace(b"digests of " + os.fsencode(self._home))
        self.fresh: dict[str, str] = {}
        self._known: dict[str, str] = {}

    def survey(self, files: Collection[str], limit: int) -> Survey:
        """Find which of some files have a digest that is remembered. None of them is read."""
        stamps = _stamps(self._tree.root, files, limit) if self._root == self._home else {}
        return Survey(files, limit, stamps, self._remembered(stamps))

    def snapshots(self, survey: Survey) -> dict[str, Snapshot | Skipped | NoVerdict]:
        """Return what ``snapshot.take`` gives for each file, reading only those not remembered."""
        files, limit, stamps, remembered = survey
        taken: dict[str, Snapshot | Skipped | NoVerdict] = {
            file: Snapshot(stamps[file], digest, True) for file, digest in remembered.items()
        }
        lasting = {}
        with observing.paused():  # The survey has noted these.
            for file in [file for file in stamps if file not in taken]:
                seen = taken[file] = snapshot.take(self._root, file, limit, home=self._home)
                if isinstance(seen, Snapshot) and seen.settled and seen.stamp == stamps[file]:
                    lasting[file] = seen.digest
        for file in [file for file in files if file not in taken]:
            taken[file] = snapshot.take(self._root, file, limit, home=self._home)
        if len(lasting) > _MOST_LEFT_OUT_OF_A_SWEEP and len(stamps) <= _MOST_IN_A_SWEEP:
            rows = {
                file: [*stamps[file], digest] for file, digest in (remembered | lasting).items()
            }
            self.fresh[_SWEEP] = json.dumps(rows)
        else:
            self.fresh |= {_label(file, stamps[file]): digest for file, digest in lasting.items()}
        return taken

    def _remembered(self, stamps: Mapping[str, Stamp]) -> dict[str, str]:
        """Return the digests that are known. Many are quicker to read as one entry."""
        known = {}
        if len(stamps) > _MOST_LEFT_OUT_OF_A_SWEEP:
            for entry in self._store.get(self.namespace, [_SWEEP]).values():
                rows = json.loads(entry).items()
                known = {file: row[4] for file, row in rows if stamps.get(file) == tuple(row[:4])}
        labels = {_label(file, stamps[file]): file for file in stamps.keys() - known}
        found = self._store.get(self.namespace, labels)
        return known | {labels[label]: digest for label, digest in found.items()}

    def expect(self, stamps: Iterable[tuple[str, Stamp]]) -> None:
        """Fetch in one query the digests that ``of`` is about to be asked for."""
        labels = [_label(self._tree.at_home(path), seen) for path, seen in stamps]
        self._known |= self._store.get(self.namespace, labels)

    def of(self, path: str, seen: Stamp) -> str:
        """Return the digest of a regular file. One that cannot be hashed goes by its stamp."""
        at_home = self._tree.at_home(path)
        label = _label(at_home, seen)
        if label not in self._known and seen[0] > _READ_EACH_TIME_BYTES:
            self.expect([(path, seen)])
        if label in self._known:
            return self._known[label]
        if seen[0] > _MOST_HASHED_BYTES or not os.access(path, os.R_OK):
            return label
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            lasting = is_settled(status) and stamp(status) == seen == stamp_at(at_home)
            digest = snapshot.digest_of(file.fileno(), status, self._home)
        if lasting:
            self._known[label] = self.fresh[label] = digest
        return digest


def _label(name: str, seen: Stamp) -> str:
    size, modified, changed, inode = seen
    return f"{size} {modified} {changed} {inode} {name}"


def _stamps(root: Path, files: Iterable[str], limit: int) -> dict[str, Stamp]:
    """Return the stamps of the regular files that are small enough to be checked."""
    return {
        file: stamp(status)
        for file, status in statuses(root, files)
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= limit
    }
