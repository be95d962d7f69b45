"""Run an editor or a script, and undo what it does to these files if that breaks them.

They are also put back if the command fails or is interrupted. What is undone is
kept as a copy, and the receipt says where. Files that are not named are not guarded.
"""

from __future__ import annotations

import argparse
import sys
from functools import partial

from pytest_defence.cli.editing import EXIT_STATUS, add_format, run_edit
from pytest_defence.cli.terminal import print_waiting
from pytest_defence.edits.api import guard_command

_EPILOG = f"""\
examples:
  defence guard app.json -- vim app.json
  defence guard src/*.py -- sed -i 's/colour/color/g' src/*.py

{EXIT_STATUS}"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--format {text,json}] PATH... -- COMMAND"
    parser.epilog = _EPILOG
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files, which may not exist yet")
    add_format(parser)


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse the command line. Everything after the first ``--`` is the command to guard."""
    end = argv.index("--") if "--" in argv else len(argv)
    return parser.parse_intermixed_args(argv[:end], argparse.Namespace(command=argv[end + 1 :]))


def run(args: argparse.Namespace) -> int:
    stdout = sys.stderr.fileno() if args.format == "json" else None
    edit = partial(guard_command, args.paths, args.command, stdout=stdout, waiting=print_waiting)
    return run_edit(edit, args.format)
