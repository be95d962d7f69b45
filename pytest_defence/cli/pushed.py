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
from pytest_defence.cli.in_hook import verify_installation
from pytest_defence.cli.terminal import run_with_progress, say
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.request import Request, hooks_skipped
from pytest_defence.errors import UsageError
from pytest_defence.first_use import plan_with_tools
from pytest_defence.system.paths import from_bytes, realpath
from pytest_defence.text import flatten, split_lines
from pytest_defence.tree.commit import Push, pushed
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("remote", help="the remote's name, or its address")


def run(args: argparse.Namespace) -> int:
    cwd, failed = Path(realpath(".")), False
    skip = (os.getenv("DEFENCE_SKIP", ""),)
    request = Request(cwd, staged=True, stage="pre-push", skip=skip, hooks_skipped=hooks_skipped())
    for line in filter(None, split_lines(from_bytes(read_input()))):
        words = line.rsplit(" ", 3)
        if len(words) != 4:
            raise UsageError(f"{flatten(line)!r} is not a line that git gives a pre-push hook")
        local_ref, tip, ref, remote_tip = words
        with pushed(cwd, tip, args.remote, ref, remote_tip) as push:
            if push is None:
                continue
            _tell_tools(push, args.remote, local_ref, tip, ref)
            with contextlib.redirect_stdout(sys.stderr):
                workspace = Workspace.load(push.tree)
                verify_installation(workspace, "pre-push")
                changes = Changes(
                    push.paths, is_thorough=True, starting_points=push.starting_points
                )
                with_changes = request._replace(changes=changes)
                plan = plan_with_tools(workspace, with_changes, say, offline=False)
                checked = run_with_progress(workspace, plan)
            print(f"{flatten(ref)} at {flatten(tip[:10])}")
            show(checked, "text")
            failed |= checked.failed
    return int(failed)


def _tell_tools(push: Push, remote: str, local_ref: str, tip: str, ref: str) -> None:
    """Describe a push in the variables that hooks written for pre-commit read."""
    start = next(iter(push.starting_points), None)
    values = {
        "REMOTE_NAME": remote,
        "REMOTE_BRANCH": ref,
        "LOCAL_BRANCH": local_ref,
        "FROM_REF": start,
        "TO_REF": start and tip,
    }
    for name, value in values.items():
        if value:
            os.environ[f"PRE_COMMIT_{name}"] = value
        else:
            os.environ.pop(f"PRE_COMMIT_{name}", None)
