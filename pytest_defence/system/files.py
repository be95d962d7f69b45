"""Reading a path, replacing it in one step, telling that it changed, and walking a directory."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.errors import UsageError

Stamp = tuple[int, int, int, int]
"""What the file system knows of a file that a write to it changes. The size comes first."""

TICK_NS = 20 * 10**6
"""By how much the time in a stamp can lag behind the clock."""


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


def create_version(path: Path, version: Version, token: str) -> None:
    """Make a file appear whole, or raise ``FileExistsError``."""
    draft = draft_for(path, token)
    try:
        _write_draft(draft, version, path)
        os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_in_place(path: Path, data: bytes) -> None:
    """Durably, but not in one step. Every hard link to the file sees it."""
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def read_if_present(path: Path) -> bytes:
    """One of the project's own files, or nothing. Failure is a ``UsageError``."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None


def write_file(path: Path, data: bytes) -> None:
    """As ``write_version``, through any link and keeping the mode. Failure is a ``UsageError``."""
    real = Path(os.path.realpath(path))
    try:
        write_version(real, Version("file", data, read_version(real).mode), os.urandom(4).hex())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def open_to_read(path: str) -> int:
    """A descriptor, at once even for a named pipe. A link is not followed: it is ``ELOOP``."""
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)


def read_head(path: str, size: int) -> bytes:
    """How a regular file starts. Anything else is empty."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        if os.path.isfile(path):
            raise
        return b""
    try:
        return os.read(descriptor, size) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
    finally:
        os.close(descriptor)


def statuses(root: Path, names: Iterable[str]) -> Iterator[tuple[str, os.stat_result | None]]:
    """The ``lstat`` of each that is there, or ``None`` if that is refused."""
    try:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)  # It halves each call's time.
    except OSError:
        yield from ((name, None) for name in names)
        return
    try:
        for name in names:
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                status = None
            yield name, status
    finally:
        os.close(descriptor)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except (OSError, ValueError):
        return None


def is_settled(status: os.stat_result) -> bool:
    """Whether any later write must change its stamp. One in the same tick of the clock may not.

    It takes a true change time, since a program can put the other one back. Windows has none, and
    nor have the file systems that count in whole seconds or hundredths, such as FAT.
    """
    has_change_time = os.name != "nt" and status.st_ctime_ns % 10**7
    return bool(has_change_time) and time.time_ns() - status.st_ctime_ns > TICK_NS


def walk(
    top: str | Path,
    enter: Callable[[os.DirEntry[str]], object] = bool,
    unreadable: Callable[[str], object] = bool,
) -> Iterator[os.DirEntry[str]]:
    """Every entry below ``top``, except the directories that ``enter`` chooses to go into."""
    pending = [str(top)]
    while pending:
        try:
            entries = list(os.scandir(directory := pending.pop()))
        except OSError:
            unreadable(directory)
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and enter(entry):
                pending.append(entry.path)
            else:
                yield entry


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
