"""Check what the commits of a push change, as each pushed tip has it.

Standard input has the lines that git gives a pre-push hook. The work tree and
the index play no part, and are not touched.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from pathlib import Path

from pytest_defence.cli import read_input
from pytest_defence.cli.check import show
from pytest_defence.cli.terminal import run_with_progress, say
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.request import Request, hooks_skipped
from pytest_defence.errors import UsageError
from pytest_defence.first_use import plan_with_tools
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten, split_lines
from pytest_defence.tree.commit import commit_tree
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("remote", help="the remote's name, or its address")


def run(args: argparse.Namespace) -> int:
    cwd, failed = Path(realpath(".")), False
    skip = (os.getenv("DEFENCE_SKIP", ""),)
    request = Request(cwd, staged=True, stage="pre-push", skip=skip, hooks_skipped=hooks_skipped())
    for line in filter(None, split_lines(os.fsdecode(read_input()))):
        words = line.rsplit(" ", 3)
        if len(words) != 4:
            raise UsageError(f"{flatten(line)!r} is not a line that git gives a pre-push hook")
        _, tip, ref, remote_tip = words
        with commit_tree(cwd, tip, remote_tip, args.remote) as pushed:
            if pushed is None:
                continue
            tree, paths = pushed
            with contextlib.redirect_stdout(sys.stderr):
                workspace = Workspace.load(tree)
                with_changes = request._replace(changes=Changes(paths, is_thorough=True))
                plan = plan_with_tools(workspace, with_changes, say, offline=False)
                checked = run_with_progress(workspace, plan)
            print(f"{flatten(ref)} at {flatten(tip[:10])}")
            show(checked, "text")
            failed |= checked.failed
    return int(failed)
