"""Move pins to their newest releases, write defence.lock, and show what the new versions find.

A release must be final, not withdrawn, and older than the cooldown. All the pins of
one package move together. Nothing is written until the new versions have installed.
"""

from __future__ import annotations

import argparse
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.cli import check, context
from pytest_defence.cli.terminal import run_with_progress
from pytest_defence.engine.plan import owner
from pytest_defence.engine.request import Request
from pytest_defence.errors import UsageError
from pytest_defence.reports.text import inert
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace

if TYPE_CHECKING:
    from pytest_defence.updating.update import Update

_EPILOG = """\
examples:
  defence update                 every pin
  defence update ruff prettier   the pins of these packages or validators
  defence update --check         say what would move, as in a weekly CI job

exit status:
  0  the pins are up to date, whatever the new versions find
  1  with --check, a pin would move
  2  it failed, and nothing was changed"""
_LONGEST_COOLDOWN = 36500


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("names", nargs="*", metavar="NAME", help="packages or validators")
    parser.add_argument("--check", action="store_true", help="write and install nothing")
    parser.add_argument(
        "--cooldown",
        type=int,
        default=7,
        metavar="DAYS",
        help="take no release that is younger than this (default: 7)",
    )


def run(args: argparse.Namespace) -> int:
    from pytest_defence.updating.update import Update  # Completion loads this module too.

    if not 0 <= args.cooldown <= _LONGEST_COOLDOWN:
        raise UsageError(f"--cooldown must be from 0 to {_LONGEST_COOLDOWN} days")
    cutoff = None
    if args.cooldown:
        cutoff = datetime.now(timezone.utc).replace(microsecond=0) - timedelta(args.cooldown)
    workspace = Workspace.load(Path.cwd())
    update = Update(workspace, args.names, cutoff)
    if not update.uses:
        print("Nothing to update: no validator has packages.")
        return 0
    moves = update.find_moves()
    written = [] if args.check else update.save(moves, _show)
    verb = "would move" if args.check else "moved"
    for pin, version in moves.items():
        _show(f"{verb} {pin.package} from {pin.version} to {version}")
    for pin in update.inherited:
        _show(f"left {pin.package} at {pin.version}, which another config pins")
    if not moves:
        print("No pin has a newer release to move to.")
    if written:
        _show(f"wrote {', '.join(written)}")
        _show_findings(update)
    return int(args.check and bool(moves))


def _show(line: str) -> None:
    print(inert(flatten(line)), flush=True)


def _show_findings(update: Update) -> None:
    """Run the validators whose packages have changed, on the whole workspace."""
    workspace = Workspace.load(Path.cwd())
    context.refresh(workspace)
    changed = update.changed_in(workspace)
    plan = workspace.plan(workspace.tree, Request(workspace.root))
    plan = plan.only(
        pair
        for pair in plan.pairs
        if (owner(pair.path, workspace.projects), pair.validator) in changed
    )
    if plan.pairs:
        print("\nWith the new versions:\n")
        check.show(run_with_progress(workspace, plan), "text")
