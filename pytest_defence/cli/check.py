"""Check files with every validator that matches them.

Python, JSON, YAML, TOML, INI and XML are parsed with no config. Other tools run
once you name them in defence.toml, for instance with the line [validators.ruff].
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence import reports
from pytest_defence.cli.terminal import Progress, painter
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request, Target, look_up, names_in
from pytest_defence.engine.run import Tally
from pytest_defence.errors import UsageError
from pytest_defence.options import SWEEP_OPTIONS
from pytest_defence.reports import text
from pytest_defence.workspace import Project

if TYPE_CHECKING:
    from pytest_defence.edits.impact import Impact

_EPILOG = """\
examples:
  defence check                      everything here that git does not ignore
  defence check src app.json         these paths
  defence check src/app.py::ruff     one pair
  defence check --since origin/main  what this branch changed
  defence check --require '*'        in CI, where a missing tool must not be a skip
  defence check --stdin-path app.py  standard input, as if it were saved as app.py

exit status:
  0  every pair is clean or was skipped
  1  a finding, or a pair that was NOT CHECKED
  2  a mistake in the config or on the command line"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files and directories")
    formats = ("text", *reports.FORMATS)
    parser.add_argument("--format", choices=formats, default="text", help="what to print")
    parser.add_argument(
        "--stdin-path", metavar="PATH", help="check standard input as this file, writing nothing"
    )
    parser.add_argument(
        "--impact", action="store_true", help="with --stdin-path, show what it breaks elsewhere"
    )
    for name, option in SWEEP_OPTIONS.items():
        parser.add_argument(f"--{name}", **option)


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Paths may come between options, and every word after ``--`` is a path."""
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_intermixed_args(argv[:end])
    args.paths += argv[end + 1 :]
    return args


def run(args: argparse.Namespace) -> int:
    cwd = Path.cwd()
    destinations = reports.destinations(args.report or (), cwd)
    if args.impact and (args.stdin_path is None or args.format not in ("text", "json")):
        raise UsageError("--impact needs --stdin-path, and the text or json format")
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        tally, impact = (_sweep(args, cwd), None) if args.stdin_path is None else _buffer(args, cwd)
    if impact:
        _show_with_impact(tally, impact, args.format)
    else:
        show(tally, args.format)
    for destination in destinations:
        destination.write(tally)
    return int(tally.failed)


def _sweep(args: argparse.Namespace, cwd: Path) -> Tally:
    request = Request.from_options(
        vars(args), cwd, [Target.parse(each, cwd) for each in args.paths]
    )
    project = Project.load(cwd, request.targets)
    tally = Tally(project, project.plan(request), cwd)
    with (
        Progress(len(tally.plan.pairs)) as progress,
        contextlib.closing(project.check(tally.plan, progress=progress.advance)) as results,
    ):
        tally.results.extend(results)
    return tally


def _buffer(args: argparse.Namespace, cwd: Path) -> tuple[Tally, Impact | None]:
    from pytest_defence.edits.buffers import check_buffers
    from pytest_defence.edits.impact import impact_of
    from pytest_defence.tree.mirror import project_name

    if args.paths or args.since is not None or args.shard is not None:
        raise UsageError("--stdin-path checks one file, so it takes no paths, --since or --shard")
    project = Project.load(cwd)
    name = project_name(project.root, os.path.join(cwd, args.stdin_path))
    wanted = names_in(args.select) or [""] if args.select else []
    selected = {found for each in wanted for found in look_up(each, project.validators, "select")}
    if sys.stdin is None:
        raise UsageError("--stdin-path reads standard input, which is closed")
    buffers = {name: sys.stdin.buffer.read()}
    results = check_buffers(
        project, buffers, validators=selected or None, require=args.require or ()
    )
    plan = Plan([result.pair for result in results], int(not results), frozenset())
    impacts = impact_of(project, buffers, validators=selected or None) if args.impact else {}
    if impact := impacts.get(name):
        results = impact.without_repeats(results)
    return Tally(project, plan, cwd, results), impact


def _show_with_impact(tally: Tally, impact: Impact, format: str) -> None:
    import json

    from pytest_defence.reports.impact import document, lines

    if format == "json":
        print(json.dumps(json.loads(reports.render(format, tally)) | {"impact": document(impact)}))
    else:
        show(tally, format)
        print("", *lines(impact, tally.shown, painter()), sep="\n")


def show(tally: Tally, format: str) -> None:
    if format != "text":
        sys.stdout.write(reports.render(format, tally))
        return
    paint = painter()
    blocks = [text.describe(result, tally.shown, paint) for result in tally.having("finding")]
    blocks += [text.not_checked(tally, paint), list(text.summary(tally, paint))]
    print("\n\n".join("\n".join(lines) for lines in blocks if lines))
