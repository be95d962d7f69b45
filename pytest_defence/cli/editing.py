"""Holds what the editing commands share: their option, signal handling and receipt."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from pytest_defence.cli.terminal import painter
from pytest_defence.edits.receipt import Interrupted, Receipt
from pytest_defence.reports.receipt import as_json, as_text
from pytest_defence.system import signals

EXIT_STATUS = """\
exit status:
  0  the edit landed, perhaps with findings that do not roll back
  1  it was rolled back, or it landed but was NOT CHECKED
  2  it was refused, and nothing was written"""


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="the receipt")


def run_edit(edit: Callable[[], Receipt], format: str) -> int:
    """Make the edit, print its receipt, and return the exit status."""
    signals.on_stop()  # A signal to stop undoes the edit, as Ctrl-C does.
    try:
        receipt = edit()
        status = int(not receipt.ok)
    except Interrupted as interruption:
        receipt, status = interruption.receipt, 130
    if format == "json":
        sys.stdout.write(as_json(receipt))
    else:
        print(*as_text(receipt, Path.cwd(), painter()), sep="\n")
    return status
