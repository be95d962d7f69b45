"""Installing a set of packages with uv and npm, for ``defence sync``. Nothing else downloads."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import threading
from pathlib import Path

from pytest_defence.adapters.environments import RECORD, Environment, PackageSet
from pytest_defence.config.settings import NPM
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.system import process, programs
from pytest_defence.system.files import Version
from pytest_defence.system.locks import locked
from pytest_defence.system.paths import abspath
from pytest_defence.system.writing import write_version

_INSTALL_SECONDS = 1800
_ELSEWHERE = "{} makes uv install elsewhere: remove its pip.target or pip.prefix"
_SYSCONFIG = threading.Lock()  # uv asks it, and before 3.12 its first use is not thread-safe.
# With these, an installer takes the environment for its project, and looks at none above it.
_OWN_PROJECT = {"pyproject.toml": "[tool.uv.workspace]\n", "package.json": '{"private": true}\n'}
# They would choose another project or Python, or other packages than the ones asked for.
_UNSET = (
    *("PYTHONHOME", "PYTHONPATH", "UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY"),
    *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"),
)
# Installers run in the environment, where these would mean something else if they are relative.
_PATHS = ("UV_FIND_LINKS", "UV_CONFIG_FILE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_PATHS_OF_NPM = ("NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "NPM_CONFIG_CAFILE")
# No --prefix: it would also move the global npmrc, which may name the user's registry.
_NPM_FLAGS = (
    *("--global=false", "--location=project", "--workspaces=false", "--install-links"),
    *("--dry-run=false", "--package-lock-only=false", "--bin-links", "--save-prod"),
    *("--include=optional", "--no-audit", "--no-fund", "--no-update-notifier"),
)


def sync(wanted: PackageSet, cancelled: threading.Event | None = None) -> bool:
    """Whether it had to be installed. Raises ``ToolFault``, ``NotInstalled`` or ``OSError``."""
    if wanted.find():
        return False
    directory = wanted.directory
    directory.mkdir(parents=True, exist_ok=True)
    waiting = process.Deadline("waiting for another sync", 2 * _INSTALL_SECONDS, cancelled)
    with locked(directory, waiting):
        if wanted.find():
            return False
        _empty(directory)
        attempt = Environment(directory / os.urandom(4).hex())
        try:
            _install(wanted, attempt, cancelled)
        except BaseException:
            _empty(directory)
            raise
        record = {**wanted._asdict(), "attempt": attempt.path.name}
        data = json.dumps(record | {"contents": attempt.contents()}).encode()
        write_version(directory / RECORD, Version("file", data), attempt.path.name)
    return True


def _install(wanted: PackageSet, into: Environment, cancelled: threading.Event | None) -> None:
    commands = [[wanted.python, "-I", "-m", "venv", "--without-pip", str(into.path)]]
    if pypi := [each for each in wanted.packages if not each.startswith(NPM)]:
        _refuse_other_target()
        commands.append([_uv(), "pip", "install", f"--python={into.python}", "--", *pypi])
    if npm := [each[len(NPM) :].strip() for each in wanted.packages if each.startswith(NPM)]:
        commands.append([_npm(), "install", *_NPM_FLAGS, "--", *npm])
    into.path.mkdir()
    for name, text in _OWN_PROJECT.items():
        (into.path / name).write_text(text)
    env = _installer_variables()
    for argv in commands:
        done = process.run(
            argv, cwd=into.path, env=env, timeout=_INSTALL_SECONDS, cancelled=cancelled
        )
        if done.code:
            words = f"{done.stdout}\n{done.stderr}".strip()
            raise ToolFault(f"{programs.name_of(argv[0])} exited {done.code}\n{words}")
    unconditional = any(";" not in each for each in pypi)
    if unconditional and not any(into.path.glob(f"{programs.LIBRARIES}/*-info")):
        raise ToolFault(_ELSEWHERE.format("your uv.toml"))


def _installer_variables() -> dict[str, str]:
    variables = process.environment({**dict.fromkeys(_UNSET), "NO_COLOR": "1"})
    for name, value in variables.items():
        if name.upper() in (*_PATHS, *_PATHS_OF_NPM):
            paths = (abspath(p) if os.path.exists(p) else p for p in value.split(","))
            variables[name] = ",".join(paths)
    return variables


def _refuse_other_target() -> None:
    """No flag undoes these settings, and the file that is named here may be the project's."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        with contextlib.suppress(UsageError):  # uv will say what is wrong with it.
            settings = parse_toml(Path(named), read_text(Path(named))).table("pip").data
            if "target" in settings or "prefix" in settings:
                raise ToolFault(_ELSEWHERE.format(named))


def _empty(directory: Path) -> None:
    """The record goes first, so that nothing half removed is ever used."""
    (directory / RECORD).unlink(missing_ok=True)
    for each in directory.iterdir():
        shutil.rmtree(each, ignore_errors=True)
        with contextlib.suppress(OSError):
            each.unlink()


def _uv() -> str:
    with _SYSCONFIG, contextlib.suppress(ImportError, FileNotFoundError):
        from uv import find_uv_bin

        return find_uv_bin()
    if found := programs.find("uv"):
        return abspath(found)
    raise NotInstalled("uv is not installed. Install it: pip install 'pytest-defence[sync]'")


def _npm() -> str:
    if found := programs.find("npm"):
        return abspath(found)
    raise NotInstalled("npm is not installed. It comes with Node.js")
