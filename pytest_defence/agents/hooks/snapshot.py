"""Records the files as a turn begins: a commit, and copies of the files that differ from it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.agents.hooks import notes
from pytest_defence.agents.hooks.switches import switched_off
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
    """The commit at HEAD, or ``None`` outside git and before the first commit."""
    copies: dict[str, Version] = {}
    stamps: dict[str, Stamp] = {}
    """The stamps of the files that there was no room to copy. One that changes counts as new."""
    switches: list[str] | None = None
    """What was already switched off, or ``None`` if that is not known."""

    @classmethod
    def take(cls, root: Path, cwd: Path) -> Snapshot:
        commit = git.head(root)
        names = _differing(root, commit)
        stamps = _stamps(root, names)
        copies, room = dict.fromkeys(names - stamps.keys(), ABSENT), ALL_COPIES
        for name in sorted(stamps, key=stamps.__getitem__):
            size = stamps[name][0]
            if size <= min(room, LARGEST_COPY):
                with contextlib.suppress(OSError):
                    copies[name] = read_version(root / name)
                    room -= size
                    del stamps[name]
        return cls(root, cwd, commit, copies, stamps, switched_off(root))

    @classmethod
    def from_note(cls, note: dict[str, Any]) -> Snapshot:
        stamps = {name: tuple(fields) for name, fields in note["stamps"].items()}
        root, cwd = Path(note["root"]), Path(note["cwd"])
        copies = notes.unpacked(note["copies"])
        return cls(root, cwd, note["commit"], copies, stamps, note.get("switches"))

    def as_note(self) -> dict[str, Any]:
        places = {"root": str(self.root), "cwd": str(self.cwd)}
        return self._asdict() | places | {"copies": notes.packed(self.copies)}

    def changes(self) -> dict[Path, Version]:
        """Return the old version of each file that has changed since the snapshot."""
        others = _differing(self.root, self.commit) - self.copies.keys() - self.stamps.keys()
        old = dict.fromkeys(others, ABSENT) | self.copies
        if self.commit and others:
            old |= files_in(self.root, self.commit, others)
        changes = {
            name: version for name, version in old.items() if self._differs_from(name, version)
        }
        new_stamps = _stamps(self.root, self.stamps)
        changes |= {
            name: ABSENT
            for name, old_stamp in self.stamps.items()
            if new_stamps.get(name) != old_stamp
        }
        return {
            self.root / name: version
            for name, version in changes.items()
            if version.kind != "other"
        }

    def new_switches(self) -> list[str]:
        """Describe what has been switched off since the snapshot."""
        if self.switches is None:
            return []
        return [switch for switch in switched_off(self.root) if switch not in self.switches]

    def _differs_from(self, name: str, version: Version) -> bool:
        try:
            current = read_version(self.root / name)
        except OSError:
            return True  # The engine will say why it cannot be read.
        if current.kind == "other":  # A submodule, unless it has taken a file's place.
            return version.kind == "file"
        return not current.reads_as(version) or _is_executable(current) != _is_executable(version)


def _differing(root: Path, commit: str | None) -> set[str]:
    return git.differing_from(root, commit) if commit else Disk(root).files().files


def _stamps(root: Path, names: Iterable[str]) -> dict[str, Stamp]:
    return {name: stamp(status) for name, status in statuses(root, names) if status}


def _is_executable(version: Version) -> bool:
    return bool((version.mode or 0) & 0o100)
