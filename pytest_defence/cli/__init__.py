"""The ``defence`` command: the same engine as the plugin, without pytest's start-up cost.

Each subcommand is the module of its name, with ``configure(parser)`` and ``run(args)``, and
``parse(parser, argv)`` if argparse alone would misread its words. Only the one that is asked for
is imported. Other slow imports wait for ``main``, which first raises the GC threshold.
"""

from __future__ import annotations

import atexit
import contextlib
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from types import ModuleType, SimpleNamespace

from pytest_defence import __version__
from pytest_defence.errors import UsageError, suggest
from pytest_defence.system import OUTPUT_ENCODING

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

_GROUPS = {
    "every day": {
        "check": "check files with every validator that matches them",
        "fix": "fix what the validators can, and report what remains",
        "watch": "check what each save affects, and show the current findings",
        "explain": "show the documentation for an identifier, offline",
    },
    "setting up": {
        "init": "write a config from the project's pre-commit hooks and tools",
        "install": "write the git hooks that check, or fix, each commit",
        "uninstall": "remove those hooks, and put back any that were there",
        "sync": "install the packages that validators pin",
        "update": "move pins to their newest releases, and lock them",
        "list": "show the validators, rules, excludes and record, without running anything",
        "doctor": "show each validator's program, and test that it catches a defect",
        "completion": "print the script that completes commands in bash, zsh or fish",
        "schema": "print a JSON Schema for the config, for editors",
    },
    "rules and accepted findings": {
        "record": "list the accepted findings, adopt today's, or prune stale ones",
        "prove": "run a project rule on its own examples, or on a file",
    },
    "guarded edits and coding agents": {
        "guard": "run an editor or a script, and undo what it breaks",
        "apply": "make an edit, and undo it if it breaks the file",
        "recover": "restore the files of an edit that was killed",
        "context": "write the standing instructions for coding agents",
        "hook": "check a coding agent's edit from its hook payload",
        "serve": "run the MCP server that validates a change before it is written",
    },
    "upkeep and plumbing": {
        "clean": "remove the sandboxes and the environments of pinned tools",
        "daemon": "start, show or stop the warm validators",
        "pushed": "check the commits of a push; the pre-push hook runs this",
    },
}
COMMANDS = {name: summary for group in _GROUPS.values() for name, summary in group.items()}
_DESCRIPTION = """\
Check a project's files. Each (file, validator) pair is clean, has a finding, was
skipped, or got no verdict; a file that no tool opened never counts as clean."""
_EPILOG = "Run 'defence COMMAND --help' for a command's options and examples."
_SINCE = ("--since", "--new-since")
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO, errno.EAGAIN)


class _NoOptions(SimpleNamespace):
    """Stands for parsed arguments, in which any option that it does not set was left out."""

    def __getattr__(self, name: str) -> None:
        return None


def script() -> int:
    """Run the installed command, and exit without the interpreter's slow teardown."""
    status = main()
    import threading

    if threading.active_count() > 1:  # A normal exit waits for the other threads.
        return status
    atexit._run_exitfuncs()
    _flush()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    gc.set_threshold(100_000)  # A sweep makes many objects and almost no cycles.
    atexit.register(gc.freeze)  # Nor is there any use in collecting them on the way out.
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else [*argv])
        finally:
            sys.stdout.flush()
    except UsageError as error:
        return _give_up(2, f"error: {error}")
    except KeyboardInterrupt:
        return _give_up(130, "interrupted")
    except BrokenPipeError:  # The reader has gone, as `head` does.
        return _give_up(141)
    except OSError as error:
        if error.errno not in _UNWRITABLE:
            raise
        return _give_up(2, f"error: {error.filename or 'cannot write'}: {error.strerror}")


def prepare_streams() -> None:
    """Make both output streams take any text."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # It is closed, so only the exit status can report anything.
            stream = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
            setattr(sys, name, stream)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=OUTPUT_ENCODING, errors="backslashreplace")


def read_input() -> bytes:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    return sys.stdin.buffer.read()


def _give_up(status: int, reason: str = "") -> int:
    """Print the reason if standard error can still be written, and return the status."""
    if reason:
        with contextlib.suppress(OSError):
            sys.stderr.write(f"defence: {reason}\n")
    _flush()
    return status


def _flush() -> None:
    """Flush both streams, and drop what cannot be written, or Python would try it again."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        parser = _overview()
        parser.parse_args(argv)
        parser.print_help(sys.stderr)
        return 2
    name = argv[0]
    if name not in COMMANDS:
        raise UsageError(f"unknown command {name!r}. {suggest(name, COMMANDS)}")
    try:
        os.getcwd()
    except OSError:
        if name != "hook":
            raise UsageError("the working directory no longer exists") from None
        os.chdir(os.sep)  # Its payload says where the files are, and exit 2 would block the agent.
    options = [word for before, word in pairwise(argv) if before not in _SINCE]
    if name not in ("check", "fix") or not all(word.startswith("--") for word in options):
        return _run(name, argv[1:])
    from pytest_defence.system import git

    since = any(word.startswith(_SINCE) for word in options)
    with git.asking_early(staged="--staged" in options, since=since):
        return _run(name, argv[1:])


def _run(name: str, words: list[str]) -> int:
    from pytest_defence.edits.pending import recovery_notice

    if name != "recover" and (notice := recovery_notice(".")):
        print(f"defence: warning: {notice}", file=sys.stderr)
    if name != "check" or any(word.startswith("-") for word in words):
        return _start(name, words)
    from pytest_defence.cli import last_sweep
    from pytest_defence.system import observing

    if not last_sweep.IS_POSSIBLE:
        return _start(name, words)
    if (status := last_sweep.repeat(words)) is not None:
        return status
    with observing.observed():
        return _start(name, words)


def _start(name: str, words: list[str]) -> int:
    command = import_module(f"{__name__}.{name}")
    # Hooks run often and have nothing to parse, so they do not wait for argparse.
    if name == "hook" and not words:
        args: object = SimpleNamespace(extra=[])
    elif name in ("check", "fix") and words in ([], ["--staged"]):
        args = _NoOptions(paths=[], format="text", staged=bool(words))
    else:
        args = _parse_arguments(command, name, *words)
    status: int = command.run(args)
    return status


def _parse_arguments(command: ModuleType, name: str, *words: str) -> object:
    parser = _parser(f"defence {name}", command.__doc__)
    command.configure(parser)
    if hasattr(command, "parse"):
        return command.parse(parser, [*words])  # Here `list` may be the submodule of that name.
    return parser.parse_args(words)


def _parser(name: str, description: str | None) -> argparse.ArgumentParser:
    import argparse

    return argparse.ArgumentParser(
        name,
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _overview() -> argparse.ArgumentParser:
    parser = _parser("defence", _DESCRIPTION)
    parser.usage = "%(prog)s [-h] [--version] COMMAND ..."
    parser.add_argument("--version", action="version", version=f"defence {__version__}")
    width = max(map(len, COMMANDS))
    sections = []
    for title, group in _GROUPS.items():
        rows = (f"  {name:<{width}}  {summary}" for name, summary in group.items())
        sections.append("\n".join([f"{title}:", *rows]))
    parser.epilog = "\n\n".join([*sections, _EPILOG])
    return parser
