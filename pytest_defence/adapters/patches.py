"""Turns a formatter's edits or diff into a patch, so that fixing need not run the tool again."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from pytest_defence.model import Edit, Finding, Patch

_HUNK_HEADER = r"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@\n"
_UNPLAIN = "[\r\f\ufeff\udc80-\udcff]"
"""Tools differ in how they count and print these, so a file that has one is left to its tool."""


def with_patch(finding: Finding, old: bytes, change: str | Sequence[Edit]) -> Finding:
    """Give a finding the patch that a diff's hunks, or some edits, make of a file."""
    text = old.decode("utf-8", "surrogateescape")
    if re.search(_UNPLAIN, text):
        return finding
    new = _patched(text, change) if isinstance(change, str) else edited(text, change)
    if new is None or new == text or re.search(_UNPLAIN, new):
        return finding
    return replace(finding, patch=Patch.between(old, new.encode()))


def edited(text: str, edits: Sequence[Edit]) -> str:
    lines = io.StringIO(text, newline="").readlines()  # Each ends at LF, CR or CRLF.
    starts = [0, *accumulate(map(len, lines))]
    if not text.endswith(("\r", "\n")) and lines:
        starts.pop()

    def offset(line: int, col: int) -> int:
        return starts[line - 1] + col - 1 if line <= len(starts) else len(text)

    pieces, done = [], 0
    for edit in sorted(edits):
        pieces += [text[done : offset(edit.line, edit.col)], edit.new_text]
        done = offset(edit.end_line, edit.end_col)
    return "".join(pieces) + text[done:]


def _patched(text: str, hunks: str) -> str | None:
    """Apply the hunks of a unified diff, if each is whole and fits exactly where it says."""
    before, *parts = re.split(_HUNK_HEADER, hunks)
    if before or not text.endswith("\n"):
        return None
    old, new, done = text.split("\n"), [], 0
    for index in range(0, len(parts), 4):
        first, old_count, new_count, body = parts[index : index + 4]
        lines = body.split("\n")[:-1]
        removed = [line[1:] for line in lines if line.startswith((" ", "-"))]
        added = [line[1:] for line in lines if line.startswith((" ", "+"))]
        start = int(first) - bool(removed)  # An empty range names the line before it.
        is_whole = (len(removed), len(added)) == (int(old_count or 1), int(new_count or 1))
        fits = start >= done and old[start : start + len(removed)] == removed
        if not (is_whole and fits and all(line.startswith((" ", "-", "+")) for line in lines)):
            return None
        new += [*old[done:start], *added]
        done = start + len(removed)
    return "\n".join([*new, *old[done:]])
