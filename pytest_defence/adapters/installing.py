"""Installing a set of packages with uv and npm, for ``defence sync``. Nothing else downloads."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters import uv_settings
from pytest_defence.adapters.environments import RECORD, Environment, PackageSet
from pytest_defence.adapters.indexes import without_credentials
from pytest_defence.config.settings import NPM
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.redaction import redact
from pytest_defence.system import process, programs
from pytest_defence.system.directories import make_private
from pytest_defence.system.expiry import remove_unused
from pytest_defence.system.files import Version
from pytest_defence.system.locks import locked
from pytest_defence.system.paths import abspath
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.system.writing import write_version

_INSTALL_SECONDS = 1800
_ELSEWHERE = "{} makes uv install elsewhere: remove its pip.target or pip.prefix"
# Finding uv uses sysconfig, whose first use is not thread-safe before Python 3.12.
_SYSCONFIG_LOCK = threading.Lock()
# These would choose another project or Python, or other packages than the ones asked for.
_UNSET_VARIABLES = (
    *("PYTHONHOME", "PYTHONPATH", "UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY"),
    *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"),
)
# Installers run in another directory, where these would mean something else if they are relative.
_PATH_VARIABLES = ("UV_FIND_LINKS", "UV_CONFIG_FILE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_NPM_PATH_VARIABLES = ("NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "NPM_CONFIG_CAFILE")
# No --prefix: it would also move the global npmrc, which may name the user's registry.
_NPM_FLAGS = (
    *("--global=false", "--location=project", "--workspaces=false", "--install-links"),
    *("--dry-run=false", "--package-lock-only=false", "--bin-links", "--save-prod"),
    *("--include=optional", "--no-audit", "--no-fund", "--no-update-notifier"),
    "--omit-lockfile-registry-resolved",  # A registry's address may hold a token.
)


def sync(wanted: PackageSet, public: Collection[str], cancelled: threading.Event) -> bool:
    """Install a set of packages unless it is there already. Return whether this call did so.

    ``public`` are the names of packages that are known not to be private. Raises ``ToolFault``,
    ``NotInstalled`` or ``OSError``.
    """
    if wanted.indexes.problem:
        raise ToolFault(wanted.indexes.problem)
    if wanted.find():
        return False
    directory = wanted.directory
    make_private(directory.parent)
    remove_unused(directory.parent)
    directory.mkdir(exist_ok=True)
    deadline = process.Deadline("waiting for another sync", 2 * _INSTALL_SECONDS, cancelled)
    with locked(directory, deadline):
        if wanted.find():
            return False
        _empty(directory)
        attempt = Environment(directory / os.urandom(4).hex())
        try:
            _install(wanted, public, attempt, cancelled)
        except BaseException:
            _empty(directory)
            raise
        record = {"packages": str(wanted), "python": wanted.python, "attempt": attempt.path.name}
        data = json.dumps(record | {"contents": attempt.contents()}).encode()
        write_version(directory / RECORD, Version("file", data), attempt.path.name)
    return True


def _install(
    wanted: PackageSet, public: Collection[str], into: Environment, cancelled: threading.Event
) -> None:
    into.path.mkdir()
    venv = [wanted.python, "-I", "-m", "venv", "--without-pip", str(into.path)]
    _run(venv, into.path, {}, cancelled)
    if wanted.python_packages:
        _install_with_uv(wanted, public, into, cancelled)
    npm = [entry.removeprefix(NPM).strip() for entry in wanted.packages if entry.startswith(NPM)]
    if npm:
        _install_with_npm(npm, wanted.indexes.npm, into, cancelled)


def _install_with_uv(
    wanted: PackageSet, public: Collection[str], into: Environment, cancelled: threading.Event
) -> None:
    """Run uv in a temporary directory, so that no index's credentials reach the cache."""
    _refuse_other_target()
    command, packages = [_uv(), "pip", "install"], wanted.python_packages
    with temporary_directory() as directory:
        help_text = _run([*command, "--help"], directory, {}, cancelled)
        settings = uv_settings.uv_settings(wanted, uv_settings.public_index(help_text), public)
        for name, text in uv_settings.uv_files(wanted, settings).items():
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_text(text, "utf-8")
        if wanted.indexes.sources:
            command += ["-r", uv_settings.SOURCES]
        variables = uv_settings.uv_variables(settings, _installer_variables())
        command += [f"--python={into.python}", "--", *packages]
        _run(command, directory, variables, cancelled)
    # A package with an environment marker may rightly install nothing.
    unconditional = any(";" not in package for package in packages)
    if unconditional and not any(into.path.glob(f"{programs.LIBRARIES}/*-info")):
        raise ToolFault(_ELSEWHERE.format("your uv.toml"))


