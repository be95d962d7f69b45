"""Inputs as they are now, under names that are the same in every clone and environment.

Inputs are read where the tool will read them, and named as they are in the project itself. So a
verdict reached in a sandbox serves the disk, and the reverse, only if the tool saw the same there.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark, Variable
from pytest_defence.adapters.pyproject import is_pyproject, part_of
from pytest_defence.engine.cache.digests import Digests
from pytest_defence.engine.inputs import listed
from pytest_defence.system.files import TICK_NS, Stamp, stamp_at, walk
from pytest_defence.system.paths import joinpath, realpath, relpath, slashed


class Unkeyable(Exception):
    """The adapter cannot say what its tool will read."""


class State:
    """Describes inputs, and remembers the stamp of each file that it has looked at."""

    def __init__(self, batch: Batch, digests: Digests, *, watches: bool = True) -> None:
        self._tree, self._digests, self._watches = batch.tree, digests, watches
        self._env, self._tables = batch.settings.env, batch.adapter.pyproject_tables
        self._watched: dict[str, Stamp | None] = {}
        self._is_absent: dict[str, bool] = {}
        self._lines: dict[str, str] = {}
        self._spelled: dict[Input, str] = {}
        self._top = slashed(batch.packages[-1]) if batch.packages else slashed(batch.home)
        self._anchors = {"<root>": slashed(batch.home), "<top>": self._top}
        self._sandbox = str(batch.root).removesuffix(str(batch.home))

    def anchor_tool(self, prefix: str) -> None:
        """Name the files of a tool's installation from its top, unless the project is in there."""
        if prefix and not f"{self._top}/".startswith(joinpath(prefix, "")):
            self._anchors["<tool>"] = self._tree.at_home(prefix)

    def name(self, path: str) -> str:
        """Name a path from its anchor. It stays absolute outside the repository and the tool."""
        path = self._tree.at_home(path)
        for anchor, place in self._anchors.items():
            if path.startswith(place) and path[len(place) : len(place) + 1] in "/":
                return anchor + path[len(place) :]
        return path

    def portable(self, text: str) -> str:
        """Return ``text`` with each path in it written as ``name`` writes it."""
        text = self._tree.at_home(text)
        for anchor, place in self._anchors.items():
            if place in text:
                text = re.sub(rf"(?<![\w./>-]){re.escape(place)}(?![\w.-])", anchor, text)
        return text

    def stamp(self, path: str) -> Stamp | None:
        exists = os.access(path, os.F_OK)  # Most do not, and this is quicker than a failing stat.
        return self._watched.setdefault(path, stamp_at(path) if exists else None)

    def content(self, path: str) -> str | None:
        if (seen := self.stamp(path)) is None:
            return None
        return self._digests.of(path, seen) if seen[0] and os.path.isfile(path) else "empty"

    def below(self, directory: str) -> list[tuple[str, str]]:
        """List a directory's files and digests. A sandbox lacks some, so list the real one too."""
        tops = {directory, self._tree.at_home(directory)}
        found = {relpath(entry, top) for top in tops for entry in walk(top)}
        paths = {n: f"{directory}/{n}" for n in sorted(found) if "__pycache__" not in n}
        self._expect(paths.values())
        contents = {name: self.content(p) for name, p in paths.items() if not os.path.isdir(p)}
        return [(name, content) for name, content in contents.items() if content]

    def described(self, declared: Iterable[Input]) -> list[object]:
        """Describe each input that exists, by its name and its content."""
        found: list[object] = []
        for entry in declared:
            if entry is UNKNOWN:
                raise Unkeyable
            if isinstance(entry, Landmark):
                if not self._lacks(entry.path.rpartition("/")[0]):
                    paths = (entry.path + ending for ending in entry.endings)
                    found += [self._landmark(path) for path in paths if self.stamp(path)]
            elif isinstance(entry, Variable):
                found.append(self.portable(repr(self._env.get(entry.name, os.getenv(entry.name)))))
            elif isinstance(entry, Inventory):
                names = listed(entry, self.stamp if self._watches else bool)
                found.append((self.name(entry.path), sorted(names)))
            elif not isinstance(entry, Path):
                found.append(self.portable(str(entry)))
            elif content := self.content(path := slashed(entry)):
                if self._tables is not None and is_pyproject(path) and content != "empty":
                    content = part_of(entry.read_bytes(), self._tables)
                found.append((self.name(path), content, entry.is_dir() and self.below(path)))
        return found

    def configs(self, declared: Iterable[Input]) -> list[object]:
        """Describe configs. The meaning of one outside the repository depends on where that is."""
        declared = list(declared)
        paths = (slashed(entry) for entry in declared if isinstance(entry, Path))
        is_outside = any(self.stamp(path) and self.name(path)[0] != "<" for path in paths)
        described = self.described(declared)
        if is_outside:
            described.append(self._top)
        return described

    def listing(self, inputs: Iterable[Input]) -> str:
        """Return the inputs as text that can be stored, with a line for each."""
        return "\n".join(dict.fromkeys(map(self._line, inputs)))

    def of_listing(self, listing: str) -> str:
        """Describe the inputs in a stored listing, as they are now."""
        lines = listing.split("\n") if listing else ()
        known = self._lines
        if new := {line: self.input_of(line) for line in lines if line not in known}:
            self._expect(slashed(entry) for entry in new.values() if isinstance(entry, Path))
            known |= {line: ascii(self.described([entry])) for line, entry in new.items()}
        return "".join(map(known.__getitem__, lines))

    def is_current(self) -> bool:
        """Whether every file that was looked at is still as it was, or still absent."""
        return all(stamp_at(path) == seen for path, seen in self._watched.items())

    def is_older_than(self, moment_ns: int) -> bool:
        """Whether nothing that was looked at has been written, made or removed since then."""
        absent = (path for path, seen in self._watched.items() if not seen)
        # Directories such as /tmp are never still, so only the repository's and the tool's count.
        parents = {_nearest(path) for path in absent if self.name(path)[0] == "<"}
        stamps = self._watched | {parent: stamp_at(parent) for parent in parents}
        late = (path for path, seen in stamps.items() if seen and seen[2] > moment_ns - TICK_NS)
        return all(self._sandbox and realpath(p).startswith(self._sandbox) for p in late)

    def _lacks(self, directory: str) -> bool:
        """Tell whether a directory is absent. One watch then stands for all that it lacks."""
        if directory not in self._is_absent:
            above = directory.rpartition("/")[0]
            is_absent = bool(above) and self._lacks(above)
            if above and not (is_absent or os.access(directory, os.F_OK)):
                is_absent = not self.stamp(directory)
            self._is_absent[directory] = is_absent
        return self._is_absent[directory]

    def _landmark(self, path: str) -> str:
        """Name a landmark and its link's target. A sandbox's own links do not count."""
        name, at_home = self.name(path), self._tree.at_home(path).rstrip("/")
        return f"{name} {self.name(realpath(path))}" if os.path.islink(at_home) else name

    def _expect(self, paths: Iterable[str]) -> None:
        self._digests.expect((path, seen) for path in paths if (seen := self.stamp(path)))

    def _line(self, entry: Input) -> str:
        if line := self._spelled.get(entry):
            return line
        if entry is UNKNOWN:
            raise Unkeyable
        if isinstance(entry, Landmark | Inventory):
            fields: list[object] = [self.name(entry.path), entry[1]]
        elif isinstance(entry, Variable):
            fields = [None, None, entry.name]
        else:
            fields = [self.name(slashed(entry))] if isinstance(entry, Path) else [None, entry]
        return self._spelled.setdefault(entry, json.dumps(fields))

    def input_of(self, line: str) -> Input:
        """Return the input that a line of a listing stands for."""
        name, *more = json.loads(line)
        if name is None:
            return Variable(more[1]) if more[1:] else str(more[0])
        anchor, slash, rest = name.partition("/")
        place = self._anchors.get(anchor, "")
        # A sandbox repeats the project, and links to the rest of the repository.
        path = (self._sandbox + place if anchor in ("<root>", "<top>") else place) + slash + rest
        if not more:
            return Path(path)
        return Inventory(path, more[0]) if isinstance(more[0], str) else Landmark(path, (*more[0],))


def _nearest(path: str) -> str:
    """Return the directory whose stamp would change if a file were removed from this path."""
    path = os.path.dirname(path)
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path
