"""Making the environment of a set of packages."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from pytest_defence.adapters.environments import RECORD, Environment
from pytest_defence.adapters.installing import with_conda, with_npm, with_uv
from pytest_defence.adapters.installing.job import INSTALL_SECONDS, Job
from pytest_defence.errors import BrokenLock, ToolFault
from pytest_defence.system import process
from pytest_defence.system.directories import make_private
from pytest_defence.system.expiry import remove_unused
from pytest_defence.system.files import Version
from pytest_defence.system.locks import locked
from pytest_defence.system.writing import write_version


class Installer(Protocol):
    """What the module for each registry offers. No release after ``cutoff`` is chosen."""

    def install(self, job: Job, into: Environment) -> None:
        """Install the job's packages from this registry, as its lock has them if there is one."""

    def lock(self, job: Job, cutoff: datetime | None) -> Mapping[str, Any]:
        """Resolve those packages, and return the lock's section. Keep what the job has locked."""

    def newest(self, job: Job, name: str, current: str, cutoff: datetime | None) -> str:
        """Return a package's newest final release that is not withdrawn, or else ``current``."""


INSTALLERS: dict[str, Installer] = {"pypi": with_uv, "npm": with_npm, "conda": with_conda}


def sync(job: Job) -> bool:
    """Install a set of packages unless it is there already. Return whether this call did so.

    Raises ``ToolFault``, ``NotInstalled`` or ``OSError``.
    """
    wanted = job.wanted
    if wanted.indexes.problem:
        raise ToolFault(wanted.indexes.problem)
    if wanted.lock and wanted.lock.problem:
        raise BrokenLock(wanted.lock.problem)
    if wanted.find():
        return False
    directory = wanted.directory
    make_private(directory.parent)
    remove_unused(directory.parent)
    directory.mkdir(exist_ok=True)
    deadline = process.Deadline("waiting for another sync", 2 * INSTALL_SECONDS, job.cancelled)
    with locked(directory, deadline):
        if wanted.find():
            return False
        _empty(directory)
        attempt = Environment(directory / os.urandom(4).hex())
        try:
            _install(job, attempt)
        except BaseException:
            _empty(directory)
            raise
        record = {"packages": str(wanted), "python": wanted.python, "attempt": attempt.path.name}
        data = json.dumps(record | {"contents": attempt.contents()}).encode()
        write_version(directory / RECORD, Version("file", data), attempt.path.name)
    return True


def _install(job: Job, into: Environment) -> None:
    into.path.mkdir()
    job.run([job.wanted.python, "-I", "-m", "venv", "--without-pip", str(into.path)], into.path)
    for registry, installer in INSTALLERS.items():
        if job.wanted.on(registry):
            installer.install(job, into)


def _empty(directory: Path) -> None:
    """Empty a set's directory. The record goes first, so that nothing half removed is ever used."""
    (directory / RECORD).unlink(missing_ok=True)
    for path in directory.iterdir():
        shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):
            path.unlink()
