"""Fix what the validators can, and then report what remains, as check does.

Fixers take turns on copies until nothing changes. A turn that breaks a file is
dropped. Only then is anything written, all of it or none.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from pathlib import Path

from pytest_defence import reports
from pytest_defence.cli import check
from pytest_defence.cli.editing import say_waiting
from pytest_defence.cli.terminal import watching
from pytest_defence.edits.fix import fix, propose
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.reports import text
from pytest_defence.system import git, signals
from pytest_defence.workspace import Workspace

_EPILOG = """\
examples:
  defence fix                 everything here that git does not ignore
  defence fix src --diff      show what it would do to these files
  defence fix --staged        the next commit, and the same hunks in the work tree

exit status:
  0  nothing is left to report; with --diff, there is nothing to fix
  1  a finding remains, or a pair was NOT CHECKED; with --diff, there is a patch
  2  a mistake in the config or on the command line, or nothing could be written"""
_EMPTIED = """\
defence: fixing has undone all that was staged, so there is nothing to commit.
If you were amending, commit again."""

parse = check.parse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    check.add_selection(parser)
    parser.add_argument("--diff", action="store_true", help="print the patch, and write nothing")
    parser.add_argument(
        "--unsafe", action="store_true", help="also make the fixes that a tool calls unsafe"
    )


def run(args: argparse.Namespace) -> int:
    destinations = reports.destinations(args.report or (), Path.cwd())
    if args.diff and (destinations or args.format != "text"):
        raise UsageError("--diff prints a patch, so it takes no --format or --report")
    signals.on_stop()
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        workspace, plan = check.planned(args)
    if args.diff:
        return _show_patch(workspace, plan, args.unsafe)
    with contextlib.redirect_stdout(sys.stderr), watching() as board:
        fixes = fix(workspace, plan, unsafe=args.unsafe, waiting=say_waiting, progress=board.stage)
        if fixes.written:
            workspace, plan = check.planned(args)
        checked = board.run(workspace, plan, fixes.known)
    checked.fixes = fixes
    with check.writing(checked, destinations):
        check.show(checked, args.format, check.selection(args))
    if emptied := bool(args.staged and fixes.written and _has_nothing_to_commit(plan)):
        print(_EMPTIED, file=sys.stderr)
    return int(checked.failed or emptied)


def _has_nothing_to_commit(plan: Plan) -> bool:
    is_merge = git.git_path("staged", plan.tree.root, "MERGE_HEAD").exists()
    return not (is_merge or plan.tree.changed(None))


def _show_patch(workspace: Workspace, plan: Plan, unsafe: bool) -> int:
    from pytest_defence.reports.patch import as_patch

    with contextlib.redirect_stdout(sys.stderr):
        with watching() as board:
            rewrites, refusals, raw = propose(workspace, plan, unsafe=unsafe, progress=board.stage)
        asked = workspace.run(plan.only(each.pair for each in raw), known=raw)
        for line in (*text.fixes(refusals, Run(plan)), *text.not_checked(asked)):
            print(line)
    sys.stdout.buffer.write(as_patch(rewrites, git.repository_prefix(workspace.root)))
    return int(bool(rewrites or asked.unexcused))
