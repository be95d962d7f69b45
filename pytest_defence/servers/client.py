"""Reaching a validator's server, wherever it runs. A warm check imports little more than this."""

from __future__ import annotations

import atexit
import contextlib
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.servers.spec import Spec
from pytest_defence.system import sockets
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline, python_call

Lifetime: TypeAlias = Literal["private", "batch", "sweep", "idle"]
"""How long a new server lasts. All but ``private`` use a daemon that is already running."""

_ATTEMPTS = 3
_SLACK_SECONDS = 15

_leases: dict[Path, socket.socket] = {}
"""Connections held until the sweep ends, so that a daemon lasts for all of its batches."""
_leases_lock = threading.Lock()


class Server(Protocol):
    """A ``Supervisor``, in this process or in a daemon."""

    def prepare(self, spec: Spec) -> None: ...

    def ask(self, spec: Spec, question: object) -> Any: ...

    def discard(self) -> None: ...


class Status(NamedTuple):
    address: Path
    validator: str
    project: str
    pid: int
    server: list[str]
    idle: float
    idle_timeout: float


class _Gone(ToolFault):
    """The daemon ended while we spoke to it."""


@contextlib.contextmanager
def reach(
    spec: Spec, lifetime: Lifetime, cancelled: threading.Event | None = None
) -> Iterator[Server]:
    """Yield a server that knows of every change so far. Where no daemon can run, it runs here."""
    with contextlib.ExitStack() as stack:
        server: Server | None = None
        if lifetime != "private" and not sockets.SUPPORTED:
            from pytest_defence.servers.supervisor import resident

            server = stack.enter_context(resident(spec, cancelled))
        elif lifetime != "private":
            try:
                server = stack.enter_context(daemon(spec, lifetime, cancelled))
            except sockets.NoTransport:
                pass
            except sockets.UnsafeDirectory:
                if lifetime == "idle":
                    raise
        if server is None:
            from pytest_defence.servers.supervisor import Supervisor

            server = Supervisor(cancelled, watch=False)
            stack.callback(server.discard)
            server.prepare(spec)
        yield server


@contextlib.contextmanager
def daemon(
    spec: Spec, lifetime: Lifetime, cancelled: threading.Event | None = None
) -> Iterator[Server | None]:
    """Yield the validator's daemon, prepared. It is started unless ``lifetime`` is a batch."""
    path = sockets.address(spec.project, spec.validator)
    for attempts_left in reversed(range(_ATTEMPTS)):  # We may meet one that is on its way out.
        connection = sockets.connect(path) or (None if lifetime == "batch" else _start(path, spec))
        if connection is None:
            yield None
            return
        with connection:
            remote = _Remote(connection, spec, cancelled, stay=lifetime == "idle")
            try:
                remote.prepare(spec)
            except _Gone:
                if attempts_left:
                    continue
                raise
            if lifetime == "sweep":
                _lease(path)
            yield remote
            return


def running() -> list[Status]:
    """List this user's daemons, and remove the socket of any that was killed."""
    found = []
    for path in sockets.addresses():
        with sockets.exclusively(path.parent):
            connection = sockets.connect(path)
            if connection is None:
                path.unlink(missing_ok=True)
                continue
        with connection, contextlib.suppress(_Gone):
            if answer := _exchange(connection, {"op": "status"}, _SLACK_SECONDS):
                found.append(Status(path, *(answer[key] for key in Status._fields[1:])))
    return sorted(found, key=lambda status: (status.project, status.validator))


def stop(status: Status) -> None:
    """Stop a daemon, and wait until its server has ended."""
    if connection := sockets.connect(status.address):
        with connection, contextlib.suppress(_Gone):
            _exchange(connection, {"op": "stop"}, _SLACK_SECONDS)


class _Remote:
    def __init__(
        self, connection: socket.socket, spec: Spec, cancelled: threading.Event | None, stay: bool
    ) -> None:
        self._connection = connection
        self._spec = spec
        self._cancelled = cancelled
        self._stay = stay

    def prepare(self, spec: Spec) -> None:
        self._call("prepare", spec)

    def ask(self, spec: Spec, question: object) -> Any:
        return self._call("ask", spec, question)

    def discard(self) -> None:
        with contextlib.suppress(ToolFault):
            self._call("discard", self._spec)

    def _call(self, op: str, spec: Spec, question: object = None) -> Any:
        request = {"op": op, "spec": spec, "stay": self._stay, "question": question}
        # The daemon keeps the time: one limit for starting the server, and one for the answer.
        seconds = 2 * spec.timeout + _SLACK_SECONDS
        return _exchange(self._connection, request, seconds, self._cancelled)


def _exchange(
    connection: socket.socket,
    request: object,
    seconds: float,
    cancelled: threading.Event | None = None,
) -> Any:
    reply = None
    try:
        wire = Wire("the daemon", connection.fileno(), connection.fileno())
        wire.send_json(request, Deadline(wire.name, seconds, cancelled))
        while not reply:
            reply = wire.receive_json(Deadline(wire.name, seconds, cancelled))
    except (EOFError, OSError):
        raise _Gone("the daemon ended before it answered") from None
    except ToolFault:
        connection.close()  # A late reply must not be taken for the answer to the next request.
        raise
    if "fault" in reply:
        raise (ToolTimeout if reply["timeout"] else ToolFault)(reply["fault"])
    return reply["answer"]


def _start(path: Path, spec: Spec) -> socket.socket | None:
    """Start a daemon, unless another command just has. We listen for it, so there is no wait."""
    with sockets.exclusively(path.parent):
        if connection := sockets.connect(path):
            return connection
        with sockets.listen(path) as listener:
            main = f"main({listener.fileno()})"
            sockets.hand_over(listener, python_call(f"{__package__}.daemon", main, spec.project))
            return sockets.connect(path)


def _lease(path: Path) -> None:
    with _leases_lock:
        if connection := sockets.connect(path):
            # The daemon counts a client only once it has accepted it, and ends when it has none.
            with contextlib.suppress(ToolFault):
                _exchange(connection, {"op": "status"}, _SLACK_SECONDS)
        if earlier := _leases.pop(path, None):
            earlier.close()
        if connection:
            _leases[path] = connection


@atexit.register
def release_daemons() -> None:
    """Let go of the daemons that were kept for a sweep, so that they end."""
    with _leases_lock:
        while _leases:
            _leases.popitem()[1].close()
