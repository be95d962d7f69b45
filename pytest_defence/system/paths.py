"""Paths as text. Ours have ``/`` between their parts on every system, so they can be compared.

These stand in for those functions of ``os.path`` that would write a backslash on Windows. A
``Path`` becomes such text through ``slashed``. For opening a file, any separator will do.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import TypeAlias

AnyPath: TypeAlias = str | os.PathLike[str]

if sys.platform == "win32":

    def slashed(path: AnyPath) -> str:
        return os.fspath(path).replace("\\", "/")

    def joinpath(first: AnyPath, *rest: AnyPath) -> str:
        return slashed(os.path.join(first, *rest))

    def normpath(path: AnyPath) -> str:
        return slashed(os.path.normpath(path))

    def abspath(path: AnyPath) -> str:
        return slashed(os.path.abspath(path))

    def realpath(path: AnyPath) -> str:
        return slashed(os.path.realpath(path))

    def commonpath(paths: Iterable[AnyPath]) -> str:
        return slashed(os.path.commonpath(list(paths)))

    def relpath(path: AnyPath, start: AnyPath = ".") -> str:
        try:
            return slashed(os.path.relpath(path, start))
        except ValueError:  # It is on another drive.
            return abspath(path)

    def comparable(path: str) -> str:
        """Return a form that is equal for all the spellings of one path."""
        return slashed(path).lower()

    def nested(base: str, path: AnyPath) -> str:
        """Repeat an absolute path below ``base``. A drive or a share becomes a directory."""
        drive, rest = os.path.splitdrive(slashed(path))
        return f"{base}/{drive.replace(':', '').replace('/', '+')}{rest}"

    def _replace_path(text: str, old: str, new: str) -> str:
        """Replace a path in any case and with any separator. JSON doubles a backslash."""
        return re.sub(re.escape(old).replace("/", r"(?:/|\\{1,2})"), new, text, flags=re.I)

else:
    _replace_path = str.replace
    comparable = str
    slashed = os.fspath
    joinpath = os.path.join
    normpath = os.path.normpath
    abspath = os.path.abspath
    realpath = os.path.realpath
    commonpath = os.path.commonpath
    relpath = os.path.relpath

    def nested(base: str, path: AnyPath) -> str:
        return f"{base}{os.fspath(path)}"


def unnested(text: str, copy: AnyPath, path: AnyPath) -> str:
    """Undo ``nested`` for each path in ``text``. ``copy`` is what ``nested`` made of ``path``."""
    drive, rest = os.path.splitdrive(slashed(path))
    base = slashed(copy).removesuffix(rest)
    text = _replace_path(text, base, drive)
    return text if drive else text.replace(f"{os.path.basename(base)}/", "")


def without_directory(text: str, directory: AnyPath) -> str:
    """Make each path below ``directory`` relative to it, in a tool's output."""
    return _replace_path(text, f"{slashed(directory)}/", "")


def from_bytes(name: bytes) -> str:
    """Decode a name that was found in a file or an output, whatever its bytes.

    On Windows, ``os.fsdecode`` refuses any that are not UTF-8.
    """
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def from_uri(uri: str) -> str:
    """Return the path in a ``file:`` URI, or in a relative one."""
    from urllib.parse import unquote

    path = unquote(uri.removeprefix("file:"), errors="surrogateescape")
    prefix = r"^(?://)?/(?=[A-Za-z]:)" if sys.platform == "win32" else "^//"
    return re.sub(prefix, "", path)
