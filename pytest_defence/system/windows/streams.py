"""Reading and writing pipes with a time limit. A pipe cannot be polled, so threads wait on them.

Each thread has a descriptor of its own, since closing one that is in use would wait for it.
"""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import TypeAlias

_Chunks: TypeAlias = "queue.SimpleQueue[tuple[int, bytes]]"
_LAST_OUTPUT_SECONDS = 2  # On a busy machine, a thread may be slow to pass on what it has read.


def output_of(
    child: subprocess.Popen[bytes], next_timeout: Callable[[], float]
) -> Iterator[tuple[int, bytes]]:
    """Yield a child's output in chunks, each numbered 0 for stdout or 1 for stderr.

    This ends when both streams close, or when only a grandchild keeps them open.
    """
    chunks: _Chunks = queue.SimpleQueue()
    for number, stream in enumerate((child.stdout, child.stderr)):
        assert stream is not None
        _start_thread(_read_to_queue, stream.fileno(), chunks, number)
    still_open, quiet_since_exit = 2, 0.0
    while still_open and quiet_since_exit < _LAST_OUTPUT_SECONDS:
        exited, seconds = child.poll() is not None, next_timeout()
        try:
            number, chunk = chunks.get(timeout=seconds)
        except queue.Empty:
            if exited:
                quiet_since_exit += seconds
            continue
        quiet_since_exit = 0
        if not chunk:
            still_open -= 1
        yield number, chunk


class Channel:
    """A descriptor to read and one to write. Raises ``EOFError`` once the other end has gone."""

    def __init__(self, reads: int, writes: int) -> None:
        self._writes = writes
        self._chunks: _Chunks = queue.SimpleQueue()
        _start_thread(_read_to_queue, reads, self._chunks, 0)

    def write(
        self, data: bytes, next_timeout: Callable[[], float], *, reading: bool
    ) -> Iterator[bytes]:
        """Write all of ``data``. If ``reading``, yield what arrives meanwhile."""
        written = threading.Event()
        writer = _start_thread(_write_all, self._writes, data, written)
        while writer.is_alive():
            writer.join(next_timeout())
            while reading and writer.is_alive() and not self._chunks.empty():
                yield self.read(0)
        if not written.is_set():
            raise EOFError

    def read(self, seconds: float) -> bytes:
        """Return the bytes that have arrived, or none if the time runs out first."""
        try:
            _, chunk = self._chunks.get(timeout=seconds)
        except queue.Empty:
            return b""
        if not chunk:
            self._chunks.put((0, b""))
            raise EOFError
        return chunk


def _start_thread(
    work: Callable[..., None], descriptor: int, *arguments: object
) -> threading.Thread:
    thread = threading.Thread(target=work, args=(os.dup(descriptor), *arguments), daemon=True)
    thread.start()
    return thread


def _read_to_queue(descriptor: int, chunks: _Chunks, number: int) -> None:
    """Put all that a pipe gives into the queue. An empty chunk marks the end."""
    with contextlib.suppress(OSError), open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(2**16):
            chunks.put((number, chunk))
    chunks.put((number, b""))


def _write_all(descriptor: int, data: bytes, written: threading.Event) -> None:
    with contextlib.suppress(OSError):
        with open(descriptor, "wb") as pipe:
            pipe.write(data)
        written.set()
