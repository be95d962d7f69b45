"""Running commands: no shell, bounded time and output, and nothing left behind."""

from __future__ import annotations

import atexit
import contextlib
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from pytest_defence.errors import ToolFault, ToolTimeout

PIPE, DEVNULL = subprocess.PIPE, subprocess.DEVNULL
MAX_OUTPUT_BYTES = 128 * 2**20
_POLL_SECONDS, _GATHER_SECONDS = 0.05, 0.002
_PIPE_BYTES = 2**16
# Git sets these for its hooks. They would point a child at the wrong repository or index.
_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


class Completed(NamedTuple):
    """What a command did. A negative ``code`` is the signal that killed it."""

    code: int
    stdout: str
    stderr: str

    def describe(self) -> str:
        """How it ended and its last words, for the reason of a missing verdict."""
        ending = f"was killed by signal {-self.code}" if self.code < 0 else f"exited {self.code}"
        words = self.stderr.strip() or self.stdout.strip()
        if "Traceback (most recent call last)" in words:
            words = words.rpartition("\n")[2]
        return f"{ending}: {words}" if words else f"{ending} and printed nothing"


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
                self._shell = subprocess.Popen(
                    ["/bin/sh", "-c", self._SCRIPT],
                    stdin=PIPE,
                    stdout=DEVNULL,
                    stderr=DEVNULL,
                    cwd="/",
                    bufsize=0,
                    start_new_session=True,
                )
                atexit.register(self._shell.communicate)

    def mark(self, group: int, *, alive: bool) -> None:
        with self._lock, contextlib.suppress(OSError, ValueError):
            (self._groups.add if alive else self._groups.discard)(group)
            if self._shell and self._shell.stdin:
                self._shell.stdin.write(b" ".join(b"-%d" % g for g in self._groups) + b"\n")


_reaper = _Reaper()


def environment(extra: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """The environment for a child: ours, with ``extra`` on top. ``None`` removes a variable."""
    merged = {**os.environ, **dict.fromkeys(_GIT_HOOK_VARIABLES), **(extra or {})}
    return {name: value for name, value in merged.items() if value is not None}


def cpu_count() -> int:
    """The cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit_memory(most_bytes: int) -> None:
    """End this process, leaving no core file, if it ever needs more."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))


def python_call(module: str, call: str, project: str | os.PathLike[str]) -> list[str]:
    """The command that makes ``call``, such as ``main(3)``, in one of our own modules.

    The project is kept off the path, or its own ``json.py`` would be imported as ours.
    """
    path = [each for each in sys.path if each and os.path.abspath(each) != str(project)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {module}; {module}.{call}"
    return [sys.executable, "-I", "-c", code, *path, str(Path(__file__).parents[2])]


def detach(argv: Sequence[str], descriptor: int) -> None:
    """Start a program that outlives us, and hand it one open file."""
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *argv],
        cwd="/",
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
        pass_fds=[descriptor],
        start_new_session=True,
    )


@contextlib.contextmanager
def spawn(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None = None,
    stdin: int | IO[bytes] = DEVNULL,
    stderr: int | IO[bytes] = PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command in a process group of its own, and end that group on leaving."""
    _reaper.start()
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment() if env is None else env,
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ToolFault(f"{_name(argv)} could not be started: {cause}") from None
    with child:
        try:
            _reaper.mark(child.pid, alive=True)
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            _reaper.mark(child.pid, alive=False)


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
    deadline = Deadline(_name(argv), timeout, cancelled)
    with _input(stdin) as source, spawn(argv, cwd=cwd, env=env, stdin=source) as child:
        out, err = _drain(child, deadline, _name(argv))
        while child.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(deadline.slice())
    return Completed(child.returncode, _decode(out), _decode(err))


def _drain(child: subprocess.Popen[bytes], deadline: Deadline, name: str) -> list[bytearray]:
    """Read both streams until they close, or until only a grandchild keeps them open."""
    buffers = [bytearray(), bytearray()]
    with selectors.DefaultSelector() as selector:
        for stream, buffer in zip((child.stdout, child.stderr), buffers, strict=True):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, buffer)
        while selector.get_map():
            exited = child.poll() is not None
            ready = selector.select(deadline.slice())
            if exited and not ready:
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, _PIPE_BYTES):
                    key.data.extend(chunk)
                    # To wake for each line of a long log takes a core away from the tool.
                    if len(key.data) > _PIPE_BYTES // 8 > len(chunk) * 4:
                        time.sleep(_GATHER_SECONDS)
                else:
                    selector.unregister(key.fileobj)
            if sum(map(len, buffers)) > MAX_OUTPUT_BYTES:
                raise ToolFault(f"{name} printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
    return buffers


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


def _name(argv: Sequence[str]) -> str:
    return os.path.basename(argv[0])
