"""Node packages, through npm."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_defence.adapters.environments import Environment
from pytest_defence.adapters.installing.job import Job
from pytest_defence.errors import NotInstalled
from pytest_defence.system import process, programs
from pytest_defence.system.paths import abspath

# No --prefix: it would also move the global npmrc, which may name the user's registry.
_FLAGS = (
    *("--global=false", "--location=project", "--workspaces=false", "--install-links"),
    *("--dry-run=false", "--package-lock-only=false", "--bin-links", "--save-prod"),
    *("--include=optional", "--no-audit", "--no-fund", "--no-update-notifier"),
    "--omit-lockfile-registry-resolved",  # A registry's address may hold a token.
)


def install(job: Job, into: Environment) -> None:
    _npm(job, into.path, ["install", *_FLAGS, "--", *job.wanted.on("npm")])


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
