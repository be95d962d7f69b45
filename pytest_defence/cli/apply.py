"""Make an edit, and undo it if it breaks the file.

The file keeps its mode, line ends and encoding. Only a finding that the edit
brought undoes it, and only from a parser or a validator with rollback_on_fail.
"""

from __future__ import annotations

import argparse
from functools import partial
from typing import Any

from pytest_defence.cli import read_input
from pytest_defence.cli.editing import EXIT_STATUS, add_format, run_edit
from pytest_defence.cli.terminal import print_waiting
from pytest_defence.edits.api import apply_edits
from pytest_defence.edits.operations import FIELDS, Operation, read_batch
from pytest_defence.errors import UsageError, suggest

_PARAMETERS = {op: ("path", *(f for f in fields if f != "text")) for op, fields in FIELDS.items()}
_PARAMETERS["batch"] = ()
_EPILOG = f"""\
operations:
  edit PATH OLD NEW             replace OLD, which must occur exactly once
  replace PATH OLD NEW          replace every OLD
  replace_lines PATH START END  replace these lines with standard input
  paste PATH                    write standard input as the whole file
  append PATH                   add standard input as the last lines
  delete PATH                   remove the file
  move PATH TO                  give the file a new path
  batch                         a JSON list of the above, on standard input

examples:
  defence apply edit app.py 'retries = 3' 'retries = 5'
  echo '[{{"op": "paste", "path": "a.json", "text": "{{}}"}}]' | defence apply batch

{EXIT_STATUS}"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("op", metavar="OP", help="one of the operations below")
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="what it takes")
    add_format(parser)


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse the command line. The words after PATH are text, even if they look like options."""
    end = argv.index("--") if "--" in argv else len(argv)
    op_index = next((i for i, word in enumerate(argv[:end]) if word in _PARAMETERS), None)
    if op_index is None:
        return parser.parse_args(argv)
    options, rest, wanted = (
        argv[: op_index + 1],
        argv[op_index + 1 :],
        len(_PARAMETERS[argv[op_index]]),
    )
    while rest and rest[0].startswith("-") and rest[0] != "--":
        taken = 2 if rest[0] == "--format" else 1
        options, rest = options + rest[:taken], rest[taken:]
    if len(rest) == wanted + 1 and "--" in rest and not rest[-1].startswith("--format="):
        rest.remove("--")
    args, extra = parser.parse_known_args(options + rest[wanted:])
    args.words = [*rest[:wanted], *args.words, *extra]
    return args


def run(args: argparse.Namespace) -> int:
    operations = _operations(args.op, args.words)
    return run_edit(partial(apply_edits, operations, waiting=print_waiting), args.format)


def _operations(op: str, words: list[str]) -> list[Operation]:
    if op not in _PARAMETERS:
        raise UsageError(f"unknown operation {op!r}. {suggest(op, _PARAMETERS)}")
    if len(words) != len(_PARAMETERS[op]):
        raise UsageError(" ".join(["usage: defence apply", op, *map(str.upper, _PARAMETERS[op])]))
    if op == "batch":
        return read_batch(read_input())
    fields: dict[str, Any] = dict(zip(_PARAMETERS[op], words, strict=True))
    for name in fields.keys() & {"start", "end"}:
        try:
            fields[name] = int(fields[name])
        except ValueError:
            raise UsageError(
                f"{name.upper()} must be a line number, not {fields[name]!r}"
            ) from None
    if "text" in FIELDS[op]:
        fields["text"] = read_input().decode("utf-8", "surrogateescape")
    return [Operation(**{"op": op, **fields})]
