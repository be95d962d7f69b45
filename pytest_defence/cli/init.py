"""Find the project's languages and tool configs, and write defence.toml.

It also adds the standing instructions for coding agents to AGENTS.md. A project
that has a config already is left as it is, and told what else it could turn on.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.cli.survey import Choice, count_suppressions, survey
from pytest_defence.config.settings import PARSERS
from pytest_defence.errors import UsageError
from pytest_defence.rules import context
from pytest_defence.text import flatten, plural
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


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It has no options, and never overwrites or reformats a file."


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.load(Path.cwd())
    choices = list(survey(workspace.tree))
    lines = (
        _advise(workspace, choices) if workspace.config.source else _set_up(workspace.root, choices)
    )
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
    workspace = Workspace.load(root)
    written = context.deliver(workspace.config, workspace.validators, workspace.rules)
    yield f"Wrote the instructions for coding agents to {written}."
    if count := count_suppressions(workspace):
        yield f"Found {plural(count, 'inline suppression')}. Each is a finding now, until you run:"
        yield f"  {_ADOPT}"
    yield "Next: pytest --defence"


def _reason(choice: Choice) -> str:
    """Why it is on, without the count, which would go stale in the file."""
    return flatten(choice.why.partition(", ")[2] or "the project has files in its language")


def _advise(workspace: Workspace, choices: Sequence[Choice]) -> Iterator[str]:
    yield f"{workspace.config.source} configures this project already, so nothing was written."
    named = {each.adapter or each.name for each in workspace.config.validators}
    if unused := [each for each in choices if each.name not in named]:
        yield "These validators would suit it too:"
        yield from (f"  {each.name} ({each.why})" for each in unused)
