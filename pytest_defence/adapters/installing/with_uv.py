"""Packages from PyPI, through uv."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.environments import Environment
from pytest_defence.adapters.installing import uv_settings
from pytest_defence.adapters.installing.job import Job, installer_variables
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.system import programs
from pytest_defence.system.paths import abspath
from pytest_defence.system.temporary import temporary_directory

_ELSEWHERE = "{} makes uv install elsewhere: remove its pip.target or pip.prefix"
# Finding uv uses sysconfig, whose first use is not thread-safe before Python 3.12.
_SYSCONFIG_LOCK = threading.Lock()


def install(job: Job, into: Environment) -> None:
    _refuse_other_target()
    packages = job.wanted.on("pypi")
    arguments = ["install", f"--python={into.python}"]
    if job.wanted.indexes.sources:
        arguments += ["-r", uv_settings.SOURCES]
    _uv_pip(job, [*arguments, "--", *packages], {})
    # A package with an environment marker may rightly install nothing.
    unconditional = any(";" not in package for package in packages)
    if unconditional and not any(into.path.glob(f"{programs.LIBRARIES}/*-info")):
        raise ToolFault(_ELSEWHERE.format("your uv.toml"))


def _uv_pip(job: Job, arguments: Sequence[str], files: Mapping[str, str]) -> str:
    """Run ``uv pip`` in a temporary directory, so that no index's credentials reach the cache."""
    uv = _find_uv()
    with temporary_directory() as directory:
        help_text = job.run([uv, "pip", "install", "--help"], directory).stdout
        public_url = uv_settings.public_index(help_text)
        settings = uv_settings.uv_settings(job.wanted, public_url, job.public)
        for name, text in {**uv_settings.uv_files(job.wanted, settings), **files}.items():
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_text(text, "utf-8")
        variables = uv_settings.uv_variables(settings, installer_variables())
        return job.run([uv, "pip", *arguments], directory, variables).stdout


def _refuse_other_target() -> None:
    """Raise ``ToolFault`` if ``UV_CONFIG_FILE`` would have uv install somewhere else.

    No flag undoes these settings, and the file that it names may be the project's.
    """
    if path := os.environ.get("UV_CONFIG_FILE"):
        with contextlib.suppress(UsageError):  # uv will say what is wrong with it.
            settings = parse_toml(Path(path), read_text(Path(path))).table("pip").data
            if "target" in settings or "prefix" in settings:
                raise ToolFault(_ELSEWHERE.format(path))


def _find_uv() -> str:
    with _SYSCONFIG_LOCK, contextlib.suppress(ImportError, FileNotFoundError):
        from uv import find_uv_bin

        return find_uv_bin()
    if found := programs.find("uv"):
        return abspath(found)
    raise NotInstalled("uv is not installed. Install it: pip install 'pytest-defence[sync]'")