def _install_with_npm(
    packages: Sequence[str],
    settings: Sequence[tuple[str, str]],
    into: Environment,
    cancelled: threading.Event,
) -> None:
    """Give npm a project of its own, whose npmrc names variables so as to hold no credentials."""
    lines = []
    variables: dict[str, str] = {}
    for number, (key, value) in enumerate(settings):
        variables |= {f"DEFENCE_NPM_KEY_{number}": key, f"DEFENCE_NPM_{number}": value}
        # A key that is an address may hold a token too.
        written_key = f"${{DEFENCE_NPM_KEY_{number}}}" if key.startswith("//") else key
        # npm reads a flag's value before it expands variables.
        written_value = value if value in ("true", "false") else f"${{DEFENCE_NPM_{number}}}"
        lines.append(f"{written_key}={written_value}\n")
    (into.path / ".npmrc").write_text("".join(lines), "utf-8")
    (into.path / "package.json").write_text('{"private": true}\n', "utf-8")
    _run([_npm(), "install", *_NPM_FLAGS, "--", *packages], into.path, variables, cancelled)


def _run(
    argv: Sequence[str], cwd: Path, variables: Mapping[str, str], cancelled: threading.Event
) -> str:
    env = {**_installer_variables(), **variables}
    done = process.run(argv, cwd=cwd, env=env, timeout=_INSTALL_SECONDS, cancelled=cancelled)
    if done.code:
        output = redact(without_credentials(f"{done.stdout}\n{done.stderr}".strip()))
        raise ToolFault(f"{programs.name_of(argv[0])} exited {done.code}\n{output}")
    return done.stdout


def _installer_variables() -> dict[str, str]:
    variables = process.environment({**dict.fromkeys(_UNSET_VARIABLES), "NO_COLOR": "1"})
    for name, value in variables.items():
        if name.upper() in (*_PATH_VARIABLES, *_NPM_PATH_VARIABLES):
            paths = (abspath(path) if os.path.exists(path) else path for path in value.split(","))
            variables[name] = ",".join(paths)
    return variables


def _refuse_other_target() -> None:
    """Raise ``ToolFault`` if ``UV_CONFIG_FILE`` would have uv install somewhere else.

    No flag undoes these settings, and the file that it names may be the project's.
    """
    if path := os.environ.get("UV_CONFIG_FILE"):
        with contextlib.suppress(UsageError):  # uv will say what is wrong with it.
            settings = parse_toml(Path(path), read_text(Path(path))).table("pip").data
            if "target" in settings or "prefix" in settings:
                raise ToolFault(_ELSEWHERE.format(path))


def _empty(directory: Path) -> None:
    """Empty a set's directory. The record goes first, so that nothing half removed is ever used."""
    (directory / RECORD).unlink(missing_ok=True)
    for path in directory.iterdir():
        shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):
            path.unlink()


def _uv() -> str:
    with _SYSCONFIG_LOCK, contextlib.suppress(ImportError, FileNotFoundError):
        from uv import find_uv_bin

        return find_uv_bin()
    if found := programs.find("uv"):
        return abspath(found)
    raise NotInstalled("uv is not installed. Install it: pip install 'pytest-defence[sync]'")


def _npm() -> str:
    if found := programs.find("npm"):
        return abspath(found)
    raise NotInstalled("npm is not installed. It comes with Node.js")
