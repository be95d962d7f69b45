"""Which validators suit a project, judged from its files."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_defence.catalogue import bundled
from pytest_defence.config.settings import Settings
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.model import diagnostics_of
from pytest_defence.rules.suppressions import Suppressions
from pytest_defence.text import plural
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.workspace import Workspace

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
    "eslint": ("eslint.config.*",),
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


def count_suppressions(workspace: Workspace) -> int:
    """The inline suppressions and tool baselines in the project, forbidden or not."""
    counting = workspace.with_validator(adapter := Suppressions(workspace.validators.values()))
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
