"""Which files a directory holds: git's answer, or else a walk that honours ``.gitignore``."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_defence.system import git
from pytest_defence.text import decode, split_lines
from pytest_defence.tree.globs import Globs

_NEVER_WALKED = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__"})
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")

_Ignores = Sequence[tuple[str, Globs]]


@dataclass
class Listing:
    """Files found under a root, by their project-relative names."""

    root: Path
    files: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    """Those of the files that are symbolic links."""
    unreadable: list[str] = field(default_factory=list)
    """Directories that could not be listed."""

    def __post_init__(self) -> None:
        self._base = os.path.join(self.root, "")

    def add_directory(self, directory: str) -> None:
        prefix = "" if directory == "." else f"{directory}/"
        listed = False
        for name in git.listed_files(f"{self.root}/{prefix}", self.unreadable.append):
            listed = True
            self.add_file(prefix + name)
        if not listed:  # There is no git, or it ignores the directory that we were pointed at.
            for file in self._walk(prefix, self._ignores_above(prefix)):
                self.add_file(file)
        if linked := tuple(f"{link}/" for link in self.links):
            # A tracked directory may since have become a link, to anywhere.
            self.files = {file for file in self.files if not file.startswith(linked)}

    def add_file(self, file: str) -> None:
        try:
            mode = os.lstat(self._base + file).st_mode
        except (FileNotFoundError, NotADirectoryError):  # Tracked, but deleted.
            return
        except OSError:  # The engine will say why it cannot be read.
            mode = 0
        if stat.S_ISLNK(mode):
            self.links.add(file)
        if not stat.S_ISDIR(mode):  # Else a submodule, which is another project.
            self.files.add(file)

    def _walk(self, prefix: str, ignores: _Ignores) -> Iterator[str]:
        pending = [(prefix, ignores)]
        while pending:
            prefix, ignores = pending.pop()
            ignores = [*self._ignores_in(prefix), *ignores]
            try:
                entries = list(os.scandir(f"{self.root}/{prefix}"))
            except OSError:
                self.unreadable.append(prefix)
                continue
            for entry in entries:
                name = prefix + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    if not _ignored(name, ignores):
                        yield name
                elif not (_is_foreign(entry) or _ignored(f"{name}/", ignores)):
                    pending.append((f"{name}/", ignores))

    def _ignores_above(self, prefix: str) -> _Ignores:
        parts = prefix.split("/")[:-1]
        above = ["".join(f"{part}/" for part in parts[:i]) for i in reversed(range(len(parts)))]
        return [each for directory in above for each in self._ignores_in(directory)]

    def _ignores_in(self, prefix: str) -> _Ignores:
        path = f"{self.root}/{prefix}.gitignore"
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return []
        lines = split_lines(decode(Path(path).read_bytes(), "replace"))
        trimmed = (line if line.endswith("\\ ") else line.rstrip(" ") for line in lines)
        return [(prefix, Globs([line for line in trimmed if line and line[0] != "#"], "gitignore"))]


def _ignored(name: str, ignores: _Ignores) -> bool:
    """The nearest ``.gitignore`` with an opinion decides."""
    decisions = (globs.decide(name[len(prefix) :]) for prefix, globs in ignores)
    return next((each for each in decisions if each is not None), False)


def _is_foreign(directory: os.DirEntry[str]) -> bool:
    markers = (f"{directory.path}/{marker}" for marker in _ENVIRONMENT_MARKERS)
    return directory.name in _NEVER_WALKED or any(map(os.path.exists, markers))
