"""Node packages, through npm."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_defence.adapters.environments import Environment
from pytest_defence.adapters.installing.job import Job
from pytest_defence.adapters.installing.releases import ordered, upgrades
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system import process, programs
from pytest_defence.system.paths import abspath
from pytest_defence.system.temporary import temporary_directory

# No --prefix: it would also move the global npmrc, which may name the user's registry.
_FLAGS = (
    *("--global=false", "--location=project", "--workspaces=false", "--install-links"),
    *("--dry-run=false", "--package-lock-only=false", "--bin-links", "--save-prod"),
    *("--include=optional", "--no-audit", "--no-fund", "--no-update-notifier"),
    "--omit-lockfile-registry-resolved",  # A registry's address may hold a token.
)
_LOCK = "package-lock.json"
_USE_LOCK = "--package-lock"  # The user's npmrc may turn it off.
_PROSE = ("deprecated", "funding", "license")
"""The keys of npm's lock that no install needs. They may hold addresses."""


def install(job: Job, into: Environment) -> None:
    locked = job.locked("npm")
    if locked is None:
        _npm(job, into.path, ["install", *_FLAGS, "--", *job.wanted.on("npm")])
        return
    if problem := _problem_in(job, locked):
        raise job.misfit(problem)
    manifest = {"private": True, "dependencies": locked[""]["dependencies"]}
    (into.path / "package.json").write_text(json.dumps(manifest), "utf-8")
    document = {"lockfileVersion": 3, "requires": True, "packages": locked}
    (into.path / _LOCK).write_text(json.dumps(document), "utf-8")
    with temporary_directory() as logs:
        _npm(job, into.path, ["ci", *_FLAGS, _USE_LOCK, f"--logs-dir={logs}", "--logs-max=9"])
        log = "".join(path.read_text("utf-8", "replace") for path in logs.glob("*.log"))
    _verify_left_out(job, locked, log, into.path)


def lock(job: Job, cutoff: datetime | None) -> Mapping[str, Any]:
    """Return the ``packages`` of npm's own lock file, which serves every system."""
    if (locked := job.locked("npm")) is not None:
        return locked
    flags = [*_FLAGS, _USE_LOCK, "--package-lock-only", "--lockfile-version=3"]
    flags += ["--save", "--save-exact"]
    if cutoff:
        flags.append(f"--before={cutoff.isoformat()}")
    with temporary_directory() as directory:
        _npm(job, directory, ["install", *flags, "--", *job.wanted.on("npm")])
        packages = json.loads((directory / _LOCK).read_bytes())["packages"]
    section = {
        place: {key: value for key, value in package.items() if key not in _PROSE}
        for place, package in packages.items()
    }
    section[""] = {"dependencies": section[""]["dependencies"]}
    if problem := _problem_in(job, section):
        raise ToolFault(f"{problem}, so it cannot be locked")
    return section


def newest(job: Job, name: str, current: str, cutoff: datetime | None) -> str:
    with temporary_directory() as directory:

        def view(*words: str) -> Any:
            # With `name` there are always two fields, so npm prints an object and not a value.
            done = _npm(job, directory, ["view", "--json", "--", *words, "name", "version"])
            answer = json.loads(done.stdout)
            return answer[0] if isinstance(answer, list) else answer

        package = view(f"{name}@latest", "versions", "time")
        times, versions = package.get("time", {}), package["versions"]
        dates = {
            version: _date(times.get(version))
            for version in ([versions] if isinstance(versions, str) else versions)
            # A version above the tag `latest` is one that its authors do not offer yet.
            if "-" not in version and ordered(version) <= ordered(package["version"])
        }
        for version in upgrades(name, current, dates, cutoff):
            if not view(f"{name}@{version}", "deprecated").get("deprecated"):
                return version
    return current


def _date(text: str | None) -> datetime | None:
    """Read one of npm's times, which are in UTC. Python 3.10 cannot read their ending."""
    return datetime.fromisoformat(f"{text[:19]}+00:00") if text else None


def _problem_in(job: Job, section: Mapping[str, Any]) -> str:
    """Say why a lock's section does not bind npm to the job's packages, if it does not."""
    for place, package in section.items():
        name = place.rpartition("node_modules/")[2]
        if not isinstance(package, dict):
            return f"{name} is no package"
        if "resolved" in package or "://" in json.dumps(package):
            return f"{name or 'a package'} does not come from a registry"
        has_hash = re.match(r"sha\d+-[\w+/]+", str(package.get("integrity")))
        if place and not (has_hash or package.get("inBundle")):
            return f"{name} has no hash"
    listed = section.get("", {}).get("dependencies", {})
    for entry in job.wanted.on("npm"):
        name, _, version = entry[1:].partition("@")
        name = entry[0] + name
        found = section.get(f"node_modules/{name}", {}).get("version")
        is_exact = re.fullmatch(r"\d+\.\d+\.\d+(?:-[\w.-]+)?", version)
        if name not in listed or not found or (is_exact and found != version):
            return f"{name} is not there at that version"
    return ""


def _verify_left_out(job: Job, locked: Mapping[str, Any], log: str, directory: Path) -> None:
    """Check the hashes of the optional packages that failed, since npm just leaves those out.

    A tool's binary is often such a package.
    """
    paths = re.findall(r"failed optional dependency (.+)", log.replace("\\", "/"))
    failed = [
        place
        for place in locked
        if place and any(path.rstrip().endswith(f"{directory.name}/{place}") for path in paths)
    ]
    if not failed:
        return
    asked = [abspath(programs.find("node") or "node"), "-p", "process.platform+' '+process.arch"]
    system, processor = job.run(asked, directory).stdout.split()
    for place in failed:
        package = locked[place]
        if system in package.get("os", [system]) and processor in package.get("cpu", [processor]):
            name = package.get("name") or place.rpartition("node_modules/")[2]
            release = f"{name}@{package['version']}"
            packed = _npm(job, directory, ["pack", "--dry-run", "--json", "--", release]).stdout
            if not any(digest in packed for digest in package["integrity"].split()):
                raise job.wrong_hash(release)


def _npm(job: Job, directory: Path, arguments: Sequence[str]) -> process.Completed:
    """Run npm in a project of its own, whose npmrc names variables so as to hold no credentials."""
    npm = programs.find("npm")
    if not npm:
        raise NotInstalled("npm is not installed. It comes with Node.js")
    lines = []
    variables: dict[str, str] = {}
    for number, (key, value) in enumerate(job.wanted.indexes.npm):
        variables |= {f"DEFENCE_NPM_KEY_{number}": key, f"DEFENCE_NPM_{number}": value}
        # A key that is an address may hold a token too.
        written_key = f"${{DEFENCE_NPM_KEY_{number}}}" if key.startswith("//") else key
        # npm reads a flag's value before it expands variables.
        written_value = value if value in ("true", "false") else f"${{DEFENCE_NPM_{number}}}"
        lines.append(f"{written_key}={written_value}\n")
    (directory / ".npmrc").write_text("".join(lines), "utf-8")
    if not (directory / "package.json").exists():
        (directory / "package.json").write_text('{"private": true}\n', "utf-8")
    return job.run([abspath(npm), *arguments], directory, variables)
