"""Knows the names in each directory of a project. One whose stamp is unchanged is not listed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from pytest_defence.system.files import is_settled, statuses
from pytest_defence.system.links import is_link_entry
from pytest_defence.system.store import Namespace, Store
from pytest_defence.text import containing
from pytest_defence.tree.names import DirectoryCache, directories_of

_BYTECODE = "__pycache__"
"""It comes and goes with every test run, and no tool looks for it."""
_FILE, _DIRECTORY, _LINK = "fdl"
_ENTRY = "directories"
_Rows = dict[str, list[str]]
"""Each directory's stamp, if that is settled, and its text."""


class Layout(DirectoryCache):
    """The directories that hold some files. Each is a text: ``/``, a kind and a name, repeated."""

    def __init__(self, root: Path, directories: Iterable[str], known: _Rows) -> None:
        super().__init__(root)
        self.namespace = _namespace(root)
        self._rows: _Rows = {}
        self._has_changed = self._has_gaps = False
        for directory, status in statuses(root, directories):
            label = f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_ino}" if status else ""
            row = known.get(directory)
            if not (label and row and row[0] == label):
                self._has_changed = True
                text = _names_in(f"{self._root}/{directory}")
                row = [label if status and is_settled(status) else "", text] if text else None
            if row:
                self._rows[directory] = row
            else:
                self._has_gaps = True

    @classmethod
    def recalled(cls, root: Path, store: Store, files: Iterable[str]) -> Layout:
        """Return the layout around some files, starting from the last that was stored."""
        known = json.loads(store.get(_namespace(root), [_ENTRY]).get(_ENTRY, "{}"))
        return cls(root, [".", *sorted(directories_of(files))], known)

    def relisted(self) -> Layout:
        return Layout(Path(self._root), self._rows, self._rows)

    @property
    def fresh(self) -> dict[str, str]:
        """The entry to store, if any directory had to be listed."""
        return {_ENTRY: json.dumps(self._rows)} if self._has_changed else {}

    @cached_property
    def digest(self) -> str:
        """A hash that changes whenever anything comes or goes in these directories."""
        text = "\0".join([*self._rows, *(row[1] for row in self._rows.values())])
        return hashlib.sha256(os.fsencode(text)).hexdigest()

    def __missing__(self, directory: str) -> frozenset[str] | None:
        row = self._rows.get(directory or ".")
        if row is None:
            return super().__missing__(directory)
        names = frozenset(entry[1:] for entry in row[1].lower().split("/"))
        return self.setdefault(directory, names)

    def holders(self, names: Collection[str]) -> list[str] | None:
        if self._has_gaps:
            return None
        found = containing(self._lines, [f"{name}/" for name in names])
        return [self._lines[line] for line in found]

    def settles(self, name: str) -> bool:
        """Tell whether ``digest`` would change if a file came or went at this name."""
        directory = "."
        for part in name.rstrip("/").split("/"):
            if directory not in self._rows or part in ("", ".", "..", _BYTECODE):
                return False
            text = self._rows[directory][1]
            if f"/{_LINK}{part}/" in text:
                return False
            if f"/{_DIRECTORY}{part}/" not in text:  # The system may take another spelling for it.
                return part.isascii() and f"/{_DIRECTORY}{part.lower()}/" not in text.lower()
            directory = part if directory == "." else f"{directory}/{part}"
        return True

    @cached_property
    def _lines(self) -> dict[str, str]:
        """Maps a line for each directory, with its names in lower case, to that directory."""
        rows = enumerate(self._rows.items())
        return {f"{row[1].lower()}{number}": name for number, (name, row) in rows if number}


def _namespace(root: Path) -> Namespace:
    return Namespace(b"layout of " + os.fsencode(root))


def _names_in(directory: str) -> str | None:
    """Describe what a directory holds. It has no text if it cannot be listed."""
    with contextlib.suppress(OSError), os.scandir(directory) as entries:
        names = [_kind_of(entry) + entry.name for entry in entries if entry.name != _BYTECODE]
        return "/".join(["", *sorted(names), ""])
    return None


def _kind_of(entry: os.DirEntry[str]) -> str:
    if is_link_entry(entry):
        return _LINK
    return _DIRECTORY if entry.is_dir() else _FILE
