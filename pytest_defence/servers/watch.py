"""What has changed in a project since a server last heard about it."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_defence.servers.spec import Spec
from pytest_defence.system.files import HAS_CHANGE_TIME, is_settled, stamp, walk
from pytest_defence.system.paths import joinpath, slashed
from pytest_defence.system.process import Deadline
from pytest_defence.system.programs import LIBRARIES
from pytest_defence.tree.disk import NEVER_WALKED, is_environment

_INSTALL_RECORDS = (LIBRARIES, ".package-lock.json", "composer/installed.json")
_SCRIPT_OR_CONFIG = re.compile(r"\.(?:py|[cm]?js|php|phar|jar|rb|neon|xml|dist|toml|ya?ml|json)$")


class FileEvent(IntEnum):
    """Numbered as in the Language Server Protocol."""

    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Snapshot(NamedTuple):
    """A project at one moment, by absolute path."""

    files: Mapping[str, object]
    """The stamp or the digest of each, or ``None`` if it is too fresh to be trusted."""
    setup: Mapping[str, object]
    """The server itself, its config, and installed packages. A change here needs a restart."""

    def changes_since(self, earlier: Snapshot) -> dict[str, FileEvent]:
        return dict.fromkeys(earlier.files.keys() - self.files.keys(), FileEvent.DELETED) | {
            path: FileEvent.CHANGED if path in earlier.files else FileEvent.CREATED
            for path, now in self.files.items()
            if now is None or earlier.files.get(path) != now
        }


def scan(spec: Spec, deadline: Deadline) -> Snapshot:
    is_config = re.compile("|".join(map(fnmatch.translate, spec.config_names)) or "$^").match
    files: dict[str, object] = {}
    setup: dict[str, object] = {}
    environments = [sys.prefix, *filter(None, [spec.environ.get("VIRTUAL_ENV")])]
    for entry in _files(spec.project, environments):
        deadline.slice()
        path = slashed(entry)
        with contextlib.suppress(OSError):
            files[path] = _mark(entry)
            if is_config(entry.name):
                setup[path] = _digest(entry)
    for path in _setup_paths(spec, environments):
        with contextlib.suppress(OSError):
            setup.setdefault(path, stamp(os.stat(path)))
    return Snapshot(files, setup)


def _mark(entry: os.DirEntry[str]) -> object:
    if not HAS_CHANGE_TIME:
        return _digest(entry)
    return stamp(entry.stat()) if is_settled(entry.stat()) else None


def _digest(entry: os.DirEntry[str]) -> bytes:
    return hashlib.sha256(Path(entry).read_bytes()).digest()


def _files(top: str, environments: list[str]) -> Iterator[os.DirEntry[str]]:
    """Yield each regular file, and add directories of installed packages to ``environments``."""

    def enter(directory: os.DirEntry[str]) -> bool:
        if is_environment(slashed(directory)):
            environments.append(directory.path)
            return False
        return not (
            directory.name in NEVER_WALKED or os.path.exists(f"{directory.path}/CACHEDIR.TAG")
        )

    for entry in walk(top, enter):
        with contextlib.suppress(OSError):
            if entry.is_file():
                yield entry


def _setup_paths(spec: Spec, environments: list[str]) -> Iterator[str]:
    yield spec.argv[0]
    for word in spec.argv[1:]:
        if _SCRIPT_OR_CONFIG.search(word):
            yield joinpath(spec.cwd, word.rpartition("=")[2])
    for environment in environments:
        for record in _INSTALL_RECORDS:
            yield from glob.glob(f"{glob.escape(environment)}/{record}")
    for pattern in spec.fingerprint_paths:
        for name in glob.glob(pattern, root_dir=spec.project, recursive=True):
            path = joinpath(spec.project, name)
            if os.path.isdir(path):
                yield from (entry.path for entry in _files(path, []))
            else:
                yield path
