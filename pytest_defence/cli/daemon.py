"""Start, show or stop the daemons that keep language servers and MCP analysers warm.

A check uses a daemon that is running. Without one it starts the server itself and ends it,
unless the validator has autospawn = true.
"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from pytest_defence.adapters.server import ServerAdapter
from pytest_defence.engine.request import look_up
from pytest_defence.errors import NotInstalled, ToolFault, UsageError
from pytest_defence.redaction import redact
from pytest_defence.servers import client
from pytest_defence.system import sockets
from pytest_defence.text import flatten, tidy
from pytest_defence.workspace import Workspace

_EPILOG = """\
examples:
  defence daemon start           each warm validator of this project
  defence daemon start lsp-diag  only this one
  defence daemon status          all of your daemons, in every project
  defence daemon stop            end them, and their servers

exit status:
  0  done, even if a server is not installed or nothing was running
  1  a server did not start, or a daemon did not answer
  2  a mistake in the config or on the command line, or no safe place for sockets"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("action", choices=("start", "status", "stop"), help="what to do")
    parser.add_argument("names", nargs="*", metavar="VALIDATOR", help="only these validators")


def run(args: argparse.Namespace) -> int:
    try:
        if args.action == "start":
            return _start(args.names)
        daemons = [d for d in client.running() if not args.names or d.validator in args.names]
        for daemon in daemons:
            if args.action == "stop":
                client.stop(daemon)
            print(flatten(_describe(daemon, stopped=args.action == "stop")))
    except (sockets.NoTransport, sockets.UnsafeDirectory) as refusal:
        raise UsageError(flatten(str(refusal))) from None
    except ToolFault as fault:
        print(tidy(str(fault)))
        return 1
    if not daemons:
        scope = f" for {', '.join(args.names)}" if args.names else ""
        print(flatten(f"No daemon is running{scope}."))
    return 0


def _start(names: Sequence[str]) -> int:
    validators = Workspace.load(Path.cwd()).main.validators
    warm = {n: v.adapter for n, v in validators.items() if isinstance(v.adapter, ServerAdapter)}
    wanted = [name for pattern in names for name in look_up(pattern, validators, "daemon start")]
    if cold := [name for name in wanted if name not in warm]:
        raise UsageError(f"daemon start: {cold[0]!r} has no server to keep warm")
    if not warm:
        raise UsageError("daemon start: no validator has a server. See [validators.lsp-diag].")
    status = 0
    for name in wanted or warm:
        try:
            with client.daemon(warm[name].spec(validators[name].batch()), "idle"):
                print(f"{name}: running")
        except NotInstalled as absence:
            print(f"{name}: skipped: {tidy(str(absence))}")
        except (sockets.NoTransport, sockets.UnsafeDirectory):
            raise
        except ToolFault as fault:
            print(f"{name}: did not start: {tidy(str(fault))}")
            status = 1
    return status


def _describe(daemon: client.Status, *, stopped: bool) -> str:
    if stopped:
        return f"{daemon.validator} in {daemon.project}: stopped"
    idle = f"idle {daemon.idle:.0f} of {daemon.idle_timeout:g} s"
    server = redact(shlex.join(daemon.server))
    return f"{daemon.validator} in {daemon.project}: pid {daemon.pid}, {idle}, {server}"
