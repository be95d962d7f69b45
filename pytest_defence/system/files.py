"""What is at a path, and replacing it in one step."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from pathlib import Path
from typing import Literal, NamedTuple


class Version(NamedTuple):
    """What a path holds at one moment. ``other`` is a directory, a pipe or a device."""

    kind: Literal["absent", "file", "link", "other"]
    data: bytes = b""
    """A file's content, or where a link points."""
    mode: int | None = None
    """A file's permissions. ``None`` leaves them to the umask."""

    def reads_as(self, other: Version) -> bool:
        """Whether the two differ in mode at most."""
        return (self.kind, self.data) == (other.kind, other.data)


ABSENT = Version("absent")


def read_version(path: Path) -> Version:
    """A link is not followed."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    if stat.S_ISLNK(mode):
        return Version("link", os.fsencode(os.readlink(path)))
    if stat.S_ISREG(mode):
        return Version("file", path.read_bytes(), stat.S_IMODE(mode))
    return Version("other")


def write_version(path: Path, version: Version, token: str) -> None:
    """Make ``path`` hold ``version``, durably. After a failure or a kill it holds what it did."""
    if version.kind == "absent":
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_for(path, token)
        try:
            if version.kind == "link":
                os.symlink(version.data, draft)
            else:
                _write_draft(draft, version, path)
            os.replace(draft, path)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    sync_directory(path.parent)


def draft_for(path: Path, token: str) -> Path:
    """Where new content waits to be renamed. Recovery finds one that a kill left by its name."""
    return path.with_name(f".defence-{token}.tmp")


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def sync_directory(directory: Path) -> None:
    """Make a rename or a removal durable, where the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def missing_parents(path: Path) -> list[Path]:
    """The directories that creating ``path`` would have to make, deepest first."""
    return [each for each in path.parents if not os.path.lexists(each)]


def _write_draft(draft: Path, version: Version, original: Path) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(draft, flags, 0o666 if version.mode is None else 0o600)
    try:
        write_all(descriptor, version.data)
        if version.mode is not None:
            _inherit(descriptor, original)
            os.fchmod(descriptor, version.mode)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _inherit(descriptor: int, original: Path) -> None:
    """Carry over the group, the owner and the extended attributes, as far as we are allowed."""
    with contextlib.suppress(OSError):
        status = original.stat()
        os.fchown(descriptor, -1, status.st_gid)
        os.fchown(descriptor, status.st_uid, -1)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            for name in os.listxattr(original):
                os.setxattr(descriptor, name, os.getxattr(original, name))
