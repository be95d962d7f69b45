"""Making the environment of a set of packages."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path

from pytest_defence.adapters.environments import RECORD, Environment
from pytest_defence.adapters.installing import with_conda, with_npm, with_uv
from pytest_defence.adapters.installing.job import INSTALL_SECONDS, Job
from pytest_defence.errors import ToolFault
from pytest_defence.system import process
from pytest_defence.system.directories import make_private
from pytest_defence.system.expiry import remove_unused
from pytest_defence.system.files import Version
from pytest_defence.system.locks import locked
from pytest_defence.system.writing import write_version

_INSTALLERS = {"pypi": with_uv.install, "npm": with_npm.install, "conda": with_conda.install}


def sync(job: Job) -> bool:
    """Install a set of packages unless it is there already. Return whether this call did so.

    Raises ``ToolFault``, ``NotInstalled`` or ``OSError``.
    """
    wanted = job.wanted
    if wanted.indexes.problem:
        raise ToolFault(wanted.indexes.problem)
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
    for registry, install in _INSTALLERS.items():
        if job.wanted.on(registry):
            install(job, into)


def _empty(directory: Path) -> None:
    """Empty a set's directory. The record goes first, so that nothing half removed is ever used."""
    (directory / RECORD).unlink(missing_ok=True)
    for path in directory.iterdir():
        shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):
            path.unlink()
