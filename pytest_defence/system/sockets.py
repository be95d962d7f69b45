"""Where daemons listen: Unix sockets, in a directory that only this user can enter."""

from __future__ import annotations

import contextlib
import hashlib
import os
import select
import socket
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.errors import ToolFault
from pytest_defence.system.directories import state_directory
from pytest_defence.system.locks import locked
from pytest_defence.system.spawning import children

SUPPORTED = sys.platform != "win32" and hasattr(socket, "AF_UNIX")
_UNSUPPORTED = "there are no daemons on Windows, where a server lasts for one command"
_LONGEST_DIRECTORY = 80  # With a socket's name, this fits the 104 bytes that macOS allows.
_CONNECT_SECONDS = 5


class NoTransport(ToolFault):
    """No socket can be made here."""


class UnsafeDirectory(ToolFault):
    """Someone else could reach a daemon through the directory, or pose as one."""


def directory() -> Path:
    """Return the directory for sockets, which is in ``/tmp`` if the usual path is too long."""
    usual = state_directory() / "warm"
    if sys.platform == "win32":
        raise NoTransport(_UNSUPPORTED)
    if len(os.fsencode(usual)) <= _LONGEST_DIRECTORY:
        return usual
    return Path(f"/tmp/defence-{os.geteuid()}-{_digest(str(usual))}")


def address(*names: str) -> Path:
    """Return the path of a daemon's socket.

    Each installation has its own daemons, so that an upgrade never talks to older code.
    """
    installation = f"{__file__} {os.stat(__file__).st_mtime_ns}"
    return directory() / f"{_digest(installation, *names)}.sock"


def addresses() -> list[Path]:
    if not SUPPORTED or not _exists_safely(directory()):
        return []
    return sorted(directory().glob("*.sock"))


def connect(path: Path) -> socket.socket | None:
    """Connect to the daemon at ``path``, or return ``None`` if none is listening."""
    if not _exists_safely(path.parent):
        return None
    connection = _unix_socket()
    try:
        connection.settimeout(_CONNECT_SECONDS)
        connection.connect(str(path))
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise ToolFault(f"the daemon at {path} cannot be reached: {error}") from None
    return connection


def listen(path: Path) -> socket.socket:
    """Listen at ``path``. Call this inside ``exclusively``, when no daemon is listening there."""
    with contextlib.ExitStack() as stack:
        try:
            listener = stack.enter_context(_unix_socket())
            path.unlink(missing_ok=True)
            listener.bind(str(path))
            listener.listen()
        except OSError as error:
            raise NoTransport(f"no Unix socket can be made in {path.parent}: {error}") from None
        stack.pop_all()
    return listener


@contextlib.contextmanager
def exclusively(place: Path) -> Iterator[None]:
    """Be the only process that adds or removes a socket in ``place``."""
    with contextlib.ExitStack() as stack:
        try:
            if not _exists_safely(place):
                place.mkdir(0o700, parents=True, exist_ok=True)
                _exists_safely(place)
            stack.enter_context(locked(place))
        except OSError as error:
            raise NoTransport(f"no Unix socket can be made in {place}: {error.strerror}") from None
        yield


def is_open(connection: socket.socket) -> bool:
    """Tell whether the other end is still connected, without reading anything."""
    if sys.platform == "win32":
        raise NoTransport(_UNSUPPORTED)
    poller = select.poll()
    with contextlib.suppress(ValueError):  # Another thread has just closed it.
        poller.register(connection, select.POLLHUP)
        return not poller.poll(0)
    return False


def hand_over(listener: socket.socket, argv: Sequence[str]) -> None:
    """Start a program that outlives us, and that inherits ``listener``."""
    if sys.platform == "win32":
        raise NoTransport(_UNSUPPORTED)
    children.detach(argv, listener.fileno())


def _unix_socket() -> socket.socket:
    if sys.platform == "win32":
        raise NoTransport(_UNSUPPORTED)
    return socket.socket(socket.AF_UNIX)


def _exists_safely(place: Path) -> bool:
    """Tell whether a directory exists. Raises ``UnsafeDirectory`` unless it is private."""
    if sys.platform == "win32":
        return False
    try:
        status = os.lstat(place)
    except OSError:
        return False
    if not stat.S_ISDIR(status.st_mode):
        problem = "is not a directory"
    elif status.st_uid != os.geteuid():
        problem = "belongs to another user"
    elif status.st_mode & 0o777 != 0o700:
        problem = f"has mode {status.st_mode & 0o777:04o}, not 0700"
    else:
        return True
    raise UnsafeDirectory(f"{place} {problem}, so it is refused as the place for daemons' sockets")


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:16]
