"""Programs from conda-forge, through py-rattler."""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_defence.adapters.environments import CONDA_PREFIX, Environment
from pytest_defence.adapters.installing.conda_settings import conda_settings
from pytest_defence.adapters.installing.job import Job
from pytest_defence.adapters.installing.releases import upgrades
from pytest_defence.errors import NotInstalled, how_to_add
from pytest_defence.system import process
from pytest_defence.system.temporary import temporary_directory

PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")
"""The platforms that a new lock covers, besides the one that writes it."""


def install(job: Job, into: Environment) -> None:
    prefix = str(into.path / CONDA_PREFIX)
    if reason := _rattler(job, "install", prefix=prefix, locked=job.locked("conda")):
        raise job.misfit(reason)


def lock(job: Job, cutoff: datetime | None) -> Mapping[str, Any]:
    """Map each platform to its files. A section that is kept gains this one, if it lacks that."""
    before = cutoff and cutoff.isoformat()
    section: Mapping[str, Any] = _rattler(
        job, "lock", locked=job.locked("conda"), cutoff=before, others=PLATFORMS
    )
    return section


def newest(job: Job, name: str, current: str, cutoff: datetime | None) -> str:
    dates = {
        version: datetime.fromisoformat(date) if date else None
        for version, date in _rattler(job, "releases", name=name).items()
    }
    return next(upgrades(name, current, dates, cutoff), current)


def _rattler(job: Job, action: str, **arguments: object) -> Any:
    """Call a method of ``rattler_process.Forge`` in a child, which can be timed out and killed."""
    if not importlib.util.find_spec("rattler"):
        raise NotInstalled(f"py-rattler is not installed. {how_to_add('sync')}")
    settings = conda_settings()
    request = {
        "channel": settings.channel,
        "specs": job.wanted.on("conda"),
        "action": action,
        "arguments": arguments,
    }
    argv = process.python_call(f"{__package__}.rattler_process", "main()", Path.cwd())
    with temporary_directory() as directory:
        stdin = json.dumps(request).encode()
        done = job.run(argv, directory, settings.variables, stdin=stdin, name="py-rattler")
    return json.loads(done.stdout)
