"""What has changed in a project since a server last heard about it."""

from __future__ import annotations

import contextlib
import filecmp
import fnmatch
import glob
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_defence.servers.spec import Spec
from pytest_defence.system.process import Deadline

_UNREAD = frozenset({".git", ".hg", ".svn", "__pycache__"})
_INSTALL_RECORDS = ("lib/*/site-packages", ".package-lock.json", "composer/installed.json")
_SCRIPT_OR_CONFIG = re.compile(r"\.(?:py|[cm]?js|php|phar|jar|rb|neon|xml|dist|toml|ya?ml|json)$")
_CLOCK_TICK_NS = 50_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000


class Change(IntEnum):
    """Numbered as in the Language Server Protocol."""

    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Tree(NamedTuple):
    """A project at one moment, by absolute path."""

    files: Mapping[str, object]
    setup: Mapping[str, object]
    """The server itself, its config, and installed packages. A change here needs a restart."""

    def changes_since(self, earlier: Tree) -> dict[str, Change]:
        return dict.fromkeys(earlier.files.keys() - self.files.keys(), Change.DELETED) | {
            path: Change.CHANGED if path in earlier.files else Change.CREATED
            for path, stamp in self.files.items()
            if stamp is None or earlier.files.get(path) != stamp
        }


def scan(spec: Spec, deadline: Deadline) -> Tree:
    is_config = re.compile("|".join(map(fnmatch.translate, spec.config_names)) or "$^").match
    now = time.time_ns()
    files: dict[str, object] = {}
    setup: dict[str, object] = {}
    environments = [sys.prefix, *filter(None, [spec.environ.get("VIRTUAL_ENV")])]
    for entry in _walk(spec.project, environments):
        deadline.slice()
        with contextlib.suppress(OSError):
            files[entry.path] = _settled(entry.stat(), now)
            if is_config(entry.name):
                setup[entry.path] = hashlib.sha256(Path(entry.path).read_bytes()).digest()
    for path in _setup_paths(spec, environments):
        with contextlib.suppress(OSError):
            setup.setdefault(path, _stamp(os.stat(path)))
    return Tree(files, setup)


def unsaved(mirror: Path, project: Path) -> list[str]:
    """The files of a mirror that the project lacks, or holds with other contents."""
    if mirror == project:
        return []
    names = [
        os.path.relpath(entry.path, mirror)
        for entry in _walk(str(mirror), [])
        if not entry.is_symlink()
    ]
    _, different, absent = filecmp.cmpfiles(mirror, project, names, shallow=False)
    filecmp.clear_cache()
    return different + absent


def _walk(root: str, environments: list[str]) -> Iterator[os.DirEntry[str]]:
    """Each regular file. Directories of installed packages go to ``environments`` instead."""
    pending = [root]
    while pending:
        directory = pending.pop()
        try:
            with os.scandir(directory) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if directory != root and _holds_packages(directory, entries):
            environments.append(directory)
        elif directory == root or "CACHEDIR.TAG" not in entries:
            for name, entry in entries.items():
                with contextlib.suppress(OSError):
                    if entry.is_file():
                        yield entry
                    elif entry.is_dir(follow_symlinks=False) and name not in _UNREAD:
                        pending.append(entry.path)


def _holds_packages(directory: str, entries: Mapping[str, object]) -> bool:
    if directory.endswith("/vendor"):
        return "autoload.php" in entries
    return directory.endswith("/node_modules") or "pyvenv.cfg" in entries or "conda-meta" in entries


def _setup_paths(spec: Spec, environments: list[str]) -> Iterator[str]:
    yield spec.argv[0]
    for word in spec.argv[1:]:
        if _SCRIPT_OR_CONFIG.search(word):
            yield os.path.join(spec.cwd, word.rpartition("=")[2])
    for environment in environments:
        for record in _INSTALL_RECORDS:
            yield from glob.glob(f"{glob.escape(environment)}/{record}")
    for pattern in spec.fingerprint_paths:
        for name in glob.glob(pattern, root_dir=spec.project, recursive=True):
            path = os.path.join(spec.project, name)
            yield from (e.path for e in _walk(path, [])) if os.path.isdir(path) else [path]


def _settled(status: os.stat_result, now: int) -> object:
    """A file's stamp, or ``None`` if it is so fresh that another write could leave it the same."""
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_CLOCK_TICK_NS
    return None if abs(now - status.st_ctime_ns) < tick else _stamp(status)


def _stamp(status: os.stat_result) -> object:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
