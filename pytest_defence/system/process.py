"""Running commands: no shell, bounded time and output, and nothing left behind.

Many short runs start no command, so ``spawning``, which is slow to load, waits until one does.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.system.paths import abspath
from pytest_defence.system.programs import name_of

_POLL_SECONDS = 0.05
# Git sets these for its hooks. They would point a child at the wrong repository or index.
_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
# There Python would write to a pipe in the system's code page.
_VARIABLES = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


class Completed(NamedTuple):
    """What a command did. A negative ``code`` is the signal that killed it, or a crash.

    Undecodable bytes survive as they do in file names, so that paths still compare equal.
    """

    code: int
    stdout: str
    stderr: str

    def describe(self) -> str:
        """How it ended and its last words, for the reason of a missing verdict."""
        ending = ending_of(self.code)
        words = self.stderr.strip() or self.stdout.strip()
        if "Traceback (most recent call last)" in words:
            words = words.rpartition("\n")[2]
        return f"{ending}: {words}" if words else f"{ending} and printed nothing"

    def with_plain_lines(self) -> Completed:
        """As if the system's own line end were a line feed."""
        out, err = (each.replace(os.linesep, "\n") for each in (self.stdout, self.stderr))
        return Completed(self.code, out, err)


def ending_of(status: int) -> str:
    if status >= 0:
        return f"exited {status}"
    if sys.platform == "win32":
        return f"crashed with status 0x{status + 2**32:X}"
    return f"was killed by signal {-status}"


def environment(extra: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """The environment for a child: ours, with ``extra`` on top. ``None`` removes a variable."""
    ours = dict.fromkeys(_GIT_HOOK_VARIABLES) | _VARIABLES
    merged = {**os.environ, **ours, **(extra or {})}
    return {name: value for name, value in merged.items() if value is not None}


def cpu_count() -> int:
    """The cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def python_call(module: str, call: str, project: str | os.PathLike[str]) -> list[str]:
    """The command that makes ``call``, such as ``main(3)``, in one of our own modules.

    The project is kept off the path, or its own ``json.py`` would be imported as ours.
    """
    path = [each for each in sys.path if each and Path(abspath(each)) != Path(project)]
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
        """How long to wait before asking again. Raises when there is no time left."""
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
    from pytest_defence.system.spawning import outcome

    deadline = Deadline(name_of(argv[0]), timeout, cancelled)
    variables = environment() if env is None else env
    code, output = outcome(argv, cwd, variables, stdin, deadline.slice)
    return Completed(code, *(each.decode("utf-8", "surrogateescape") for each in output))
