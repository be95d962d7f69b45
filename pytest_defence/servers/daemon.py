"""The process that keeps one validator's server running, for every command that connects.

Each message is a line of JSON. A request has an ``op``; its reply has an ``answer`` or a
``fault``, and may follow lines of ``{}`` that mean "still waiting for my turn". Every version must
understand ``status`` and ``stop``. The other operations come only from the same installation.
"""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.servers.spec import Spec
from pytest_defence.servers.supervisor import Supervisor
from pytest_defence.system import signals, sockets
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1
_FIRST_CLIENT_SECONDS = 10


class Daemon:
    """Lasts while a client is connected. Once asked to ``stay``, it lasts until it is idle."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._path = Path(listener.getsockname())
        self._inode = self._path.stat().st_ino
        self._stopping = threading.Event()
        self._supervisor = Supervisor(self._stopping, watch=True)
        self._turn = threading.Lock()
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._awaiting_stop: list[socket.socket] = []
        """The clients that asked for a stop. Their connections close when it is complete."""
        self._spec: Spec | None = None
        self._stays = False
        self._last_used = time.monotonic()

    def serve(self) -> None:
        signals.on_stop(lambda *_: self._stopping.set())
        self._listener.settimeout(_TICK_SECONDS)
        while not self._finished():
            with contextlib.suppress(TimeoutError):
                connection, _ = self._listener.accept()
                self._clients[connection] = threading.Thread(
                    target=self._serve_client, args=[connection]
                )
                self._clients[connection].start()
        if self._listening():
            with contextlib.suppress(ToolFault, OSError), sockets.exclusively(self._path.parent):
                self._path.unlink()
        self._listener.close()
        self._stopping.set()
        for client in self._clients.values():
            client.join()
        self._supervisor.discard()

    def _finished(self) -> bool:
        self._clients = {
            connection: thread for connection, thread in self._clients.items() if thread.is_alive()
        }
        if self._stopping.is_set() or not self._listening():
            return True
        idle = 0 if self._turn.locked() else time.monotonic() - self._last_used
        if self._spec is None:
            return not self._clients and idle > _FIRST_CLIENT_SECONDS
        wanted = self._stays or any(map(sockets.is_open, self._clients))
        return idle > self._spec.idle_timeout or not wanted

    def _listening(self) -> bool:
        """Whether the socket is still ours. Without it nobody could ever stop us."""
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def _serve_client(self, connection: socket.socket) -> None:
        wire = Wire("the client", connection.fileno(), connection.fileno())
        until_stopped = Deadline("the daemon", float("inf"), self._stopping)
        with connection, contextlib.suppress(EOFError, ToolFault, ValueError, LookupError):
            while True:
                request = wire.receive_json(until_stopped)
                if request["op"] == "stop":
                    self._awaiting_stop.append(connection.dup())
                    self._stopping.set()
                elif request["op"] == "status":
                    wire.send_json({"answer": self._status()}, until_stopped)
                else:
                    with self._in_turn(wire, until_stopped):
                        reply = self._work(request)
                    wire.send_json(reply, until_stopped)

    @contextlib.contextmanager
    def _in_turn(self, wire: Wire, deadline: Deadline) -> Iterator[None]:
        while not self._turn.acquire(timeout=_HEARTBEAT_SECONDS):
            wire.send_json({}, deadline)
        try:
            yield
        finally:
            self._last_used = time.monotonic()
            self._turn.release()

    def _work(self, request: Any) -> dict[str, Any]:
        spec = self._spec = Spec(*request["spec"])
        try:
            if request["op"] == "ask":
                return {"answer": self._supervisor.ask(spec, request["question"])}
            if request["op"] == "prepare":
                self._supervisor.prepare(spec)
            else:
                self._supervisor.discard()
        except ToolFault as fault:
            return {"fault": str(fault), "timeout": isinstance(fault, ToolTimeout)}
        self._stays |= request["stay"]
        return {"answer": None}

    def _status(self) -> dict[str, Any] | None:
        spec = self._spec
        return spec and {
            "validator": spec.validator,
            "project": spec.project,
            "pid": os.getpid(),
            "server": spec.argv,
            "idle": 0 if self._turn.locked() else time.monotonic() - self._last_used,
            "idle_timeout": spec.idle_timeout,
        }


def main(descriptor: int) -> None:
    """Serve on an inherited socket, which is already listening."""
    Daemon(socket.socket(fileno=descriptor)).serve()
