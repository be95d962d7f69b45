"""The adapter behind a ``forbid`` validator: each match of a regular expression is a finding."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.literals import literals
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.system.signals import OutOfTime, time_limit
from pytest_defence.text import byte_order_mark, decode, position
from pytest_defence.tree.types import Types

EVERY_FILE = r"(?s)\A"
"""The pattern that forbids a file itself, whatever is in it."""
_WHOLE_TEXT = re.compile(r"(?:\(\?[a-zA-Z]+\))*\(\?[a-zA-Z]*[sm][a-zA-Z]*\)")
_MOST_LISTED = 1000


class Forbid(Adapter):
    match = "*"
    role = "defence"
    in_process = may_hang = cacheable = True
    writes_files = False
    reads_neighbours = False

    def __init__(self, name: str, pattern: str) -> None:
        self.name = name
        self._pattern = _compiled(pattern)
        self._whole = bool(_WHOLE_TEXT.match(pattern))
        self._every_file = pattern == EVERY_FILE
        if self._every_file:
            self.summary = "No such file may exist."
        else:
            self.summary = f"Files must not match /{pattern}/."
            self.types = Types(frozenset({"text"}))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if self._every_file:
            diagnostic = Diagnostic(
                batch.settings.summary or "this file is forbidden", code=self.name
            )
            return dict.fromkeys(batch.files, Finding((diagnostic,)))
        return {file: self._verdict(batch, batch.read(file)) for file in batch.files}

    def _verdict(self, batch: Batch, data: bytes) -> Verdict:
        if byte_order_mark(data)[1] != "utf-8":
            data = decode(data, "replace").encode()
        if b"\0" in data[:8000]:
            return Skipped("a binary file is not searched")
        seconds = batch.settings.timeout / 2
        try:
            with time_limit(seconds):  # Before the engine would end the whole batch unexplained.
                spans = list(self._spans(data))
        except OutOfTime:
            return NoVerdict(f"the pattern timed out after {seconds:g} s", timeout=True)
        if not spans:
            return Clean()
        msg = batch.settings.summary or "this text is forbidden"
        diagnostics = []
        for span in spans[:_MOST_LISTED]:
            (line, col), (end_line, end_col) = (_position(data, offset) for offset in span)
            diagnostics.append(
                Diagnostic(msg, line, col, self.name, end_line=end_line, end_col=end_col)
            )
        return Finding(tuple(diagnostics), unlisted=len(spans) - len(diagnostics))

    def _spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield each match's byte range. An empty one counts only as the first in its piece."""
        needles, _, any_case = literals(self._pattern)
        in_bytes = isinstance(self._pattern.pattern, bytes)
        if in_bytes and needles:
            haystack = data.lower() if any_case else data
            if not any(needle.encode() in haystack for needle in needles):
                return
        start = 0
        for piece in [data] if self._whole else io.BytesIO(data):
            text: Any = piece if in_bytes else piece.decode(errors="surrogateescape")
            for number, match in enumerate(self._pattern.finditer(text)):
                if match[0] or not number:
                    begin, end = (
                        offset if in_bytes else _size(text[:offset]) for offset in match.span()
                    )
                    yield start + begin, start + end
            start += len(piece)


def _compiled(pattern: str) -> re.Pattern[Any]:
    """Compile a pattern for bytes, as pygrep does, unless it needs characters beyond ASCII."""
    with contextlib.suppress(UnicodeEncodeError, re.error):
        return re.compile(pattern.encode("ascii"))
    return re.compile(pattern)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def _position(data: bytes, offset: int) -> tuple[int, int]:
    start = data.rfind(b"\n", 0, offset) + 1
    before = decode(data[start:offset], "replace")
    line, col = position(before, len(before))
    return line + data.count(b"\n", 0, start) + _lone_returns(data, start), col


def _lone_returns(data: bytes, end: int) -> int:
    return data.count(b"\r", 0, end) - data.count(b"\r\n", 0, end)
