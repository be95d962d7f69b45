"""Reading and writing pipes with a time limit. The system says when one is ready."""

from __future__ import annotations

import contextlib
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


def output_of(
    child: subprocess.Popen[bytes], patience: Callable[[], float]
) -> Iterator[tuple[int, bytes]]:
    """What comes on each stream, 0 and 1, until they close or only a grandchild keeps them open."""
    taken = [0, 0]
    with selectors.DefaultSelector() as selector:
        for number, stream in enumerate((child.stdout, child.stderr)):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, number)
        while selector.get_map():
            exited = child.poll() is not None
            ready = selector.select(patience())
            if exited and not ready:
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, _PIPE_BYTES):
                    yield key.data, chunk
                    taken[key.data] += len(chunk)
                    # To wake for each line of a long log takes a core away from the tool.
                    if taken[key.data] > _PIPE_BYTES // 8 > len(chunk) * 4:
                        time.sleep(_GATHER_SECONDS)
                else:
                    selector.unregister(key.fileobj)


class Channel:
    """Two descriptors, which may be one. Raises ``EOFError`` once the other end has gone."""

    def __init__(self, reads: int, writes: int) -> None:
        self._reads = reads
        self._writes = writes
        os.set_blocking(writes, False)

    def write(
        self, data: bytes, patience: Callable[[], float], *, reading: bool
    ) -> Iterator[bytes]:
        """Write all of it. If ``reading``, this yields what comes in meanwhile."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._writes, rest) :]
            except BlockingIOError:
                wanted = {self._reads: select.POLLIN} if reading else {}
                wanted[self._writes] = wanted.get(self._writes, 0) | select.POLLOUT
                yield self._read_when(wanted, patience())
            except OSError:
                raise EOFError from None

    def read(self, seconds: float) -> bytes:
        """What has come, or nothing if the time runs out first."""
        return self._read_when({self._reads: select.POLLIN}, seconds)

    def _read_when(self, wanted: dict[int, int], seconds: float) -> bytes:
        poller = select.poll()
        for descriptor, events in wanted.items():
            poller.register(descriptor, events)
        if not dict(poller.poll(seconds * 1000)).get(self._reads, 0) & ~select.POLLOUT:
            return b""
        with contextlib.suppress(OSError):
            if chunk := os.read(self._reads, 2**20):
                return chunk
        raise EOFError
