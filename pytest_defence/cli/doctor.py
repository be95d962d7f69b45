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

from pytest_defence.cli.terminal import painter
from pytest_defence.engine.execution.doctor import Diagnosis, diagnose
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import BuiltIn
from pytest_defence.system.process import cpu_count
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace

_EPILOG = """\
exit status:
  0  every validator is ok, or has no bad example to test it with
  1  one is missing, unsupported or blind"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")


def run(args: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        found = list(_diagnoses(Workspace.load(Path.cwd())))
    if args.format == "json":
        rows = [{"project": prefix or ".", **each._asdict()} for prefix, each in found]
        print(json.dumps({"version": 1, "validators": rows}))
    else:
        print(*_lines(found), sep="\n")
    return int(any(each.is_unfit for _, each in found))


def _diagnoses(workspace: Workspace) -> Iterator[tuple[str, Diagnosis]]:
    plan = workspace.plan(workspace.tree, Request(workspace.root, select=("*",)))
    with ThreadPoolExecutor(cpu_count()) as pool:
        for prefix, part in plan.projects.items():
            files = {validator.name: some for validator, some in part.by_validator()}
            tools = [v for v in part.validators.values() if not isinstance(v.adapter, BuiltIn)]
            taken = (files.get(each.name, []) for each in tools)
            found = pool.map(lambda *args: list(diagnose(*args)), tools, taken)
            yield from ((prefix, each) for some in found for each in some)


def _lines(found: list[tuple[str, Diagnosis]]) -> Iterator[str]:
    paint = painter()
    width = max((len(prefix + each.validator) for prefix, each in found), default=0)
    for prefix, each in found:
        colour = "red" if each.is_unfit else "green" if each.status == "ok" else "yellow"
        status = paint(f"{each.status:<11}", colour)
        name = flatten(prefix + each.validator)
        yield f"{name:<{width}}  {status} {plural(each.files, 'file')}; {each.reason}"
        program = " ".join(filter(None, (each.program, each.version)))
        details = {"runs": program, "reads": ", ".join(each.configs)}
        for label, detail in details.items():
            yield from [paint(f"{'':<{width}}  {label} {flatten(detail)}", "dim")] * bool(detail)
    if unfit := sum(each.is_unfit for _, each in found):
        yield paint(f"{plural(unfit, 'validator')} cannot check this project.", "red")
