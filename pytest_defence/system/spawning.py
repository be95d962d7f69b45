"""Starting a command so that it cannot outlive us, and gathering what it prints."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from pytest_defence.errors import ToolFault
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
_MOMENT_SECONDS = 0.1


@contextlib.contextmanager
def spawn(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    stdin: int | IO[bytes] = DEVNULL,
    stderr: int | IO[bytes] = PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command, and on leaving end it and all that it started."""
    pipes = {"stdin": stdin, "stdout": PIPE, "stderr": stderr, "bufsize": 0}
    with contextlib.ExitStack() as stack:
        try:
            child = stack.enter_context(children.contained(argv, cwd=cwd, env=env, **pipes))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ToolFault(f"{name_of(argv[0])} could not be started: {cause}") from None
        yield child


@contextlib.contextmanager
def running(
    argv: Sequence[str],
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    stdin: bytes | None,
    next_timeout: Callable[[], float],
    *,
    is_read_later: bool,
) -> Iterator[Callable[[], tuple[int, tuple[bytearray, bytearray]]]]:
    """Start a command, and yield a function that waits for its status, stdout and stderr.

    ``next_timeout`` returns how long to wait, and raises when time is up.
    """
    name, buffers = name_of(argv[0]), (bytearray(), bytearray())

    def outcome() -> tuple[int, tuple[bytearray, bytearray]]:
        with stack:
            for stream, chunk in streams.output_of(child, next_timeout):
                buffers[stream].extend(chunk)
                if sum(map(len, buffers)) > MAX_OUTPUT_BYTES:
                    raise ToolFault(f"{name} printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
            while child.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(next_timeout())
        return children.exit_status(child.returncode), buffers

    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            argv, env = stack.enter_context(devices.with_device_files(argv, env, stdin, buffers[0]))
        source = stack.enter_context(_stdin_from(stdin))
        child = stack.enter_context(spawn(argv, cwd=cwd, env=env, stdin=source))
        if is_read_later and sys.platform == "linux":
            streams.widen(child)
        yield outcome


def exchange(child: subprocess.Popen[bytes], data: bytes) -> bytes:
    """Give a child all its input, and return all its output once it has ended.

    It waits a moment at a time, since on Windows Ctrl-C cannot interrupt ``communicate``.
    """
    assert child.stdin is not None
    assert child.stdout is not None
    channel, output = streams.Channel(child.stdout.fileno(), child.stdin.fileno()), bytearray()
    with contextlib.suppress(EOFError):
        with child.stdin:
            output += b"".join(channel.write(data, lambda: _MOMENT_SECONDS, reading=True))
        while True:
            output += channel.read(_MOMENT_SECONDS)
    child.wait()
    return bytes(output)


@contextlib.contextmanager
def _stdin_from(data: bytes | None) -> Iterator[int | IO[bytes]]:
    if data is None:
        yield DEVNULL
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file
