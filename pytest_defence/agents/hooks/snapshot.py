"""The files as they were when a turn began: a commit, and copies of those that differed from it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.agents.hooks import notes
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Stamp, Version, read_version, stamp, statuses
from pytest_defence.tree.commit import files_in
from pytest_defence.tree.disk import Disk

LARGEST_COPY = 2**20
ALL_COPIES = 16 * 2**20


class Snapshot(NamedTuple):
    root: Path
    cwd: Path
    commit: str | None
    """``None`` outside git, and before the first commit."""
    copies: dict[str, Version] = {}
    stamps: dict[str, Stamp] = {}
    """Of the files for which there was no room. One that changes counts as new."""

    @classmethod
    def take(cls, root: Path, cwd: Path) -> Snapshot:
        commit = git.head(root)
        names = _differing(root, commit)
        stamps = _stamps(root, names)
        copies, room = dict.fromkeys(names - stamps.keys(), ABSENT), ALL_COPIES
        for name in sorted(stamps, key=stamps.__getitem__):
            if (size := stamps[name][0]) <= min(room, LARGEST_COPY):
                with contextlib.suppress(OSError):
                    copies[name] = read_version(root / name)
                    room -= size
                    del stamps[name]
        return cls(root, cwd, commit, copies, stamps)

    @classmethod
    def from_note(cls, note: dict[str, Any]) -> Snapshot:
        stamps = {name: tuple(each) for name, each in note["stamps"].items()}
        root, cwd = Path(note["root"]), Path(note["cwd"])
        return cls(root, cwd, note["commit"], notes.unpacked(note["copies"]), stamps)

    def as_note(self) -> dict[str, Any]:
        places = {"root": str(self.root), "cwd": str(self.cwd)}
        return self._asdict() | places | {"copies": notes.packed(self.copies)}

    def changes(self) -> dict[Path, Version]:
        """What each file held that holds something else now."""
        others = _differing(self.root, self.commit) - self.copies.keys() - self.stamps.keys()
        old = dict.fromkeys(others, ABSENT) | self.copies
        old |= files_in(self.root, self.commit, others) if self.commit and others else {}
        changes = {name: each for name, each in old.items() if self._has_left(name, each)}
        now = _stamps(self.root, self.stamps)
        changes |= {name: ABSENT for name, then in self.stamps.items() if now.get(name) != then}
        return {self.root / name: each for name, each in changes.items() if each.kind != "other"}

    def _has_left(self, name: str, version: Version) -> bool:
        try:
            now = read_version(self.root / name)
        except OSError:
            return True  # The engine will say why it cannot be read.
        if now.kind == "other":  # A submodule, unless it has taken a file's place.
            return version.kind == "file"
        return not now.reads_as(version) or _is_executable(now) != _is_executable(version)


def _differing(root: Path, commit: str | None) -> set[str]:
    return git.differing_from(root, commit) if commit else Disk(root).files().files


def _stamps(root: Path, names: Iterable[str]) -> dict[str, Stamp]:
    return {name: stamp(status) for name, status in statuses(root, names) if status}


def _is_executable(version: Version) -> bool:
    return bool((version.mode or 0) & 0o100)
