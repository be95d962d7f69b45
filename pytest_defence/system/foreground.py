"""Running a user's own command: with the terminal if there is one, and never outliving us."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.text import flatten

_GRACE_SECONDS = 2
# Its input ends before the second line only if we were killed.
_WATCHDOG = 'read -r target; read -r _ || { kill -9 $target; : > "$0"; }'


def run(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdout: int | None, tombstone: Path
) -> str | None:
    """Run the command to its end, and say what went wrong if it failed.

    On a terminal it stays in our process group, so that it can read the keyboard and be
    suspended. Otherwise it gets a group of its own, so that its children can be ended with it.
    If we are killed, so is the command, and the file ``tombstone`` is made at that moment.
    """
    interactive = any(map(os.isatty, (0, 1, 2)))
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, tombstone],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    assert watchdog.stdin
    try:
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**os.environ, **env},
                stdout=stdout,
                start_new_session=not interactive,
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"{flatten(argv[0])} could not be started: {cause}") from None
        target = child.pid if interactive else -child.pid
        try:
            watchdog.stdin.write(b"%d\n" % target)
            with _keyboard_left_to_the_command(interactive):
                code = child.wait()
        finally:
            if child.returncode != 0:
                _end(child, target)
    finally:
        watchdog.communicate(b"\n\n")
    if code == 0:
        return None
    ending = f"was killed by signal {-code}" if code < 0 else f"exited {code}"
    return f"{flatten(argv[0])} {ending}"


def _end(child: subprocess.Popen[bytes], target: int) -> None:
    """Nothing of the command may write after its files are put back."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if target < 0 or child.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)


@contextlib.contextmanager
def _keyboard_left_to_the_command(interactive: bool) -> Iterator[None]:
    """Ctrl-C reaches an editor and us alike. As in a shell, the editor decides what it means."""
    numbers = (signal.SIGINT, signal.SIGQUIT)
    ours = interactive and threading.current_thread() is threading.main_thread()
    handlers = {each: signal.signal(each, signal.SIG_IGN) for each in numbers if ours}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
