"""Show the documentation for an identifier, offline.

Give the identifier exactly as a finding printed it, or a validator's name.
Exits 1 when no documentation for it is installed.
"""

from __future__ import annotations

import argparse
import difflib
import sys
from pathlib import Path

from pytest_defence.reports.explain import explain, links, own_identifiers, own_page
from pytest_defence.text import flatten, split_lines
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="such as F401 or defence.syntax")


def run(args: argparse.Namespace) -> int:
    identifier: str = args.id
    if identifier in own_identifiers():
        return _show(own_page(identifier) or "")
    workspace = Workspace.load(Path.cwd())
    if page := explain(workspace, identifier):
        return _show(page)
    lines = [f"No documentation for {identifier!r} is installed."]
    lines += [
        f"If {name} printed it, see {link}"
        for name, link in dict.fromkeys(links(workspace, identifier))
    ]
    known = [*own_identifiers(), *(validator.name for validator in workspace.validators)]
    lines += [f"Did you mean {name!r}?" for name in difflib.get_close_matches(identifier, known, 1)]
    print("\n".join(map(flatten, lines)), file=sys.stderr)
    return 1


def _show(page: str) -> int:
    print("\n".join(flatten(line.expandtabs(4)) for line in split_lines(page.rstrip())))
    return 0
