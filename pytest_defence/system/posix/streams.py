"""Reading and writing pipes with a time limit. The system says when one is ready."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

assert sys.platform != "win32"

_GATHER_SECONDS = 0.002
_PIPE_BYTES = 2**16
_WIDE_PIPE_BYTES = 2**20


if sys.platform == "linux":

    def widen(child: subprocess.Popen[bytes]) -> None:
        """Give a child room to print much before anyone reads it."""
        assert child.stdout is not None
        with contextlib.suppress(OSError):  # This user's pipes are over their limit.
            fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)


def output_of(
    child: subprocess.Popen[bytes], next_timeout: Callable[[], float]
) -> Iterator[tuple[int, bytes]]:
    """Yield a child's output in chunks, each numbered 0 for stdout or 1 for stderr.

    This ends when both streams close, or when only a grandchild keeps them open.
    """
    bytes_read = [0, 0]
    with selectors.DefaultSelector() as selector:
        for number, stream in enumerate((child.stdout, child.stderr)):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, number)
        while selector.get_map():
            exited = child.poll() is not None
            ready = selector.select(next_timeout())
            if exited and not ready:
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, _PIPE_BYTES):
                    yield key.data, chunk
                    bytes_read[key.data] += len(chunk)
                    # Waking for each line of a long log would take a core away from the tool.
                    is_long = bytes_read[key.data] > _PIPE_BYTES // 8
                    if is_long and len(chunk) < _PIPE_BYTES // 32:
                        time.sleep(_GATHER_SECONDS)
                else:
                    selector.unregister(key.fileobj)


class Channel:
    """A descriptor to read and one to write, which may be the same.

    Its methods raise ``EOFError`` once the other end has gone.
    """

    def __init__(self, reads: int, writes: int) -> None:
        self._reads = reads
        self._writes = writes
        os.set_blocking(writes, False)

    def write(
        self, data: bytes, next_timeout: Callable[[], float], *, reading: bool
    ) -> Iterator[bytes]:
        """Write all of ``data``. If ``reading``, yield what arrives meanwhile."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._writes, rest) :]
            except BlockingIOError:
                wanted = {self._reads: select.POLLIN} if reading else {}
                wanted[self._writes] = wanted.get(self._writes, 0) | select.POLLOUT
                yield self._poll_and_read(wanted, next_timeout())
            except OSError:
                raise EOFError from None

    def read(self, seconds: float) -> bytes:
        """Return the bytes that have arrived, or none if the time runs out first."""
        return self._poll_and_read({self._reads: select.POLLIN}, seconds)

    def _poll_and_read(self, wanted: dict[int, int], seconds: float) -> bytes:
        poller = select.poll()
        for descriptor, events in wanted.items():
            poller.register(descriptor, events)
        ready = dict(poller.poll(seconds * 1000))
        if not ready.get(self._reads, 0) & ~select.POLLOUT:
            return b""
        with contextlib.suppress(OSError):
            if chunk := os.read(self._reads, 2**20):
                return chunk
        raise EOFError
