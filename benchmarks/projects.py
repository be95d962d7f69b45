"""Makes the projects on which commits are timed, each with one hook config for prek and for us."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import clone, commit, environment, source_of

BUILT_IN = (
    "check-json",
    "check-yaml",
    "check-toml",
    "trailing-whitespace",
    "end-of-file-fixer",
    "check-merge-conflict",
)
COMMANDS = {
    "ruff": "ruff check --fix --force-exclude",
    "ruff-format": "ruff format --force-exclude",
    "pyupgrade": "pyupgrade --py310-plus",
    "isort": "isort --profile=black",
    "black": "black",
    "flake8": "flake8 --select=E9,F63,F7,F82",
    "codespell": "codespell",
    "mypy": "mypy --no-warn-unused-ignores --no-warn-return-any",
}
TOOLS = ("pyupgrade", "isort", "black", "flake8", "codespell", "mypy")
_SERIAL = ("ruff", "ruff-format", "isort", "black", "flake8", "mypy")
_RUFF_CONFIG = 'lint.select = ["E9", "F63", "F7", "F82", "F401", "I"]\n'


class Project(NamedTuple):
    kind: str
    name: str
    version: str
    package: str
    """The directory from which a commit stages the three largest modules."""
    hooks: tuple[str, ...]


PROJECTS = (
    Project("Ruff", "django", "5.2.7", "django/db", ("ruff", "ruff-format")),
    Project("Ruff", "pygments", "2.19.2", "pygments/formatters", ("ruff", "ruff-format")),
    Project(
        "Heavier", "rich", "14.1.0", "rich", ("pyupgrade", "isort", "black", "flake8", "codespell")
    ),
    Project("Heavier", "click", "8.3.0", "src/click", ("ruff", "ruff-format", "codespell", "mypy")),
)


def pair_of(project: Project) -> tuple[Path, Path]:
    """Return prek's clone of a project and ours. Each is green, and has its commit hook."""
    theirs = source_of(project.name, project.version)
    if "ruff" in project.hooks:
        (theirs / "ruff.toml").write_text(_RUFF_CONFIG)
    _write_hooks(theirs, project, set())
    commit(theirs)
    # What the hooks cannot fix, such as test data that is broken on purpose, is excluded.
    for _ in range(3):
        output = run(theirs, "prek", "run", "--all-files", "--color=never", check=False)
    files = run(theirs, "git", "ls-files", "-z").split("\0")
    named = set(re.findall(r"[\w./-]+", output))
    _write_hooks(theirs, project, named.intersection(files))
    run(theirs, "prek", "run", "--all-files")
    commit(theirs)
    ours = clone(theirs, f"{project.name}-defence")
    run(ours, "defence", "init")
    commit(ours)
    run(ours, "defence", "check")
    run(ours, "defence", "install", "--fix")
    run(theirs, "prek", "install")
    return theirs, ours


def largest_modules(root: Path, project: Project) -> list[str]:
    """Return the three largest modules that the hooks do not exclude."""
    excluded = json.loads((root / ".pre-commit-config.yaml").read_text())["exclude"]
    paths = sorted((root / project.package).rglob("*.py"), key=lambda path: -path.stat().st_size)
    names = (path.relative_to(root).as_posix() for path in paths)
    return [name for name in names if not re.search(excluded, name) and "/_" not in name][:3]


def run(root: Path, *argv: str, check: bool = True) -> str:
    done = subprocess.run(argv, cwd=root, env=environment(), capture_output=True, text=True)
    if check and done.returncode:
        raise SystemExit(f"{' '.join(argv)} failed in {root}:\n{done.stdout}{done.stderr}"[-4000:])
    return done.stdout


def _write_hooks(root: Path, project: Project, excluded: set[str]) -> None:
    local = []
    for name in project.hooks:
        hook = {"id": name, "name": name, "entry": COMMANDS[name], "language": "system"}
        hook |= {"types": ["text" if name == "codespell" else "python"]}
        hook |= {"require_serial": name in _SERIAL}
        if name == "mypy":
            hook |= {"files": f"^{project.package}/"}
        local.append(hook)
    config = {
        "exclude": f"^({'|'.join(map(re.escape, sorted(excluded)))})$",
        "repos": [
            {"repo": "builtin", "hooks": [{"id": name} for name in BUILT_IN]},
            {"repo": "local", "hooks": local},
        ],
    }
    (root / ".pre-commit-config.yaml").write_text(json.dumps(config, indent=2) + "\n")
