"""Fixes as a patch that ``git apply`` takes, byte for byte."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator, Mapping

from pytest_defence.edits.fixing import Rewrite


def as_patch(rewrites: Mapping[str, Rewrite], prefix: str) -> bytes:
    """``prefix`` makes each name one from the top of the repository, as git expects."""
    return b"".join(line for name, each in rewrites.items() for line in _diff(prefix + name, each))


def _diff(name: str, rewrite: Rewrite) -> Iterator[bytes]:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    old, new = (re.findall(rb"[^\n]*\n|[^\n]+", each) for each in (rewrite.old, rewrite.new))
    yield b"diff --git %b %b\n" % (before, after)
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, before, after):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: str) -> bytes:
    plain = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], plain)
    return plain if escaped == plain and b" " not in plain else b'"%b"' % escaped
