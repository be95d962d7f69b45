"""Find the project's languages and tool configs, and write defence.toml.

It also adds the standing instructions for coding agents to AGENTS.md. A project
that has a config already is left as it is, and told what else it could turn on.
"""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.catalogue import bundled
from pytest_defence.config.settings import PARSERS, Settings
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, UsageError
from pytest_defence.model import diagnostics_of
from pytest_defence.project import Project
from pytest_defence.rules import context
from pytest_defence.rules.suppressions import Suppressions
from pytest_defence.text import flatten, plural
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.workspace import Workspace

_HEADER = """\
# pytest-defence: run `pytest --defence`, or `defence check` for the validators alone.
# Python, JSON, YAML, TOML, INI and XML are always parsed. Naming a tool turns it on.

# Comments that silence a tool are findings. Exceptions go in defence-record.toml.
suppressions = "forbid"

# A tool that is not installed is a skip, unless it is required (in CI: --defence-require '*').
# require = ["*"]
# exclude = ["vendor/"]
"""
_ADOPT = 'defence record adopt --hazard "WHAT THESE COULD HIDE" --scope "WHICH CODE THIS COVERS"'
# These have a sound default, so files in their language are reason enough.
_BY_LANGUAGE = (
    "ruff",
    "bash-check",
    "shellcheck",
    "node-check",
    "html-check",
    "phplint",
    "ruby-check",
    "gofmt-check",
    "terraform-check",
    "hadolint",
    "actionlint",
)
# These enforce choices that the project must have made: a config file, or `FILE:PATTERN` in one.
_BY_CONFIG = {
    "ruff-format": (
        r"pyproject.toml:^\[tool\.ruff\.format",
        r"{,.}ruff.toml:^\[?format\b",
        r".pre-commit-config.yaml:id: ruff-format",
    ),
    "mypy": ("{,.}mypy.ini", r"pyproject.toml:^\[tool\.mypy", r"setup.cfg:^\[mypy"),
    "pyright": ("pyrightconfig.json", r"pyproject.toml:^\[tool\.pyright"),
    "eslint": ("eslint.config.*", ".eslintrc*"),
    "tsc-check": ("tsconfig.json",),
    "prettier-check": (".prettierrc*", "prettier.config.*", r'package.json:"prettier"\s*:\s*\{'),
    "stylelint": (".stylelintrc*", "stylelint.config.*", r'package.json:"stylelint"\s*:\s*\{'),
    "markdownlint": (".markdownlint.{json,jsonc,yaml,yml}", ".markdownlintrc"),
    "psr": ("{,.}phpcs.xml{,.dist}",),
    "phpmd": ("{,.}phpmd.xml{,.dist}",),
    "phpstan": ("phpstan{,.dist}.neon{,.dist}",),
    "phpunit": ("phpunit{,.dist}.xml{,.dist}",),
    "rector": ("rector.php",),
    "go-vet": ("go.mod",),
    "cargo-check": ("Cargo.toml",),
    "yamllint": (".yamllint{,.yaml,.yml}",),
    "ast-grep": ("sgconfig.{yml,yaml}",),
    "gitleaks": (".gitleaks.toml",),
}


class Choice(NamedTuple):
    name: str
    why: str
    missing: str | None
    """How to install its tool, if that is absent."""


def survey(tree: Tree) -> Iterator[Choice]:
    files = sorted(tree.files().files, key=lambda file: (file.count("/"), file))
    for name in (*_BY_LANGUAGE, *_BY_CONFIG):
        config = _configured(tree, files, _BY_CONFIG.get(name, ()))
        if config is None and name in _BY_CONFIG:
            continue
        validator = Validator(tree, Settings(name), bundled(name))
        if matched := validator.select(files):
            why = plural(len(matched), "file") + (f", configured by {config}" if config else "")
            yield Choice(name, why, _absence(validator, matched))


def count_suppressions(project: Project) -> int:
    """The inline suppressions and tool baselines in the project, forbidden or not."""
    adapter = Suppressions(project.validators.values())
    counting = Workspace({"": project.with_validator(adapter)})
    plan = counting.plan(counting.tree, Request(counting.root, select=(adapter.name,)))
    return sum(len(diagnostics_of(result.verdict)) for result in counting.execute(plan))


def _configured(tree: Tree, files: Sequence[str], signs: Sequence[str]) -> str | None:
    for glob, _, pattern in (sign.partition(":") for sign in signs):
        for file in Globs(glob).filter(files):
            with contextlib.suppress(OSError):
                if re.search(pattern, tree.text(file), re.M):
                    return file
    return None


def _absence(validator: Validator, files: Sequence[str]) -> str | None:
    try:
        for directory in validator.programs(files) if validator.adapter.tool else ():
            validator.batch(directory=directory).which()
    except NotInstalled as absence:
        return str(absence)
    return None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It has no options, and never overwrites or reformats a file."


def run(args: argparse.Namespace) -> int:
    project = Workspace.load(Path.cwd()).main
    choices = list(survey(project.tree))
    lines = _advise(project, choices) if project.config.source else _set_up(project.root, choices)
    for line in lines:
        print(flatten(line))
    return 0


def _set_up(root: Path, choices: Sequence[Choice]) -> Iterator[str]:
    path = root / "defence.toml"
    tables = "".join(f"\n[validators.{each.name}]  # {_reason(each)}\n" for each in choices)
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(_HEADER + tables)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    yield f"Wrote {path}. Turned on:"
    yield f"  {', '.join(PARSERS)} (built in)"
    yield from (f"  {each.name} ({each.why})" for each in choices)
    if missing := [each for each in choices if each.missing]:
        yield "Not installed, so their files will be skipped:"
        yield from (f"  {each.name}: {each.missing}" for each in missing)
    project = Workspace.load(root).main
    written = context.write_context(project.config, project.validators, project.rules)
    yield f"Wrote the instructions for coding agents to {written}."
    if count := count_suppressions(project):
        yield f"Found {plural(count, 'inline suppression')}. Each is a finding now, until you run:"
        yield f"  {_ADOPT}"
    yield "Next: pytest --defence"


def _reason(choice: Choice) -> str:
    """Why it is on, without the count, which would go stale in the file."""
    return flatten(choice.why.partition(", ")[2] or "the project has files in its language")


def _advise(project: Project, choices: Sequence[Choice]) -> Iterator[str]:
    yield f"{project.config.source} configures this project already, so nothing was written."
    named = {each.adapter or each.name for each in project.config.validators}
    if unused := [each for each in choices if each.name not in named]:
        yield "These validators would suit it too:"
        yield from (f"  {each.name} ({each.why})" for each in unused)
