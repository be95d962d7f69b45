"""Running commands: no shell, bounded time and output, and nothing left behind.

Many short runs start no command, so ``spawning``, which is slow to load, is imported on first use.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.system.paths import abspath
from pytest_defence.system.programs import name_of

_POLL_SECONDS = 0.01
# Git sets these for its hooks. They would point a child at the wrong repository or index.
_GIT_HOOK_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"),
    "DEFENCE_HOOK_CONFIG",  # Our own hook sets this one, and it too is about this repository.
)
# On Windows, Python would write to a pipe in the system's code page.
_PLATFORM_VARIABLES = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


class Completed(NamedTuple):
    """A command's exit status and output. A negative ``code`` is a fatal signal, or a crash.

    Undecodable bytes survive as they do in file names, so that paths still compare equal.
    """

    code: int
    stdout: str
    stderr: str

    def describe(self) -> str:
        """Say how the command ended and what it printed, as the reason for a missing verdict."""
        ending = describe_exit_status(self.code)
        output = self.stderr.strip() or self.stdout.strip()
        if "Traceback (most recent call last)" in output:
            output = output.rpartition("\n")[2]
        return f"{ending}: {output}" if output else f"{ending} and printed nothing"

    def with_lf_endings(self) -> Completed:
        """Return a copy in which the system's line endings are line feeds."""
        stdout = self.stdout.replace(os.linesep, "\n")
        stderr = self.stderr.replace(os.linesep, "\n")
        return Completed(self.code, stdout, stderr)


def describe_exit_status(status: int) -> str:
    """Describe an exit status, as in ``exited 1``."""
    if status >= 0:
        return f"exited {status}"
    if sys.platform == "win32":
        return f"crashed with status 0x{status + 2**32:X}"
    return f"was killed by signal {-status}"


def environment(extra: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """Return our environment with ``extra`` on top, for a child. ``None`` removes a variable."""
    overrides = dict.fromkeys(_GIT_HOOK_VARIABLES) | _PLATFORM_VARIABLES
    merged = {**os.environ, **overrides, **(extra or {})}
    return {name: value for name, value in merged.items() if value is not None}


def cpu_count() -> int:
    """Count the cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def python_call(module: str, call: str, project: str | os.PathLike[str]) -> list[str]:
    """Return the command that makes ``call``, such as ``main(3)``, in one of our own modules.

    The project is kept off the path, or its own ``json.py`` would be imported as ours.
    """
    path = [entry for entry in sys.path if entry and Path(abspath(entry)) != Path(project)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {module}; {module}.{call}"
    return [sys.executable, "-I", "-c", code, *path, str(Path(__file__).parents[2])]


class Cancellation(threading.Event):
    """Set it, from any thread, to stop a run and its tools. So does setting its ``parent``."""

    def __init__(self, reason: str = "it was stopped", parent: Cancellation | None = None) -> None:
        super().__init__()
        self.reason: str = parent.reason if parent else reason
        self._parent = parent

    def is_set(self) -> bool:
        return super().is_set() or bool(self._parent and self._parent.is_set())


class Deadline:
    """A time limit that another thread can also bring forward, by setting ``cancelled``."""

    def __init__(self, what: str, seconds: float, cancelled: threading.Event | None = None) -> None:
        self._what = what
        self._seconds = seconds
        self._cancelled = cancelled
        self._end = time.monotonic() + seconds

    def slice(self) -> float:
        """Return how long to wait before asking again. Raises when there is no time left."""
        if self._cancelled and self._cancelled.is_set():
            raise ToolFault(f"{self._what} was cancelled")
        left = self._end - time.monotonic()
        if left <= 0:
            raise ToolTimeout(f"{self._what} timed out after {self._seconds:g} s")
        return min(left, _POLL_SECONDS)


def run(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    cancelled: threading.Event | None = None,
) -> Completed:
    """Run a command to its end. Raises ``ToolFault`` if it cannot start, hangs or floods."""
    with start(argv, cwd=cwd, timeout=timeout, env=env, stdin=stdin, cancelled=cancelled) as wait:
        return wait()


@contextlib.contextmanager
def start(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    cancelled: threading.Event | None = None,
    is_read_later: bool = False,
) -> Iterator[Callable[[], Completed]]:
    """Start a command, and yield a function that waits for it. Leaving the block ends it."""
    from pytest_defence.system.spawning import running

    def wait() -> Completed:
        code, output = outcome()
        return Completed(code, *(stream.decode("utf-8", "surrogateescape") for stream in output))

    deadline = Deadline(name_of(argv[0]), timeout, cancelled)
    variables = environment() if env is None else env
    with running(
        argv, cwd, variables, stdin, deadline.slice, is_read_later=is_read_later
    ) as outcome:
        yield wait
