"""Check files with every validator that matches them.

Python, JSON, YAML, TOML, INI and XML are parsed with no config. Other tools run
once you name them in defence.toml, for instance with the line [validators.ruff].
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence import reports
from pytest_defence.cli import read_input
from pytest_defence.cli.in_hook import verify_installation
from pytest_defence.cli.terminal import Style, painter, run_with_progress, say
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.first_use import plan_with_tools
from pytest_defence.options import SWEEP_OPTIONS
from pytest_defence.reports import summary, text
from pytest_defence.system import git, observing
from pytest_defence.tree.names import writable_name
from pytest_defence.workspace import Workspace, tree_at

if TYPE_CHECKING:
    import argparse

    from pytest_defence.edits.impact import Impact

_EPILOG = """\
examples:
  defence check                      everything here that git does not ignore
  defence check src app.json         these paths
  defence check src/app.py::ruff     one pair
  defence check --since origin/main  what this branch changed
  defence check --new-since main     the same, failing only on new findings
  defence check --staged             what the next commit would hold
  defence check --stdin-path app.py  standard input, as if it were saved as app.py
  defence check --report html:defence.html
                                     also write a page that maps what is checked

exit status:
  0  every pair is clean or was skipped
  1  a finding, or a pair that was NOT CHECKED
  2  a mistake in the config or on the command line"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add_selection(parser)
    parser.add_argument(
        "--stdin-path", metavar="PATH", help="check standard input as this file, writing nothing"
    )
    parser.add_argument(
        "--impact", action="store_true", help="with --stdin-path, show what it breaks elsewhere"
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Add the options that say what to check, and how to report it."""
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files and directories")
    parser.add_argument(
        "--message", metavar="FILE", help="run the commit-msg validators on this commit message"
    )
    parser.add_argument(
        "--from-runner",
        action="store_true",
        help="as --affected, under pre-commit or prek: also heeds deleted files and the stage",
    )
    formats = ("text", *reports.FORMATS)
    parser.add_argument("--format", choices=formats, default="text", help="what to print")
    add_verbose(parser)
    for name, option in SWEEP_OPTIONS.items():
        parser.add_argument(f"--{name}", **option)


def add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="even if all passes, show each validator's counts, its notes and what it left out",
    )


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse paths and options in any order. Every word after ``--`` is a path."""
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
        if args.message is not None:
            from pytest_defence.cli import message

            checked, impact = message.check(args), None
        elif args.stdin_path is None:
            workspace, plan = planned(args)
            checked, impact = run_with_progress(workspace, plan), None
            if not _is_repeatable(workspace):
                observing.spoil()
        else:
            checked, impact = _check_stdin(args, cwd)
    with writing(checked, destinations):
        if impact:
            _show_with_impact(checked, impact, args)
        else:
            selected = None if args.stdin_path else selection(args)
            report = show(checked, args.format, selected, verbose=args.verbose)
            if observing.current():
                from pytest_defence.cli import last_sweep

                status, has_new = int(checked.failed), _has_new_verdicts(checked)
                last_sweep.remember(args.paths, report, status, is_after_edit=has_new)
    return int(checked.failed)


def _has_new_verdicts(run: Run) -> bool:
    """Tell whether some pair was checked anew that the cache will answer for next time."""
    new = (result for result in run.results if result.seconds)
    return any(r.verdict.status != "skipped" and run.plan.validator(r.pair).cacheable for r in new)


def _is_repeatable(workspace: Workspace) -> bool:
    """Tell whether the cache may be used throughout, and all the code that has run is ours."""
    return all(
        project.config.uses_cache and not project.config.plugins
        for project in workspace.projects.values()
    ) and all(
        type(validator.adapter).__module__.startswith("pytest_defence.")
        and validator.settings.cache is not False
        for validator in workspace.validators
    )


@contextlib.contextmanager
def writing(run: Run, destinations: Iterable[reports.Destination]) -> Iterator[None]:
    """Write the report files after the block, even if it could not print."""
    try:
        yield
    finally:
        for destination in destinations:
            destination.write(run)


def selection(args: argparse.Namespace) -> list[str]:
    """Return the arguments that would select the same pairs again."""
    words = []
    for name in ("staged", "affected", "since", "new-since", "message", "select", "skip", "shard"):
        value = getattr(args, name.replace("-", "_"))
        if value is True:
            words.append(f"--{name}")
        elif isinstance(value, list):
            words += [f"--{name}={item}" for item in value]
        elif value:
            words.append(f"--{name}={value}")
    return words + [f"./{path}" if path.startswith("-") else path for path in args.paths]


def planned(args: argparse.Namespace) -> tuple[Workspace, Plan]:
    cwd = Path.cwd()
    here = tree_at(cwd, staged=args.staged)
    targets = [Target.parse(path, here) for path in args.paths]
    workspace = Workspace.load(here, targets)
    request = Request.from_options(vars(args), cwd, targets)
    if args.staged:
        verify_installation(workspace, "pre-commit")
    if args.from_runner:
        from pytest_defence.cli.runner import from_runner

        request = from_runner(request, workspace.root)
    plan = plan_with_tools(workspace, request, say, offline=args.offline)
    git.forget_early()
    return workspace, plan


def _check_stdin(args: argparse.Namespace, cwd: Path) -> tuple[Run, Impact | None]:
    from pytest_defence.edits.impact import impact_of
    from pytest_defence.tree.overlay import Overlay

    if (
        args.paths
        or args.affected
        or args.staged
        or args.since is not None
        or args.new_since is not None
        or args.shard is not None
    ):
        raise UsageError(
            "--stdin-path checks one file, so it takes no paths, "
            "--affected, --since, --new-since, --staged or --shard"
        )
    workspace = Workspace.load(cwd)
    name = writable_name(workspace.root, cwd, args.stdin_path)
    workspace = workspace.covering([name])
    tree = Overlay.of_texts(workspace.tree, [(name, read_input())])
    request = Request.from_options(vars(args), cwd, [Target(workspace.root / name)])
    run = workspace.run(workspace.plan(tree, request._replace(edit=True, no_cache=True)))
    impact = impact_of(workspace, run.plan)[name] if args.impact else None
    if impact:
        run.results = impact.without_repeats(run.results)
    return run, impact or None


def _show_with_impact(run: Run, impact: Impact, args: argparse.Namespace) -> None:
    import json

    from pytest_defence.reports.impact import document, lines

    if args.format == "json":
        print(json.dumps(json.loads(reports.render("json", run)) | {"impact": document(impact)}))
    else:
        show(run, "text", verbose=args.verbose)
        print("", *lines(impact, run.shown, painter()), sep="\n")


def show(
    run: Run, format: str, selected: Sequence[str] | None = None, *, verbose: bool = False
) -> str:
    """Print a run and return that text. ``selected`` is its ``selection``, if ``fix`` takes it."""
    if format == "text":
        report = as_text(run, Style.of_output(verbose=verbose), selected) + "\n"
    else:
        report = reports.render(format, run)
    sys.stdout.write(report)
    return report


def as_text(run: Run, style: Style, selected: Sequence[str] | None) -> str:
    """Lay out a run's findings, what was not checked, and the summary."""
    paint = style.paint
    is_brief = not (run.failed or style.is_verbose)
    if is_brief:
        ending = list(summary.brief(run, paint, "defence check --verbose"))
        run = summary.without_information(run)
    else:
        ending = list(summary.summary(run, paint))
    ending.append(summary.closing_line(run, paint))
    if style.is_terminal:
        from pytest_defence.reports import terminal

        blocks = [list(map(text.inert, lines)) for lines in terminal.findings(run, paint)]
        if step := terminal.next_step(run, selected, is_brief=is_brief):
            ending.append(text.next_line(*step, paint))
    else:
        blocks = [
            text.describe(result, run.shown, paint, run.plan.validator(result.pair))
            for result in run.having("finding")
        ]
        ending[:0] = text.warnings(run, paint)
    blocks += [summary.not_checked(run, paint), ending]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
