"""Running a user's own command: with the terminal if there is one, and never outliving us."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system import signals
from pytest_defence.system.process import describe_exit_status
from pytest_defence.system.spawning import children
from pytest_defence.text import flatten


def run(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdout: int | None, tombstone: Path
) -> str | None:
    """Run the command to its end, and say what went wrong if it failed.

    If we are killed, so is the command, and the file ``tombstone`` is made at that moment.
    """
    interactive = any(map(os.isatty, (0, 1, 2)))
    options = {"cwd": cwd, "env": {**os.environ, **env}, "stdout": stdout}
    with contextlib.ExitStack() as stack:
        try:
            command = children.attended(argv, tombstone, interactive=interactive, **options)
            child = stack.enter_context(command)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"{flatten(argv[0])} could not be started: {cause}") from None
        if interactive:
            stack.enter_context(signals.keyboard_ignored())
        status = children.exit_status(child.wait())
    return f"{flatten(argv[0])} {describe_exit_status(status)}" if status else None
