"""Sending bytes to another process and receiving its answers, within a deadline."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from pytest_defence.errors import ToolFault
from pytest_defence.system import spawning
from pytest_defence.system.process import Completed, Deadline
from pytest_defence.system.programs import name_of

_GRACE_SECONDS = 1
_LOG_TAIL_BYTES = 2000


class Wire:
    """A buffered connection to a process. It raises ``EOFError`` once the other end has gone."""

    def __init__(self, name: str, reads: int, writes: int) -> None:
        self.name = name
        self._channel = spawning.streams.Channel(reads, writes)
        self._buffer = bytearray()

    @classmethod
    def to(cls, child: subprocess.Popen[bytes], name: str) -> Wire:
        assert child.stdin
        assert child.stdout
        return cls(name, child.stdout.fileno(), child.stdin.fileno())

    def send(self, data: bytes, deadline: Deadline, *, reading: bool = True) -> None:
        """Send bytes. Unless something reads meanwhile, two full pipes would deadlock."""
        for chunk in self._channel.write(data, deadline.slice, reading=reading):
            self._append(chunk)

    def send_json(self, message: object, deadline: Deadline) -> None:
        self.send(json.dumps(message).encode() + b"\n", deadline)

    def receive_json(self, deadline: Deadline) -> Any:
        return json.loads(self.take_through(b"\n", deadline))

    def poll(self, deadline: Deadline) -> bool:
        """Wait a moment for input, and return whether there is any to take."""
        if not self._buffer:
            self._append(self._channel.read(deadline.slice()))
        return bool(self._buffer)

    def take_through(self, end: bytes, deadline: Deadline) -> bytes:
        """Read up to and including the next ``end``."""
        searched = 0
        while (found := self._buffer.find(end, searched)) < 0:
            searched = max(0, len(self._buffer) - len(end))
            self._append(self._channel.read(deadline.slice()))
        return self.take(found + len(end), deadline)

    def take(self, count: int, deadline: Deadline) -> bytes:
        """Read exactly ``count`` bytes."""
        deadline.slice()
        while len(self._buffer) < count:
            self._append(self._channel.read(deadline.slice()))
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken

    def _append(self, chunk: bytes) -> None:
        self._buffer += chunk
        if len(self._buffer) > spawning.MAX_OUTPUT_BYTES:
            raise ToolFault(f"{self.name} sent more than {spawning.MAX_OUTPUT_BYTES >> 20} MiB")


class Child:
    """A server's process."""

    def __init__(self, name: str, child: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        assert child.stdin
        self.wire = Wire.to(child, name)
        self._stdin = child.stdin
        self._child = child
        self._log = log

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def clear_log(self) -> None:
        """Empty the log, so that a long-lived server does not fill the disk."""
        self._log.truncate(self._log.seek(0))

    def close(self) -> None:
        """Close the server's input, and give it a moment to exit."""
        self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_GRACE_SECONDS)

    def fault(self) -> ToolFault:
        """Return the fault to raise when the server has stopped answering."""
        self.close()
        if self._child.returncode is None:
            return ToolFault(f"{self.wire.name} closed its output without an answer")
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES))
        log_tail = self._log.read(_LOG_TAIL_BYTES).decode(errors="replace")
        done = Completed(spawning.children.exit_status(self._child.returncode), "", log_tail)
        return ToolFault(f"{self.wire.name} gave no answer. It {done.describe()}")


@contextlib.contextmanager
def started(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> Iterator[Child]:
    """Start a server for the length of a block. An exception kills the server at once."""
    import tempfile

    with (
        tempfile.TemporaryFile("a+b", buffering=0) as log,
        spawning.spawn(argv, cwd=cwd, env=env, stdin=spawning.PIPE, stderr=log) as child,
    ):
        server = Child(name_of(argv[0]), child, log)
        yield server
        server.close()
