"""Packages from PyPI, through uv."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_defence.adapters.environments import Environment
from pytest_defence.adapters.indexes import package_name
from pytest_defence.adapters.installing import uv_settings
from pytest_defence.adapters.installing.job import Job, Unsolvable, installer_variables
from pytest_defence.adapters.installing.releases import is_upgrade, undated
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.errors import NotInstalled, ToolFault, UsageError, how_to_add
from pytest_defence.system import process, programs
from pytest_defence.system.paths import abspath
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.text import split_lines

_ELSEWHERE = "{} makes uv install elsewhere: remove its pip.target or pip.prefix"
_INPUT = "requirements.txt"
_OLDEST_PYTHON = 10
"""The minor version of the oldest Python that we run on."""
_COMPILE_FLAGS = (
    *("--no-header", "--no-annotate", "--strip-extras"),
    *("--resolution=highest", "--prerelease=if-necessary"),
)
_FROM_CONFIG = "URL"
"""What the lock has in place of an address that the config gives."""
_LOCKED_REQUIREMENT = rf"\w[\w.-]*(?:==[\w.!+-]+| @ {_FROM_CONFIG})(?: ; [^\r\n]+)?"
_UNDATED_FILE = r"[\w.-]+?-(\d[^\s-]*?)(?:-\S+\.whl|\.tar\.gz|\.zip)`? is missing an upload date"
_GIT_COMMIT = r"git\+.+@[0-9a-f]{40}(?:#.*)?"
# Finding uv uses sysconfig, whose first use is not thread-safe before Python 3.12.
_SYSCONFIG_LOCK = threading.Lock()


def install(job: Job, into: Environment) -> None:
    _refuse_other_target()
    packages = job.wanted.on("pypi")
    command = ["install", f"--python={into.python}"]
    if (locked := job.locked("pypi")) is not None:
        _install_locked(job, command, locked)
    else:
        _install_unlocked(job, command)
    # A package with an environment marker may rightly install nothing.
    unconditional = any(";" not in package for package in packages)
    if unconditional and not any(into.path.glob(f"{programs.LIBRARIES}/*-info")):
        raise ToolFault(_ELSEWHERE.format("your uv.toml"))


def lock(job: Job, cutoff: datetime | None) -> Mapping[str, Any]:
    """Map each requirement, on any system and any Python that can run the tool, to its hashes."""
    if (locked := job.locked("pypi")) is not None:
        return locked
    addresses = _addresses(job)
    resolved = _hashes(_compile_for_every_python(job, cutoff))
    published = _hashes_at_default_index(job, resolved)
    section = {}
    for requirement, hashes in resolved.items():
        hashes |= published.get(requirement, set())
        name = package_name(requirement.partition("@")[0])
        address = addresses.get(name, "")
        if address:
            _, separator, marker = requirement.partition(" ; ")
            requirement = f"{name} @ {_FROM_CONFIG}{separator}{marker}"
        if not re.fullmatch(_LOCKED_REQUIREMENT, requirement):
            raise ToolFault(
                f"{name or 'a package'} comes from no index. To lock it, list it as 'NAME @ URL'"
            )
        if not (hashes or re.fullmatch(_GIT_COMMIT, address)):
            raise ToolFault(f"{name} has no hash to lock. Name an archive, or a whole git commit")
        section[requirement] = sorted(hashes)
    return section


def newest(job: Job, name: str, current: str, cutoff: datetime | None) -> str:
    flags = ["--no-deps", *_search_flags(job)]
    only = job._replace(wanted=job.wanted._replace(packages=(name,)), public=())
    latest = _versions(_compile(only, flags, None).stdout)[name]
    if not is_upgrade(latest, current):
        return current
    if cutoff is None:
        return latest
    try:
        done = _compile(only, flags, cutoff)
        version, warnings = _versions(done.stdout)[name], done.stderr
    except Unsolvable as failure:  # No release is old enough.
        version, warnings = current, str(failure)
    chosen = version if is_upgrade(version, current) else current
    for passed_over in re.findall(_UNDATED_FILE, warnings):
        if is_upgrade(passed_over, chosen):
            raise undated(name, passed_over)
    return chosen


def resolve(job: Job) -> dict[str, str]:
    """Return the newest versions that meet all of the job's requirements at once, by name."""
    return _versions(_compile(job, _search_flags(job), None).stdout)


def _search_flags(job: Job) -> list[str]:
    """Look past an index with a few old versions of a public tool, as an install would."""
    is_public = uv_settings.is_public(job.wanted, job.public)
    if is_public and not (job.wanted.indexes.sources or os.environ.get("UV_INDEX_STRATEGY")):
        return ["--index-strategy=unsafe-best-match"]
    return []


def _install_unlocked(job: Job, command: Sequence[str]) -> None:
    packages = job.wanted.on("pypi")
    whole = [*command, *_sources(job), "--", *packages]
    try:
        _uv_pip(job, whole, {})
    except Unsolvable:
        # uv has one strategy for a whole set. So the public tools, which any index may supply, go
        # in alone, and then uv keeps them while it takes each other name from its first index.
        tools = [package for package in packages if uv_settings.is_public_name(package, job.public)]
        if len(tools) in (0, len(packages)) or job.wanted.indexes.sources:
            raise
        _install_unlocked(job._replace(wanted=job.wanted._replace(packages=tuple(tools))), command)
        _uv_pip(job, whole, {})


