"""Run an MCP server, on standard input and output, for a coding agent.

Its tool validate_code checks text before it is written and says what the change
breaks in other files. propose_fixes gives the patch of `defence fix`, and
list_defences and explain describe the project's validators.
"""

from __future__ import annotations

import argparse
import math
from importlib.util import find_spec
from pathlib import Path

from pytest_defence.agents.server.options import DEADLINE_SECONDS, Options
from pytest_defence.errors import UsageError, how_to_add
from pytest_defence.text import flatten

_EPILOG = """\
example, for a client's .mcp.json:
  {"mcpServers": {"defence": {"command": "defence", "args": ["serve"]}}}"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument(
        "directory", nargs="?", default=".", metavar="DIRECTORY", help="the project (default: here)"
    )
    parser.add_argument(
        "--no-impact", action="store_true", help="never look for what a change breaks elsewhere"
    )
    parser.add_argument(
        "--deadline",
        type=float,
        default=DEADLINE_SECONDS,
        metavar="SECONDS",
        help="the time that one call may take (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> int:
    if not 0 < args.deadline < math.inf:
        raise UsageError("--deadline must be a positive number of seconds")
    if not Path(args.directory).is_dir():
        raise UsageError(f"not a directory: {flatten(args.directory)}")
    if not (find_spec("mcp") and find_spec("mcp_types")):  # The second came with version 2.
        raise UsageError(f"serve needs the MCP SDK. {how_to_add('mcp')}")
    from pytest_defence.agents.server.app import serve

    serve(Options(Path(args.directory).resolve(), not args.no_impact, args.deadline))
    return 0
