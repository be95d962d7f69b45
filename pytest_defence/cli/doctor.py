"""Show which program each validator would run, and whether it catches a defect here.

A bad example stands in for some of the project's files, in a temporary copy, under the
project's own configs. A validator that passes it is blind.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_defence.cli import git_hooks
from pytest_defence.cli.terminal import painter, say
from pytest_defence.engine.execution.doctor import Diagnosis, diagnose
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import BuiltIn
from pytest_defence.errors import UsageError
from pytest_defence.system.process import cpu_count
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace

_EPILOG = """\
exit status:
  0  every validator is ok, or has no bad example to test it with
  1  one is missing, unsupported or blind, or matches no file; or an installed
     git hook no longer runs"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")


def run(args: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        workspace = Workspace.load(Path.cwd())
        diagnoses = list(_diagnoses(workspace))
        notes = list(_notes(workspace))
    if args.format == "json":
        rows = [
            {"project": prefix or ".", **diagnosis._asdict()} for prefix, diagnosis in diagnoses
        ]
        print(json.dumps({"version": 1, "validators": rows, "notes": notes}))
    else:
        print(*_lines(diagnoses), *map(flatten, notes), sep="\n")
    if lost := ", ".join(_lost_hooks(workspace)):
        say(f"defence: these git hooks do not call defence: {lost}. Run `defence install`.")
    return int(bool(lost) or any(diagnosis.is_unfit for _, diagnosis in diagnoses))


def _lost_hooks(workspace: Workspace) -> list[str]:
    """List the hooks that an installation lacks, as after another tool has rewritten them."""
    with contextlib.suppress(UsageError):  # There is no repository.
        hooks = git_hooks.Hooks()
        if hooks.were_installed(workspace.root):
            return hooks.missing(git_hooks.needed_by(workspace), workspace.root)
    return []


def _diagnoses(workspace: Workspace) -> Iterator[tuple[str, Diagnosis]]:
    plan = workspace.plan(workspace.tree, Request(workspace.root, select=("*",)))
    with ThreadPoolExecutor(cpu_count()) as pool:
        for prefix, part in plan.projects.items():
            files = {validator.name: names for validator, names in part.by_validator()}
            tools = [
                validator
                for validator in part.validators.values()
                if not isinstance(validator.adapter, BuiltIn) or validator.name in part.idle
            ]
            files_of_tools = (files.get(tool.name, []) for tool in tools)
            are_idle = (tool.name in part.idle for tool in tools)
            for diagnoses in pool.map(
                lambda *args: list(diagnose(*args)), tools, files_of_tools, are_idle
            ):
                yield from ((prefix, diagnosis) for diagnosis in diagnoses)


def _notes(workspace: Workspace) -> Iterator[str]:
    """Say where a pre-commit config that a bridge still reads has moved on from ours."""
    for prefix, project in workspace.projects.items():
        if any(settings.hook for settings in project.config.validators):
            from pytest_defence.onboarding.drift import drift

            yield from (prefix + note for note in drift(project.config, project.tree))


def _lines(diagnoses: list[tuple[str, Diagnosis]]) -> Iterator[str]:
    paint = painter()
    width = max((len(prefix + diagnosis.validator) for prefix, diagnosis in diagnoses), default=0)
    for prefix, diagnosis in diagnoses:
        colour = "green" if diagnosis.status == "ok" else "yellow"
        if diagnosis.is_unfit:
            colour = "red"
        status = paint(f"{diagnosis.status:<11}", colour)
        name = flatten(prefix + diagnosis.validator)
        yield f"{name:<{width}}  {status} {plural(diagnosis.files, 'file')}; {diagnosis.reason}"
        program = " ".join(filter(None, (diagnosis.program, diagnosis.version)))
        details = {"runs": program, "reads": ", ".join(diagnosis.configs)}
        for label, detail in details.items():
            if detail:
                yield paint(f"{'':<{width}}  {label} {flatten(detail)}", "dim")
    if unfit := sum(diagnosis.is_unfit for _, diagnosis in diagnoses):
        yield paint(f"{plural(unfit, 'validator')} cannot check this project.", "red")
