"""Programs from conda-forge, through py-rattler."""

from __future__ import annotations

import importlib.util
import json
from pathlib import Path
from typing import Any

from pytest_defence.adapters.environments import CONDA_PREFIX, Environment
from pytest_defence.adapters.installing.conda_settings import conda_settings
from pytest_defence.adapters.installing.job import Job
from pytest_defence.errors import NotInstalled
from pytest_defence.system import process
from pytest_defence.system.temporary import temporary_directory


def install(job: Job, into: Environment) -> None:
    _rattler(job, "install", prefix=str(into.path / CONDA_PREFIX))


def _rattler(job: Job, action: str, **arguments: object) -> Any:
    """Call a method of ``rattler_process.Forge`` in a child, which can be timed out and killed."""
    if not importlib.util.find_spec("rattler"):
        raise NotInstalled(
            "py-rattler is not installed. Install it: pip install 'pytest-defence[sync]'"
        )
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
