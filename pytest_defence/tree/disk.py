"""A look at a file before any tool is given it, and whether it has changed since."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
import time
from typing import NamedTuple

from pytest_defence.model import NoVerdict, Skipped

# A second write within one tick of the file system's clock leaves the same timestamps.
_COARSEST_TICK_NS = 2 * 10**9

Signature = tuple[int, int, int, int]


class Snapshot(NamedTuple):
    size: int
    signature: Signature
    digest: bytes
    """Of the content and the executable bit, or empty if none was asked for."""
    settled: bool
    """It was old enough that any later write must change its signature."""


def signature(status: os.stat_result) -> Signature:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def signature_at(path: str) -> Signature | None:
    try:
        return signature(os.stat(path))
    except (OSError, ValueError):
        return None


def take(root: str, file: str, limit: int, *, digest: bool) -> Snapshot | Skipped | NoVerdict:
    """A snapshot, or the verdict of a file that no tool should be given."""
    path = f"{root}/{file}"
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno == errno.ELOOP and os.path.islink(path):
            return _through_link(root, path, limit, digest)
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            kind = "a named pipe" if stat.S_ISFIFO(status.st_mode) else "a special file"
            return NoVerdict(f"it is {kind}, not a regular file")
        if status.st_size > limit:
            reason = f"the file is over the size limit (max_file_bytes = {limit})"
            return Skipped(reason, unavailable=True)
        settled = time.time_ns() - status.st_ctime_ns > _COARSEST_TICK_NS
        content = _digest(descriptor, status) if digest else b""
        return Snapshot(status.st_size, signature(status), content, settled)
    except OSError as error:
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    finally:
        os.close(descriptor)


def is_current(root: str, file: str, snapshot: Snapshot) -> bool:
    if snapshot.settled:
        return signature_at(f"{root}/{file}") == snapshot.signature
    again = take(root, file, snapshot.size, digest=bool(snapshot.digest))
    return again[:3] == snapshot[:3] if isinstance(again, Snapshot) else False


def _digest(descriptor: int, status: os.stat_result) -> bytes:
    hasher = hashlib.sha256(b"x" if status.st_mode & 0o111 else b"-")
    left = status.st_size  # If it grows meanwhile, its signature will say so.
    while left > 0 and (chunk := os.read(descriptor, min(left, 2**20))):
        hasher.update(chunk)
        left -= len(chunk)
    return hasher.digest()


def _through_link(root: str, path: str, limit: int, digest: bool) -> Snapshot | Skipped | NoVerdict:
    real = os.path.realpath(path)
    if not os.path.exists(real):
        return Skipped("a symbolic link to nothing")
    if not real.startswith(os.path.join(root, "")):
        return Skipped("a symbolic link that leads out of the project")
    return take(root, os.path.relpath(real, root), limit, digest=digest)
