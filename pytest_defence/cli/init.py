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

from pytest_defence.catalogue import BUNDLED, bundled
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
# Where there are signs of the second, files in its language are no reason to turn on the first.
_RIVALS = {"ruff": "flake8"}


class Choice(NamedTuple):
    name: str
    why: str
    missing: str | None
    """How to install its tool, if that is absent."""


def survey(tree: Tree) -> Iterator[Choice]:
    files = sorted(tree.files().files, key=lambda file: (file.count("/"), file))
    for name in BUNDLED:
        validator = Validator(tree, Settings(name), bundled(name))
        # A sign that is one of the tool's own globs means that its language is reason enough.
        signs = [each for each in validator.adapter.detect if each not in validator.match.patterns]
        config = _configured(tree, files, signs)
        by_language = len(signs) < len(validator.adapter.detect)
        if config is None and (not by_language or _has_rival(tree, files, name)):
            continue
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


def _has_rival(tree: Tree, files: Sequence[str], name: str) -> bool:
    if name not in _RIVALS:
        return False
    rival = bundled(_RIVALS[name])
    hooks = (rf".pre-commit-config.yaml:id: {hook}\b" for hook in rival.hooks)
    return _configured(tree, files, (*rival.detect, *hooks)) is not None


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
