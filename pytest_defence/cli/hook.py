"""Check a coding agent's Write or Edit, from the hook payload on standard input.

On PreToolUse the proposed content is checked without being written, and blocked
if `defence apply` would roll it back. On PostToolUse the agent is told the new
findings and the project's advice.
"""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import replace

from pytest_defence.agents import hook
from pytest_defence.cli.editing import read_input
from pytest_defence.edits.receipt import FileReceipt
from pytest_defence.errors import UsageError
from pytest_defence.reports.receipt import Shown, details, shown_from
from pytest_defence.text import tidy
from pytest_defence.tree.names import OutsideProject
from pytest_defence.workspace import Workspace

ALLOW, OUR_ERROR, BLOCK = 0, 1, 2
_EPILOG = """\
exit status:
  0  allow
  1  the payload or the config could not be read, which does not block
  2  block, with the findings on standard error"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """A mistyped command line must not exit 2, which would block every edit."""
    args, extra = parser.parse_known_args(argv)
    if extra:
        parser.exit(OUR_ERROR, f"defence: error: hook takes no arguments, not {extra[0]!r}\n")
    return args


def run(args: argparse.Namespace) -> int:
    try:
        call = hook.read_call(read_input())
        if call is None:
            return ALLOW
        workspace = Workspace.load(call.cwd)
        workspace = workspace.covering([call.subject(workspace).name])
        shown = shown_from(workspace.root, call.cwd)
        if call.event == hook.BEFORE:
            return _decide(hook.before_write(workspace, call), shown)
        _report(hook.after_write(workspace, call), shown)
    except OutsideProject as error:
        print(f"defence: not checked: {error}", file=sys.stderr)
    except (UsageError, OSError, ValueError) as error:
        print(f"defence: error: the edit was NOT CHECKED: {tidy(str(error))}", file=sys.stderr)
        return OUR_ERROR
    return ALLOW


def _decide(file: FileReceipt, shown: Shown) -> int:
    name = shown(file.path)
    if any(each.rolls_back for each in file.comparisons):
        heading = f"defence blocked this edit, which would break {name}. Nothing was written."
        print(heading, *details(file, shown), sep="\n", file=sys.stderr)
        return BLOCK
    if file.state == "not_checked":
        print(f"defence allows this edit of {name}:", file=sys.stderr)
        print(*details(file, shown), sep="\n", file=sys.stderr)
    return ALLOW


def _report(file: FileReceipt, shown: Shown) -> None:
    """Say nothing unless there is news, since every word costs the agent attention."""
    news = tuple(c for c in file.comparisons if c.new or c.regressed or c.not_checked)
    if news or file.advice:
        lines = details(replace(file, comparisons=news), shown)
        context = "\n".join([f"defence checked the edit of {shown(file.path)}:", *lines])
        output = {"hookEventName": hook.AFTER, "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": output}))
