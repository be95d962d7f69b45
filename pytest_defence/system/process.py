"""Running commands: no shell, bounded time and output, and nothing left behind."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.system.paths import abspath
from pytest_defence.system.programs import name_of

if sys.platform == "win32":
    from pytest_defence.system.windows import children as children
    from pytest_defence.system.windows import devices
    from pytest_defence.system.windows import streams as streams
else:
    from pytest_defence.system.posix import children as children
    from pytest_defence.system.posix import streams as streams

PIPE, DEVNULL = subprocess.PIPE, subprocess.DEVNULL
MAX_OUTPUT_BYTES = 128 * 2**20
_POLL_SECONDS = 0.05
# Git sets these for its hooks. They would point a child at the wrong repository or index.
_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


class Completed(NamedTuple):
    """What a command did. A negative ``code`` is the signal that killed it, or a crash."""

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
    return children.fate(status) if status < 0 else f"exited {status}"


def environment(extra: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """The environment for a child: ours, with ``extra`` on top. ``None`` removes a variable."""
    ours = dict.fromkeys(_GIT_HOOK_VARIABLES) | children.VARIABLES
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


@contextlib.contextmanager
def spawn(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None = None,
    stdin: int | IO[bytes] = DEVNULL,
    stderr: int | IO[bytes] = PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command, and on leaving end it and all that it started."""
    env = environment() if env is None else env
    pipes = {"stdin": stdin, "stdout": PIPE, "stderr": stderr, "bufsize": 0}
    with contextlib.ExitStack() as stack:
        try:
            child = stack.enter_context(children.contained(argv, cwd=cwd, env=env, **pipes))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ToolFault(f"{name_of(argv[0])} could not be started: {cause}") from None
        yield child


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
    name, buffers = name_of(argv[0]), (bytearray(), bytearray())
    deadline = Deadline(name, timeout, cancelled)
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32" and env is not None:
            argv, env = stack.enter_context(devices.stood_in_for(argv, env, stdin, buffers[0]))
        source = stack.enter_context(_input(stdin))
        child = stack.enter_context(spawn(argv, cwd=cwd, env=env, stdin=source))
        for stream, chunk in streams.output_of(child, deadline.slice):
            buffers[stream].extend(chunk)
            if sum(map(len, buffers)) > MAX_OUTPUT_BYTES:
                raise ToolFault(f"{name} printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
        while child.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(deadline.slice())
    return Completed(children.exit_status(child.returncode), *map(_decode, buffers))


@contextlib.contextmanager
def _input(data: bytes | None) -> Iterator[int | IO[bytes]]:
    if data is None:
        yield DEVNULL
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


def _decode(output: bytearray) -> str:
    """Undecodable bytes survive as they do in file names, so that paths still compare equal."""
    return output.decode("utf-8", "surrogateescape")
