"""The digests of files, remembered by their stamps so that an unchanged one is not read again."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable

from pytest_defence.system.files import Stamp, is_settled, stamp, stamp_at
from pytest_defence.system.paths import slashed
from pytest_defence.system.store import Namespace, Store
from pytest_defence.tree import Tree, snapshot

_READ_EACH_TIME_BYTES = 2**15
"""To read so little is quicker than to ask for one digest."""
_MOST_HASHED_BYTES = 2**29


class Digests:
    """Only a settled stamp is remembered: a second write in the same instant might not show."""

    def __init__(self, tree: Tree, store: Store) -> None:
        self._tree, self._store = tree, store
        self._home = slashed(tree.home)
        self.namespace = Namespace(b"digests of " + os.fsencode(self._home))
        self.fresh: dict[str, str] = {}
        self._known: dict[str, str] = {}

    def stored(self, labels: Collection[str]) -> dict[str, str]:
        return self._store.get(self.namespace, labels)

    def expect(self, stamps: Iterable[tuple[str, Stamp]]) -> None:
        """Fetch in one query the digests that ``of`` is about to be asked for."""
        labels = [label_of(self._tree.at_home(path), seen) for path, seen in stamps]
        self._known |= self.stored(labels)

    def of(self, path: str, seen: Stamp) -> str:
        """Return the digest of a regular file. One that cannot be hashed goes by its stamp."""
        at_home = self._tree.at_home(path)
        label = label_of(at_home, seen)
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


def label_of(name: str, seen: Stamp) -> str:
    """Return the name under which a file's digest is stored."""
    size, modified, changed, inode = seen
    return f"{size} {modified} {changed} {inode} {name}"
