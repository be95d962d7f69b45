"""Converts diagnostics to the form that a client reads, with positions in UTF-16 units."""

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
        self._bom_length = int(text.startswith("\ufeff"))
        self._lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
        self._starts = [0, *accumulate(map(_utf16_length, self._lines))]

    def column(self, line: int, col: int) -> int:
        text = self._lines[line - 1] if 0 < line <= len(self._lines) else ""
        points = col - 1 + (self._bom_length if line == 1 else 0)
        return 1 + _utf16_length(text[:points]) + max(0, points - len(text))

    def is_indented(self, line: int) -> bool:
        return 0 < line <= len(self._lines) and self._lines[line - 1].startswith((" ", "\t"))

    def index(self, line: int, col: int) -> int:
        """Return an offset in the text. A position beyond its line stops at the line's end."""
        if line > len(self._lines):
            return self._starts[-1]
        return min(self._starts[line - 1] + self.column(line, col) - 1, self._starts[line])


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Entry(NamedTuple):
    """A diagnostic, with the file whose verdict holds it."""

    file: str
    validator: str
    diagnostic: Diagnostic
    new: bool | None = None
    """Whether the change brings it, if that is known."""

    @property
    def order(self) -> tuple[str, str, int, int]:
        diagnostic = self.diagnostic
        return self.file, diagnostic.file or "", diagnostic.line or 0, diagnostic.col or 0

    def to_json(self, sources: Callable[[str], Positions]) -> Json:
        diagnostic = self.diagnostic
        source = sources(diagnostic.file or self.file)
        end_line = diagnostic.end_line or diagnostic.line
        column = end_column = None
        if end_line and diagnostic.end_col:
            end_column = source.column(end_line, diagnostic.end_col)
        if diagnostic.line and diagnostic.col:
            column = source.column(diagnostic.line, diagnostic.col)
        optional = {
            "file": diagnostic.file,
            "end_line": diagnostic.end_line,
            "end_column": end_column,
            "see_also": diagnostic.see_also,
            "fix": diagnostic.fix and _fix(diagnostic.fix, source),
            "suggestions": [_fix(suggestion, source) for suggestion in diagnostic.suggestions],
        }
        return {
            "check": diagnostic.code or self.validator,
            "validator": self.validator,
            "severity": diagnostic.severity,
            "message": diagnostic.msg,
            "line": diagnostic.line,
            "column": column,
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