def _install_locked(job: Job, command: Sequence[str], locked: Mapping[str, Any]) -> None:
    addresses = _addresses(job)
    hashed, commits = [], []
    for requirement, hashes in locked.items():
        if not re.fullmatch(_LOCKED_REQUIREMENT, requirement):
            raise job.misfit(f"{requirement!r} is no pinned requirement")
        address = addresses.get(package_name(requirement.partition("@")[0]), "")
        line = requirement.replace(f"@ {_FROM_CONFIG}", f"@ {address}")
        if line != requirement and re.fullmatch(_GIT_COMMIT, address):
            commits.append(line)
        elif hashes and isinstance(hashes, list) and all(map(_is_hash, hashes)):
            hashed.append(" --hash=".join([line, *hashes]))
        else:
            raise job.misfit(f"{requirement} has no valid hash")
    flags = ["--no-deps", "-r", _INPUT]
    if job.wanted.indexes.sources:  # The hash says which index has the right file.
        flags.append("--index-strategy=unsafe-first-match")
    if hashed:
        _uv_pip(job, [*command, *flags, "--require-hashes"], {_INPUT: "\n".join(hashed)})
    if commits:
        _uv_pip(job, [*command, *flags], {_INPUT: "\n".join(commits)})
    # Hashes say nothing of a package that was taken out of the lock, or of another version.
    trial = [*command, "--dry-run", "--offline", "--", *job.wanted.on("pypi")]
    try:
        is_complete = "Would install" not in _uv_pip(job, trial, {}).stderr
    except Unsolvable:
        is_complete = False
    if not is_complete:
        raise job.misfit("it lacks a version that is needed here")


def _is_hash(value: object) -> bool:
    return bool(re.fullmatch(r"sha(?:256|384|512):[0-9a-f]+", str(value)))


def _addresses(job: Job) -> dict[str, str]:
    """Return the address of each package that is listed as ``NAME @ URL``, by name."""
    direct = (re.match(r"([^@]+)@\s*(\S+)", entry) for entry in job.wanted.on("pypi"))
    return {package_name(match[1]): match[2] for match in direct if match}


def _hashes_at_default_index(job: Job, pins: Iterable[str]) -> dict[str, set[str]]:
    """Ask the default index about a public tool, as another may hold only one system's wheels."""
    indexes = job.wanted.indexes
    defaults = [index for index in indexes.python if index.get("default")]
    if indexes.no_index or indexes.sources or len(defaults) == len(indexes.python):
        return {}
    if not uv_settings.is_public(job.wanted, job.public):
        return {}
    wanted = job.wanted._replace(packages=tuple(pins), indexes=replace(indexes, python=defaults))
    try:
        return _hashes(_compile_for_every_python(job._replace(wanted=wanted), None))
    except ToolFault:  # It lacks one of these versions, or cannot be reached from here.
        return {}


def _compile_for_every_python(job: Job, cutoff: datetime | None) -> str:
    """Resolve for the oldest Python that the packages allow, and for all that came after it."""
    asked = [job.wanted.python, "-I", "-c", "import sys; print(sys.version_info.minor)"]
    own = int(job.run(asked, Path(job.wanted.python).parent).stdout)
    flags = ["--universal", "--generate-hashes"]
    for minor in range(_OLDEST_PYTHON, own):
        with contextlib.suppress(Unsolvable):
            return _compile(job, [*flags, f"--python-version=3.{minor}"], cutoff).stdout
    return _compile(job, [*flags, f"--python-version=3.{own}"], cutoff).stdout


def _compile(job: Job, flags: Sequence[str], cutoff: datetime | None) -> process.Completed:
    command = ["compile", f"--python={job.wanted.python}", *_COMPILE_FLAGS, *flags, _INPUT]
    command += _sources(job)[1:]
    if cutoff:
        command.append(f"--exclude-newer={cutoff.isoformat()}")
    return _uv_pip(job, command, {_INPUT: "\n".join(job.wanted.on("pypi"))})


def _requirements(compiled: str) -> list[str]:
    """Return the requirements that uv printed, one to a line, without comments and options."""
    lines = split_lines(re.sub(r"\\\r?\n", "", compiled))
    return [line for line in lines if line.strip() and not line.lstrip().startswith(("#", "--"))]


def _hashes(compiled: str) -> dict[str, set[str]]:
    rows = (line.split("--hash=") for line in _requirements(compiled))
    return {pin.strip(): {digest.strip() for digest in hashes} for pin, *hashes in rows}


def _versions(compiled: str) -> dict[str, str]:
    pins = (re.match(r"([\w.-]+)==([^\s;]+)", line) for line in _requirements(compiled))
    return {package_name(pin[1]): pin[2] for pin in pins if pin}


def _sources(job: Job) -> list[str]:
    return ["-r", uv_settings.SOURCES] if job.wanted.indexes.sources else []


def _uv_pip(job: Job, arguments: Sequence[str], files: Mapping[str, str]) -> process.Completed:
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
        return job.run([uv, "pip", *arguments], directory, variables)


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
    raise NotInstalled(f"uv is not installed. {how_to_add('sync')}")
