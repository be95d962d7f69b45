"""Children that cannot outlive us: each has a process group, which a shell ends if we die."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_defence.system import signals

assert sys.platform != "win32"

_GRACE_SECONDS = 2
# The watchdog's input ends before the second line only if we were killed.
_WATCHDOG = 'read -r target; read -r _ || { kill -9 $target; : > "$0"; }'


class _Reaper:
    """Ends our children's process groups if this process dies first, even by SIGKILL.

    A shell holds the latest list of groups, and kills them when its pipe to us closes.
    """

    _SCRIPT = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -9 $groups'

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._shell is None:
                self._shell = _shell(self._SCRIPT)

    def stop(self) -> None:
        """End the shell if it has no group to watch. The next child starts another."""
        with self._lock:
            if self._shell and not self._groups:
                # Closing its pipe would not end it, if a fork of this process holds a copy.
                self._shell.kill()
                self._shell.communicate()
                self._shell = None

    def mark(self, group: int, *, alive: bool) -> None:
        """Add a process group to the shell's list, or remove it."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            if alive:
                self._groups.add(group)
            else:
                self._groups.discard(group)
            if self._shell and self._shell.stdin:
                targets = b" ".join(b"-%d" % leader for leader in self._groups)
                self._shell.stdin.write(targets + b"\n")


_reaper = _Reaper()


@atexit.register
def dismiss_watchdog() -> None:
    """End the one child that stays between commands."""
    _reaper.stop()


@contextlib.contextmanager
def contained(argv: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a tool. On leaving, it and all that it started are ended."""
    _reaper.start()
    with subprocess.Popen(argv, start_new_session=True, **options) as child:
        try:
            _reaper.mark(child.pid, alive=True)
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            _reaper.mark(child.pid, alive=False)


@contextlib.contextmanager
def attended(
    argv: Sequence[str], tombstone: Path, *, interactive: bool, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a user's own command. On leaving it is ended, unless it has succeeded.

    On a terminal it stays in our process group, so that it can read the keyboard and be
    suspended. Otherwise it gets a group of its own, so that its children can be ended with it.
    """
    watchdog = _shell(_WATCHDOG, tombstone.absolute())
    assert watchdog.stdin

    def end_unless_succeeded() -> None:
        if child.returncode != 0:
            _terminate(child, target)

    with contextlib.ExitStack() as stack:
        stack.callback(watchdog.communicate, b"\n\n")
        with signals.handled_later():  # A command that we lost hold of would go on writing.
            child = subprocess.Popen(argv, start_new_session=not interactive, **options)
            target = child.pid if interactive else -child.pid
            stack.callback(end_unless_succeeded)
            watchdog.stdin.write(b"%d\n" % target)
        yield child


def detach(argv: Sequence[str], descriptor: int) -> None:
    """Start a program that outlives us, and hand it one open file."""
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *argv],
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[descriptor],
        start_new_session=True,
    )


def exit_status(code: int) -> int:
    """Return a process's exit status, which is negative if a signal killed it."""
    return code


def limit_memory(most_bytes: int) -> None:
    """Limit this process's memory, and have it leave no core file."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))


def _shell(script: str, *arguments: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", script, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        bufsize=0,
        start_new_session=True,
    )


def _terminate(child: subprocess.Popen[bytes], target: int) -> None:
    """End a command and wait, so that it cannot write after its files have been restored."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if target < 0 or child.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
