"""Reading a path, telling that it changed, and walking a directory."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.system import observing
from pytest_defence.system.links import is_directory, is_link
from pytest_defence.system.paths import AnyPath, slashed

Stamp = tuple[int, int, int, int]
"""A file's size, modification time, change time and inode. A write changes its stamp."""

TICK_NS = 20 * 10**6
"""How far the time in a stamp can lag behind the clock."""
HAS_CHANGE_TIME = sys.platform != "win32"
"""Whether files have a time that every write advances, and that no program can set back."""
HAS_MODES = sys.platform != "win32"
"""Whether a file can be marked executable."""
_IN_USE_SECONDS = 2
if sys.platform == "win32":
    _READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    _READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class Version(NamedTuple):
    """What a path holds at one moment. ``other`` is a directory, a pipe or a device."""

    kind: Literal["absent", "file", "link", "other"]
    data: bytes = b""
    """A file's content, or where a link points."""
    mode: int | None = None
    """A file's permissions. ``None`` leaves them to the umask."""

    def reads_as(self, other: Version) -> bool:
        """Tell whether two versions have the same kind and content, whatever their modes."""
        return (self.kind, self.data) == (other.kind, other.data)

    @property
    def is_executable(self) -> bool:
        return HAS_MODES and bool((self.mode or 0) & stat.S_IXUSR)

    def is_like(self, other: Version) -> bool:
        """Tell whether git would consider two versions the same."""
        return self.reads_as(other) and self.is_executable == other.is_executable


class Revision(NamedTuple):
    """What a path held before some change, and what it holds after it."""

    old: Version
    new: Version


ABSENT = Version("absent")


def read_version(path: Path) -> Version:
    """Return what a path holds now, without following a link."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    if stat.S_ISLNK(mode):
        return Version("link", os.fsencode(os.readlink(path)))
    if stat.S_ISREG(mode):
        return Version("file", path.read_bytes(), stat.S_IMODE(mode))
    return Version("other")


def is_on_disk(path: str, version: Version) -> bool:
    """Tell whether a path holds this version. A file of another size is not read."""
    try:
        if version.kind == "absent":
            return not os.path.lexists(path)
        if version.kind == "file" and os.lstat(path).st_size != len(version.data):
            return False
        found = read_version(Path(path))
    except OSError:
        return False
    return found.reads_as(version) if version.mode is None else found.is_like(version)


def replace(source: AnyPath, path: AnyPath) -> None:
    _retry_while_in_use(lambda: os.replace(source, path))


def remove(path: Path) -> None:
    _retry_while_in_use(lambda: path.unlink(missing_ok=True))


def remove_tree(path: AnyPath) -> None:
    """Remove whatever is at a path, even if it is read-only. No link is followed."""
    if not os.path.lexists(path):
        return
    if is_link(path):
        os.unlink(path)
    elif os.path.isdir(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove_tree(os.path.join(path, name))
        os.rmdir(path)
    else:
        if sys.platform == "win32":
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)


def _retry_while_in_use(change: Callable[[], object]) -> None:
    """Rename or remove a file, retrying for a moment on Windows.

    Windows refuses while the file is open, but a virus scanner or an indexer soon closes it.
    """
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if sys.platform != "win32":
                raise
            if time.monotonic() > deadline:
                reason = "another program has it open, or it is protected"
                raise OSError(error.errno, reason, error.filename2 or error.filename) from None
        time.sleep(0.02)


def create(path: AnyPath, mode: int) -> BinaryIO:
    """Create a file and open it for unbuffered writing. The umask applies to ``mode``."""
    return open(path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, mode))


def read_if_present(path: Path) -> bytes:
    """Read a file, or return no bytes if it is absent. Any other failure is a ``UsageError``."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None


def open_to_read(path: str) -> int:
    """Return a descriptor, without blocking even on a named pipe. A link raises ``ELOOP``."""
    if sys.platform == "win32":
        if os.path.islink(path):
            raise OSError(errno.ELOOP, "it is a link")
        return os.open(path, _READ_FLAGS)
    return os.open(path, _READ_FLAGS | os.O_NOFOLLOW)


def read_head(path: str, size: int) -> bytes:
    """Return the first bytes of a regular file, or no bytes for anything else."""
    try:
        descriptor = os.open(path, _READ_FLAGS)
    except OSError:
        if os.path.isfile(path):
            raise
        return b""
    try:
        return os.read(descriptor, size) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
    finally:
        os.close(descriptor)


def statuses(root: Path, names: Iterable[str]) -> Iterator[tuple[str, os.stat_result | None]]:
    """Yield each name that exists with its ``lstat``, or with ``None`` if that is refused."""
    lstat, asked = observing.bare_lstat, list[str]()
    with contextlib.ExitStack() as stack:
        stack.callback(observing.note_names, str(root), asked)
        descriptor, prefix = None, f"{root}/"
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # A lookup relative to a descriptor is quicker.
                descriptor, prefix = os.open(root, os.O_RDONLY | os.O_DIRECTORY), ""
                stack.callback(os.close, descriptor)
        for name in names:
            asked.append(name)
            try:
                status = lstat(prefix + name, dir_fd=descriptor)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                status = None
            yield name, status


def is_there(path: str) -> bool:
    """Tell whether a path exists, as ``lexists`` does, but more quickly when it does not."""
    if sys.platform == "win32":
        return os.path.lexists(path)
    return os.access(path, os.F_OK, follow_symlinks=False)


def stamp(status: os.stat_result) -> Stamp:
    changed = status.st_ctime_ns if HAS_CHANGE_TIME else status.st_mtime_ns
    return status.st_size, status.st_mtime_ns, changed, status.st_ino


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except (OSError, ValueError):
        return None


def is_settled(status: os.stat_result) -> bool:
    """Tell whether any later write must change a file's stamp.

    A write in the same tick of the clock may not. The answer needs a true change time, since a
    program can set the modification time back. Windows has none, and nor have the file systems that
    count in whole seconds or hundredths, such as FAT.
    """
    return is_fine(status.st_ctime_ns) and time.time_ns() - status.st_ctime_ns > TICK_NS


def is_fine(changed_ns: int) -> bool:
    """Tell whether a change time comes from a file system that keeps true ones."""
    return HAS_CHANGE_TIME and changed_ns % 10**7 != 0


def walk(
    top: str | Path,
    enter: Callable[[os.DirEntry[str]], object] = bool,
    unreadable: Callable[[str], object] = bool,
) -> Iterator[os.DirEntry[str]]:
    """Yield every entry below ``top``, except the directories that ``enter`` chooses to go into.

    ``unreadable`` is called with each directory that cannot be listed.
    """
    pending = [slashed(top)]
    while pending:
        directory = pending.pop()
        try:
            entries = list(os.scandir(directory))
        except OSError:
            unreadable(directory)
            continue
        for entry in entries:
            if is_directory(entry) and enter(entry):
                pending.append(slashed(entry))
            else:
                yield entry


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def missing_parents(path: Path) -> list[Path]:
    """List the directories that creating ``path`` would have to make, deepest first."""
    return [parent for parent in path.parents if not os.path.lexists(parent)]
