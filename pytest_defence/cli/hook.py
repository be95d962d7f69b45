"""Answer a coding agent's hook, from the payload on standard input.

Before a write it blocks what `defence apply` would roll back. After one it tells
the agent the new findings, also in other files. At the end of a turn it checks
all that the turn changed. `defence install --agent NAME` sets it up.
"""

from __future__ import annotations

import contextlib
import json
import sys
from typing import TYPE_CHECKING

from pytest_defence.agents.hooks.answers import answer
from pytest_defence.cli import read_input

if TYPE_CHECKING:
    import argparse

_EPILOG = """\
exit status:
  0  allow; or the answer is on standard output
  1  to Claude Code: nothing could be checked, which does not block
  2  block, with the findings on standard error"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Collect unknown arguments, since exiting 2 for a mistyped one would block every edit."""
    args, extra = parser.parse_known_args(argv)
    args.extra = extra
    return args


def run(args: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the answer.
        status, reply, complaint = answer(read_input, args.extra)
    if reply:
        print(json.dumps(reply))
    if complaint:
        print(complaint, file=sys.stderr)
    return status
