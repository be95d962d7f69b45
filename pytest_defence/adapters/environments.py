"""The environments that hold validators' ``packages``, shared between projects.

Each set of packages has a directory in the cache. Every attempt to install it gets a new directory
below that, so an installer that outlives a killed sync cannot reach the next attempt. A record,
written last and in one step, names the attempt that finished and lists what it holds.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.settings import NPM
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.system import process, programs
from pytest_defence.system.directories import cache_directory
from pytest_defence.system.files import Version, write_version
from pytest_defence.system.locks import locked
from pytest_defence.system.paths import abspath, realpath, slashed

PYTHON_VARIABLE = "DEFENCE_PYTHON"
_RECORD = "synced"
_INSTALL_SECONDS = 1800
_ELSEWHERE = "{} makes uv install elsewhere: remove its pip.target or pip.prefix"
_SYSCONFIG = threading.Lock()  # uv asks it, and before 3.12 its first use is not thread-safe.
_BINS = (programs.SCRIPTS, "node_modules/.bin")
_LISTED = (*_BINS, programs.LIBRARIES, "node_modules", "node_modules/@*")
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


class Environment(NamedTuple):
    """A finished installation: a Python environment, with any ``node_modules`` inside it."""

    path: Path

    @property
    def python(self) -> str:
        return programs.python_in(self.path)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(f"{self.path}/{each}" for each in _BINS)

    def activated(self, variables: Mapping[str, str]) -> dict[str, str]:
        """A child's variables, changed so that it finds these programs and libraries first."""
        path = (self.search_path, variables.get("PATH", os.defpath))
        modules = (f"{self.path}/node_modules", variables.get("NODE_PATH"))
        return {name: value for name, value in variables.items() if name != "PYTHONHOME"} | {
            "PATH": os.pathsep.join(filter(None, path)),
            "NODE_PATH": os.pathsep.join(filter(None, modules)),
            "VIRTUAL_ENV": str(self.path),
        }

    def contents(self) -> dict[str, list[str]]:
        """The names of its programs and packages, by directory."""
        return {
            slashed(each.relative_to(self.path)): sorted(
                name for name in os.listdir(each) if name[0] != "." and name != "__pycache__"
            )
            for pattern in _LISTED
            for each in sorted(self.path.glob(pattern))
        }


class PackageSet(NamedTuple):
    """What is asked for. Equal sets share one environment."""

    packages: tuple[str, ...]
    python: str
    """The interpreter that it is built with, outside any virtual environment."""

    @classmethod
    def of(cls, packages: Iterable[str], python: str) -> PackageSet:
        return cls(tuple(sorted({each.strip() for each in packages})), realpath(python))

    def __str__(self) -> str:
        return ", ".join(self.packages)

    @property
    def directory(self) -> Path:
        key = hashlib.sha256(json.dumps([self.packages, self.python]).encode()).hexdigest()
        return cache_directory() / "environments" / key[:20]

    def find(self) -> Environment | None:
        """Its environment, if that was finished and has lost no package or interpreter since."""
        directory = self.directory
        try:
            record = json.loads((directory / _RECORD).read_bytes())
            found = Environment(directory / record["attempt"])
            whole = all(
                set(names).issubset(os.listdir(f"{found.path}/{place}"))
                for place, names in record["contents"].items()
            )
        except (OSError, ValueError, LookupError, TypeError):
            return None
        return found if whole and os.path.exists(found.python) else None

    def sync(self, cancelled: threading.Event | None = None) -> bool:
        """Install it if need be. Raises ``ToolFault``, ``NotInstalled`` or ``OSError``."""
        if self.find():
            return False
        directory = self.directory
        directory.mkdir(parents=True, exist_ok=True)
        waiting = process.Deadline("waiting for another sync", 2 * _INSTALL_SECONDS, cancelled)
        with locked(directory, waiting):
            if self.find():
                return False
            _empty(directory)
            attempt = Environment(directory / os.urandom(4).hex())
            try:
                self._install(attempt, cancelled)
            except BaseException:
                _empty(directory)
                raise
            record = {**self._asdict(), "attempt": attempt.path.name}
            data = json.dumps(record | {"contents": attempt.contents()}).encode()
            write_version(directory / _RECORD, Version("file", data), attempt.path.name)
        return True

    def _install(self, into: Environment, cancelled: threading.Event | None) -> None:
        commands = [[self.python, "-I", "-m", "venv", "--without-pip", str(into.path)]]
        if pypi := [each for each in self.packages if not each.startswith(NPM)]:
            _refuse_other_target()
            commands.append([_uv(), "pip", "install", f"--python={into.python}", "--", *pypi])
        if npm := [each[len(NPM) :].strip() for each in self.packages if each.startswith(NPM)]:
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
    (directory / _RECORD).unlink(missing_ok=True)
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
