"""The environments that hold validators' ``packages``, shared between projects.

Each set of packages has a directory in the cache. Every attempt to install it gets a new directory
below that, so an installer that outlives a killed sync cannot reach the next attempt. A record,
written last and in one step, names the attempt that finished and lists what it holds.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.indexes import Indexes, indexes_for, without_credentials
from pytest_defence.adapters.registries import entries_on
from pytest_defence.config.settings import LockEntry
from pytest_defence.system import programs
from pytest_defence.system.directories import cache_directory
from pytest_defence.system.expiry import mark_as_used
from pytest_defence.system.paths import realpath, slashed

RECORD = "synced"
CONDA_PREFIX = "conda"
_CONDA_BINS = [f"{CONDA_PREFIX}/{name}".rstrip("/") for name in programs.CONDA_DIRECTORIES]
_BINS = (programs.SCRIPTS, "node_modules/.bin", *_CONDA_BINS)
_LISTED = (
    *_BINS,
    *(programs.LIBRARIES, "node_modules", "node_modules/@*", f"{CONDA_PREFIX}/conda-meta"),
)


class Environment(NamedTuple):
    """A finished installation: a Python environment, with any npm and conda packages in it."""

    path: Path

    @property
    def python(self) -> str:
        return programs.python_in(self.path)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(f"{self.path}/{directory}" for directory in _BINS)

    def activated(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return a child's variables, changed to find these programs and libraries first."""
        path = (self.search_path, variables.get("PATH", os.defpath))
        modules = (f"{self.path}/node_modules", variables.get("NODE_PATH"))
        inherited = {name: value for name, value in variables.items() if name != "PYTHONHOME"}
        return inherited | {
            "PATH": os.pathsep.join(filter(None, path)),
            "NODE_PATH": os.pathsep.join(filter(None, modules)),
            "VIRTUAL_ENV": str(self.path),
        }

    def contents(self) -> dict[str, list[str]]:
        """Return the names of the installed programs and packages, by directory."""
        return {
            slashed(directory.relative_to(self.path)): sorted(
                name for name in os.listdir(directory) if name[0] != "." and name != "__pycache__"
            )
            for pattern in _LISTED
            for directory in sorted(self.path.glob(pattern))
        }


class PackageSet(NamedTuple):
    """The packages that a validator asks for. Equal sets share one environment."""

    packages: tuple[str, ...]
    python: str
    """The interpreter that it is built with, outside any virtual environment."""
    indexes: Indexes
    lock: LockEntry | None = None

    @classmethod
    def of(
        cls, packages: Iterable[str], python: str, root: Path, lock: LockEntry | None = None
    ) -> PackageSet:
        entries = tuple(sorted({package.strip() for package in packages}))
        return cls(entries, realpath(python), indexes_for(entries, root), lock)

    def __str__(self) -> str:
        return without_credentials(", ".join(self.packages))

    def on(self, registry: str) -> list[str]:
        """Return the entries for one registry, without its prefix."""
        return entries_on(registry, self.packages)

    @property
    def directory(self) -> Path:
        parts = [self.packages, self.python]
        if self.indexes.key:
            parts.append(self.indexes.key)
        if self.lock:
            parts.append(self.lock.digest)
        key = hashlib.sha256(without_credentials(json.dumps(parts)).encode()).hexdigest()
        return cache_directory() / "environments" / key[:20]

    def find(self) -> Environment | None:
        """Return the set's environment, if it is complete and has lost no package or Python."""
        directory = self.directory
        try:
            record = json.loads((directory / RECORD).read_bytes())
            found = Environment(directory / record["attempt"])
            is_intact = all(
                set(names).issubset(os.listdir(f"{found.path}/{subdirectory}"))
                for subdirectory, names in record["contents"].items()
            )
        except (OSError, ValueError, LookupError, TypeError):
            return None
        if not (is_intact and os.path.exists(found.python)):
            return None
        mark_as_used(directory)
        return found
