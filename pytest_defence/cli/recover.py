"""Restore the files of this project's edits that were killed before they finished.

What someone else has written since is left in place. Where that cannot be told,
both versions are kept, and the output says where.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pytest_defence.edits.undo import Undone, recover
from pytest_defence.reports.receipt import describe_undone
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten

_EPILOG = """\
exit status:
  0  every file is as it was before the edit, or there was nothing to do
  1  a file was NOT RESTORED"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG


def run(args: argparse.Namespace) -> int:
    return show_undone(recover(), "recovered", "Nothing to recover.")


def show_undone(undone: Sequence[Undone], success: str, nothing: str) -> int:
    """Print what became of each file, and return the exit status."""
    for file in undone:
        label = success if file.is_as_before else "NOT RESTORED"
        print(f"{label}: {flatten(relpath(file.path))} {describe_undone(file)}")
    if not undone:
        print(nothing)
    return int(not all(file.is_as_before for file in undone))
