"""Write a git hook that checks each commit as it is staged. Nothing is ever stashed.

A hook that is already there is kept, and runs first. SKIP=NAME leaves a
validator out of one commit, and SKIP=defence leaves them all out.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_defence.cli import git_hooks
from pytest_defence.errors import UsageError
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fix", action="store_true", help="put the fixes into the commit, too")
    parser.add_argument(
        "--hook",
        choices=git_hooks.HOOKS,
        default="pre-commit",
        help="pre-push checks the commits that are being pushed",
    )


def run(args: argparse.Namespace) -> int:
    if args.fix and args.hook == "pre-push":
        raise UsageError("--fix is for the pre-commit hook: what is pushed is already committed")
    kept = git_hooks.install(args.hook, Workspace.load(Path.cwd()).root, fix=args.fix)
    what = "push" if args.hook == "pre-push" else "commit"
    path = flatten(os.path.relpath(git_hooks.hook_path(args.hook)))
    print(f"Wrote {path}. Each {what} is now {'fixed and ' * args.fix}checked.")
    if kept:
        print(f"The hook that was there runs first, from {flatten(os.path.relpath(kept))}.")
    return 0
