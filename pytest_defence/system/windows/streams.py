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
    child: subprocess.Popen[bytes], patience: Callable[[], float]
) -> Iterator[tuple[int, bytes]]:
    """What comes on each stream, 0 and 1, until they close or only a grandchild keeps them open."""
    chunks: _Chunks = queue.SimpleQueue()
    for number, stream in enumerate((child.stdout, child.stderr)):
        assert stream is not None
        _start(_pump, stream.fileno(), chunks, number)
    still_open, quiet_since_exit = 2, 0.0
    while still_open and quiet_since_exit < _LAST_OUTPUT_SECONDS:
        exited, seconds = child.poll() is not None, patience()
        try:
            number, chunk = chunks.get(timeout=seconds)
        except queue.Empty:
            quiet_since_exit += seconds * exited
            continue
        still_open, quiet_since_exit = still_open - (not chunk), 0
        yield number, chunk


class Channel:
    """Two descriptors. Raises ``EOFError`` once the other end has gone."""

    def __init__(self, reads: int, writes: int) -> None:
        self._writes = writes
        self._chunks: _Chunks = queue.SimpleQueue()
        _start(_pump, reads, self._chunks, 0)

    def write(
        self, data: bytes, patience: Callable[[], float], *, reading: bool
    ) -> Iterator[bytes]:
        """Write all of it. If ``reading``, this yields what comes in meanwhile."""
        written = threading.Event()
        writer = _start(_pour, self._writes, data, written)
        while writer.is_alive():
            writer.join(patience())
            while reading and writer.is_alive() and not self._chunks.empty():
                yield self.read(0)
        if not written.is_set():
            raise EOFError

    def read(self, seconds: float) -> bytes:
        """What has come, or nothing if the time runs out first."""
        try:
            _, chunk = self._chunks.get(timeout=seconds)
        except queue.Empty:
            return b""
        if not chunk:
            self._chunks.put((0, b""))
            raise EOFError
        return chunk


def _start(work: Callable[..., None], descriptor: int, *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=(os.dup(descriptor), *arguments), daemon=True)
    thread.start()
    return thread


def _pump(descriptor: int, chunks: _Chunks, number: int) -> None:
    """The last chunk is empty."""
    with contextlib.suppress(OSError), open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(2**16):
            chunks.put((number, chunk))
    chunks.put((number, b""))


def _pour(descriptor: int, data: bytes, written: threading.Event) -> None:
    with contextlib.suppress(OSError):
        with open(descriptor, "wb") as pipe:
            pipe.write(data)
        written.set()
