"""Restore the files of this project's edits that were killed before they finished.

What someone else has written since is left in place. Where that cannot be told,
both versions are kept, and the output says where.
"""

from __future__ import annotations

import argparse

from pytest_defence.edits.undo import recover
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
    undone = recover()
    for each in undone:
        label = "recovered" if each.is_as_before else "NOT RESTORED"
        print(f"{label}: {flatten(relpath(each.path))} {describe_undone(each)}")
    if not undone:
        print("Nothing to recover.")
    return int(not all(each.is_as_before for each in undone))
