"""Recording a file's state before any tool is given it, and telling whether it has changed."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
from typing import NamedTuple

from pytest_defence.model import NoVerdict, Skipped
from pytest_defence.system.files import Stamp, is_settled, open_to_read, stamp
from pytest_defence.system.observing import bare_stat
from pytest_defence.system.paths import joinpath, realpath, relpath


class Snapshot(NamedTuple):
    stamp: Stamp
    digest: str
    """The hash of the content and the executable bit, or empty if none was asked for."""
    settled: bool
    """Whether the file was old enough that any later write must change its stamp."""


def take(root: str, file: str, limit: int, *, home: str = "") -> Snapshot | Skipped | NoVerdict:
    """Return a file's snapshot, or its verdict if no tool should be given it.

    The snapshot has a digest only if ``home``, the project's real directory, is given.
    """
    path = f"{root}/{file}"
    try:
        descriptor = open_to_read(path)
    except OSError as error:
        if error.errno == errno.ELOOP and os.path.islink(path):
            return _through_link(root, path, limit, home)
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            kind = "a named pipe" if stat.S_ISFIFO(status.st_mode) else "a special file"
            return NoVerdict(f"it is {kind}, not a regular file")
        if status.st_size > limit:
            reason = f"the file is over the size limit (max_file_bytes = {limit})"
            return NoVerdict(reason)
        settled = is_settled(status)
        digest = digest_of(descriptor, status, home) if home else ""
        return Snapshot(stamp(status), digest, settled)
    except OSError as error:
        return NoVerdict(f"the file cannot be read: {error.strerror}")
    finally:
        os.close(descriptor)


def is_current(root: str, file: str, snapshot: Snapshot, home: str) -> bool:
    """Tell whether a file is still as it was when the snapshot was taken."""
    if snapshot.settled:
        try:
            return stamp(bare_stat(f"{root}/{file}")) == snapshot.stamp
        except OSError:
            return False
    again = take(root, file, snapshot.stamp[0], home=home)
    if not isinstance(again, Snapshot):
        return False
    return again.stamp == snapshot.stamp and again.digest == snapshot.digest


def digest_of(descriptor: int, status: os.stat_result, home: str) -> str:
    """Hash a file's content and its executable bit.

    A file that mentions ``home``, the project's directory, means something else in another clone,
    so its digest covers ``home`` too.
    """
    hasher = hashlib.sha256(b"x" if status.st_mode & 0o111 else b"-")
    home_bytes, tail, mentions_home = os.fsencode(home), b"", False
    left = status.st_size  # If it grows meanwhile, its stamp will say so.
    while left > 0 and (chunk := os.read(descriptor, min(left, 2**20))):
        hasher.update(chunk)
        if not mentions_home:
            mentions_home = home_bytes in chunk or home_bytes in tail + chunk[: len(home_bytes)]
        tail = chunk[-len(home_bytes) :]
        left -= len(chunk)
    hasher.update(b"%b\0%d" % (home_bytes, len(home_bytes)) if mentions_home else b"\0")
    return hasher.hexdigest()[:40]


def _through_link(root: str, path: str, limit: int, home: str) -> Snapshot | Skipped | NoVerdict:
    real = realpath(path)
    if not os.path.exists(real):
        return Skipped("a symbolic link to nothing")
    if not real.startswith(joinpath(root, "")):
        return Skipped("a symbolic link that leads out of the project")
    return take(root, relpath(real, root), limit, home=home)
