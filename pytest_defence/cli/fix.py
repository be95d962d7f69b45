"""Fix what the validators can, and then report what remains, as check does.

Fixers take turns in a sandbox until nothing changes. A turn that breaks a file is
dropped. Only then is anything written, all of it or none.
"""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence import reports
from pytest_defence.cli import check
from pytest_defence.cli.terminal import print_waiting, watching
from pytest_defence.edits.fix import fix, propose
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Fixes, Run
from pytest_defence.errors import UsageError
from pytest_defence.redaction import secrets_in
from pytest_defence.reports import summary, text
from pytest_defence.system import git, signals
from pytest_defence.text import decode, flatten, plural, split_lines
from pytest_defence.tree.index import Index
from pytest_defence.workspace import Workspace

if TYPE_CHECKING:
    import argparse

_EPILOG = """\
examples:
  defence fix                 everything here that git does not ignore
  defence fix src --diff      show what it would do to these files
  defence fix --staged        the next commit, and the same hunks in the work tree
  defence fix --undo          put back the files of the last fix

exit status:
  0  nothing is left to report; with --diff, there is nothing to fix
  1  a finding remains, or a pair was NOT CHECKED; with --diff, there is a patch;
     with --undo, a file has changed since and was left as it is
  2  a mistake in the config or on the command line, or nothing could be written"""
_EMPTIED = """\
defence: fixing has undone all that was staged, so there is nothing to commit.
If you were amending, commit again."""

_SCREEN_LINES = 40

parse = check.parse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    check.add_selection(parser)
    parser.add_argument("--diff", action="store_true", help="print the patch, and write nothing")
    parser.add_argument(
        "--unsafe", action="store_true", help="also make the fixes that may change the meaning"
    )
    parser.add_argument(
        "--undo", action="store_true", help="put back the work-tree files of the last fix"
    )


def run(args: argparse.Namespace) -> int:
    if args.undo:
        return _undo(args)
    destinations = reports.destinations(args.report or (), Path.cwd())
    if args.diff and (destinations or args.format != "text"):
        raise UsageError("--diff prints a patch, so it takes no --format or --report")
    signals.on_stop()
    if args.message is not None:
        return _fix_message(args, destinations)
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        workspace, plan = check.planned(args)
    if args.diff:
        return _show_patch(workspace, plan, args.unsafe)
    with contextlib.redirect_stdout(sys.stderr), watching() as board:
        checked = fix(
            workspace, plan, unsafe=args.unsafe, waiting=print_waiting, progress=board.stage
        )
    fixes = checked.fixes or Fixes(())
    with check.writing(checked, destinations):
        if args.staged and args.format == "text" and fixes.beyond_layout:
            print(*_excerpt(fixes, workspace.root), sep="\n")
        check.show(checked, args.format, check.selection(args), verbose=args.verbose)
    emptied = args.staged and fixes.written and _has_nothing_to_commit(checked.plan)
    if emptied:
        print(_EMPTIED, file=sys.stderr)
    # Git has made the merge's tree before it calls the hook, so that would lack the fixes.
    is_too_late = args.staged and fixes.written and git.is_merging_unattended(workspace.root)
    if is_too_late:
        print(
            "defence: the fixes are staged. Run `git commit` to conclude the merge.",
            file=sys.stderr,
        )
    return 1 if checked.failed or emptied or is_too_late else 0


def _fix_message(args: argparse.Namespace, destinations: list[reports.Destination]) -> int:
    from pytest_defence.cli import message

    if args.diff:
        raise UsageError("--diff is for the project's files, so it takes no --message")
    with contextlib.redirect_stdout(sys.stderr):
        checked = message.check(args, fix=True)
    with check.writing(checked, destinations):
        check.show(checked, args.format, check.selection(args), verbose=args.verbose)
    return int(checked.failed)


def _undo(args: argparse.Namespace) -> int:
    from pytest_defence.cli.recover import show_undone
    from pytest_defence.edits.last_fix import undo_last_fix

    if args.diff or args.unsafe or args.report or args.format != "text" or check.selection(args):
        raise UsageError("--undo puts back the whole of the last fix, so it takes nothing else")
    undone = undo_last_fix(Workspace.load(Path.cwd()).root, print_waiting)
    return show_undone(undone, "undone", "There is no fix from the last week to undo.")


def _excerpt(fixes: Fixes, root: Path) -> list[str]:
    """Return up to a screen of the changes that went into a commit unread."""
    from pytest_defence.reports.patch import as_patches

    lines: list[str] = []
    for name, patch in as_patches(fixes.beyond_layout, root).items():
        diff = patch.decode(errors="replace")
        for version in fixes.beyond_layout[name]:
            diff = secrets_in(decode(version.data, "replace"), name).redact(diff)
        lines += (line for line in split_lines(diff) if not line.startswith("diff --git "))
    shown = [
        text.inert(f"    {flatten(line.expandtabs(4))[:200]}") for line in lines[:_SCREEN_LINES]
    ]
    if len(lines) > _SCREEN_LINES:
        shown.append(f"    and {plural(len(lines) - _SCREEN_LINES, 'more line')}")
    return [*shown, "`defence fix --undo` takes these fixes back in the work tree.", ""]


def _has_nothing_to_commit(plan: Plan) -> bool:
    is_merge = bool(plan.request.parents)
    return isinstance(plan.tree, Index) and not (is_merge or plan.tree.staged_paths())


def _show_patch(workspace: Workspace, plan: Plan, unsafe: bool) -> int:
    from pytest_defence.reports.patch import as_patches

    with contextlib.redirect_stdout(sys.stderr):
        with watching() as board:
            rewrites, refusals, raw = propose(workspace, plan, unsafe=unsafe, progress=board.stage)
        checked = workspace.run(plan.only(result.pair for result in raw), known=raw)
        for line in (*summary.fixes(refusals, Run(plan)), *summary.not_checked(checked)):
            print(line)
    revisions = {name: rewrite.revision for name, rewrite in rewrites.items()}
    sys.stdout.buffer.writelines(as_patches(revisions, workspace.root).values())
    return int(bool(rewrites or checked.unexcused))
