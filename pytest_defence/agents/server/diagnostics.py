"""Diagnostics as a client reads them, with positions in UTF-16 units."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

from pytest_defence.model import Diagnostic, Fix
from pytest_defence.text import tidy

Json = dict[str, Any]


class Positions:
    """Converts the engine's positions, which count code points after any byte order mark."""

    def __init__(self, text: str) -> None:
        self._mark = int(text.startswith("\ufeff"))
        self._lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
        self._starts = [0, *accumulate(map(_units, self._lines))]

    def column(self, line: int, col: int) -> int:
        text = self._lines[line - 1] if 0 < line <= len(self._lines) else ""
        points = col - 1 + (self._mark if line == 1 else 0)
        return 1 + _units(text[:points]) + max(0, points - len(text))

    def index(self, line: int, col: int) -> int:
        """From the start of the text. A position beyond its line stops at the line's end."""
        if line > len(self._lines):
            return self._starts[-1]
        return min(self._starts[line - 1] + self.column(line, col) - 1, self._starts[line])


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Entry(NamedTuple):
    """A diagnostic, with the file whose verdict holds it."""

    file: str
    validator: str
    said: Diagnostic
    new: bool | None = None
    """Whether the change brings it, if that is known."""

    @property
    def order(self) -> tuple[str, str, int, int]:
        return self.file, self.said.file or "", self.said.line or 0, self.said.col or 0

    def to_json(self, sources: Callable[[str], Positions]) -> Json:
        said = self.said
        source = sources(said.file or self.file)
        end_line = said.end_line or said.line
        optional = {
            "file": said.file,
            "end_line": said.end_line,
            "end_column": end_line and said.end_col and source.column(end_line, said.end_col),
            "see_also": said.see_also,
            "fix": said.fix and _fix(said.fix, source),
            "suggestions": [_fix(each, source) for each in said.suggestions],
        }
        return {
            "check": said.code or self.validator,
            "validator": self.validator,
            "severity": said.severity,
            "message": said.msg,
            "line": said.line,
            "column": source.column(said.line, said.col) if said.line and said.col else None,
            "new": self.new,
            **{key: value for key, value in optional.items() if value},
        }


def _fix(fix: Fix, source: Positions) -> Json:
    edits = [
        {
            "start_index": source.index(edit.line, edit.col),
            "end_index": source.index(edit.end_line, edit.end_col),
            "new_text": edit.new_text,
        }
        for edit in fix.edits
    ]
    return {"description": tidy(fix.description), "edits": edits}
