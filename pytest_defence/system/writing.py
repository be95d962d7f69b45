"""Durable writes: a path holds its old version or its new one, whenever we are killed."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system.files import (
    HAS_MODES,
    Version,
    create,
    read_version,
    remove,
    replace,
    write_all,
)
from pytest_defence.system.paths import realpath

if sys.platform == "win32":
    from pytest_defence.system.windows import attributes
else:
    from pytest_defence.system.posix import attributes

flush = attributes.flush


def write_version(path: Path, version: Version, token: str) -> None:
    """Make one of our own files hold ``version``, whatever it holds now."""
    draft = draft_for(path, token)
    try:
        _write_draft(draft, version, path)
        replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_directory(path.parent)


def write_file(path: Path, data: bytes) -> None:
    """Write a file durably, through any link and keeping its mode. Failure is a ``UsageError``."""
    real = Path(realpath(path))
    try:
        write_version(real, Version("file", data, read_version(real).mode), os.urandom(4).hex())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def replace_version(path: Path, expected: Version, version: Version, token: str) -> bool:
    """Make a user's file hold ``version``. Return False, and leave it, unless it is ``expected``.

    A file with several names is written in place, which a kill may cut short: see ``is_torn``.
    """
    if version.kind == expected.kind == "file" and has_hard_links(path):
        return _write_in_place(path, expected, version)
    draft = draft_for(path, token)
    try:
        if version.kind != "absent":
            _write_draft(draft, version, path)
        is_written = read_version(path) == expected and _swap(draft, path, expected, version)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_directory(path.parent)
    return is_written


def create_version(path: Path, version: Version, token: str) -> None:
    """Make a file appear whole, or raise ``FileExistsError``."""
    draft = draft_for(path, token)
    try:
        _write_draft(draft, version, path)
        _move_without_replacing(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def has_hard_links(path: Path) -> bool:
    """Tell whether a file has several hard links."""
    return path.is_file() and path.stat().st_nlink > 1


def is_torn(found: bytes, old: bytes, new: bytes) -> bool:
    """Tell whether ``found`` is what a write of ``new`` over ``old`` leaves if it is cut short."""
    pairs = enumerate(zip(found, new, strict=False))
    differing = (offset for offset, (actual, intended) in pairs if actual != intended)
    written = next(differing, min(len(found), len(new)))
    return found[written:] == old[written:]


def draft_for(path: Path, token: str) -> Path:
    """Return the path where new content waits to be renamed.

    After a kill, recovery finds the draft by this name.
    """
    return path.with_name(f".defence-{token}.tmp")


def sync_directory(directory: Path) -> None:
    """Make a rename or a removal durable, where the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            flush(descriptor)
        finally:
            os.close(descriptor)


def _swap(draft: Path, path: Path, expected: Version, version: Version) -> bool:
    """Put the draft in a file's place, and then look at what it displaced.

    An editor may have saved since the last comparison. If so, that save is put back.
    """
    if expected.kind == "absent":
        try:
            if version.kind != "absent":
                _move_without_replacing(draft, path)
        except FileExistsError:
            return False
        return True
    if version.kind == "absent":
        replace(path, draft)
    elif not attributes.exchange(draft, path):
        replace(draft, path)
        return True
    if read_version(draft) == expected:
        remove(draft)
        return True
    replace(draft, path)
    return False


def _move_without_replacing(draft: Path, path: Path) -> None:
    if sys.platform == "win32":  # On Windows a rename never replaces a file.
        os.rename(draft, path)
        return
    try:
        os.link(draft, path, follow_symlinks=False)
    except (PermissionError, NotImplementedError):  # The file system has no hard links.
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        os.rename(draft, path)


def _write_in_place(path: Path, expected: Version, version: Version) -> bool:
    with open(path, "r+b") as file:
        if file.read() != expected.data:
            return False
        file.seek(0)
        file.write(version.data)
        file.truncate()
        file.flush()
        flush(file.fileno())
    if version.mode not in (None, expected.mode):
        os.chmod(path, version.mode or 0)
    return True


def _write_draft(draft: Path, version: Version, original: Path) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    if version.kind == "link":
        os.symlink(version.data, draft)
        return
    with create(draft, 0o666 if version.mode is None else 0o600) as file:
        write_all(file.fileno(), version.data)
        if version.mode is not None:
            attributes.inherit(draft, original)
            os.chmod(file.fileno() if HAS_MODES else draft, version.mode)
        flush(file.fileno())
