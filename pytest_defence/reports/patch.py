"""Writes fixes as a patch that ``git apply`` takes, byte for byte."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.differences import hunks
from pytest_defence.system import git
from pytest_defence.system.files import Revision, Version
from pytest_defence.system.paths import normpath

_ENCODING = "working-tree-encoding"


def as_patches(revisions: Mapping[str, Revision], root: Path) -> dict[str, bytes]:
    """Return a patch for each file. It is named from the top of the repository, as git expects."""
    prefix = git.repository_prefix(root)
    paths = {name: normpath(prefix + name) for name in revisions}
    attributes = git.attributes(git.repository_root(root), [_ENCODING], paths.values())
    encodings = {path: values[_ENCODING] for path, values in attributes.items()}
    return {
        name: b"".join(_diff(paths[name], revision, encodings.get(paths[name])))
        for name, revision in revisions.items()
    }


def _diff(name: str, revision: Revision, encoding: str | None) -> Iterator[bytes]:
    old, new = revision
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    if "absent" not in (old.kind, new.kind) and old.kind != new.kind:
        yield from _diff(name, Revision(old, Version("absent")), encoding)
        yield from _diff(name, Revision(Version("absent"), new), encoding)
        return
    yield b"diff --git %b %b\n" % (before, after)
    if old.kind == "absent":
        before = b"/dev/null"
        yield b"new file mode %b\n" % _mode(new)
    elif new.kind == "absent":
        after = b"/dev/null"
        yield b"deleted file mode %b\n" % _mode(old)
    elif _mode(old) != _mode(new):
        yield b"old mode %b\nnew mode %b\n" % (_mode(old), _mode(new))
    old_lines, new_lines = _lines(old, encoding), _lines(new, encoding)
    if old_lines != new_lines:
        yield b"--- %b\n+++ %b\n" % (before, after)
    for text in hunks(old_lines, new_lines, 3, "\n"):
        line = text.encode("latin-1")
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _lines(version: Version, encoding: str | None) -> list[str]:
    """Split a file into lines, a character for each byte that git stores."""
    data = version.data
    if encoding and version.kind == "file":
        with contextlib.suppress(LookupError, UnicodeError):  # Then git refuses the file too.
            text = data.decode(encoding.upper().removesuffix("-BOM"))
            data = text.removeprefix("\ufeff").encode()
    return re.findall(r"[^\n]*\n|[^\n]+", data.decode("latin-1"))


def _mode(version: Version) -> bytes:
    if version.kind == "link":
        return b"120000"
    return b"100755" if version.is_executable else b"100644"


def _quoted(name: str) -> bytes:
    plain = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], plain)
    return plain if escaped == plain and b" " not in plain else b'"%b"' % escaped
