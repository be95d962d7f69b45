"""Searches one text for many regular expressions, ruling each out by a substring if it can.

``re`` walks a pattern such as ``\\bprint\\(`` through every character. Looking for ``print(``
first is many times quicker, and settles nearly every file.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.literals import literals
from pytest_defence.model import Diagnostic
from pytest_defence.text import decode


class Text:
    """A file's text. Its lines end in LF, whatever they end in on disk."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\r\n?", "\n", text) if "\r" in text else text

    def may_match(self, pattern: re.Pattern[str]) -> bool:
        """Return false only if ``pattern`` certainly matches nowhere."""
        needles, _, any_case = literals(pattern)
        haystack = self._folded if any_case else self.text
        for needle in needles:
            if needle in haystack:
                return True
        return not needles

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Find the same matches as ``pattern.finditer``, but more quickly."""
        if not self.may_match(pattern):
            return iter(())
        opening = literals(pattern).opening
        return self._matches_at(opening, pattern) if opening else pattern.finditer(self.text)

    def diagnostic(self, start: int, end: int, code: str, msg: str) -> Diagnostic:
        (line, col), (end_line, end_col) = self._position(start), self._position(end)
        return Diagnostic(msg, line, col, code, end_line=end_line, end_col=end_col)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def _matches_at(self, opening: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        offset = self.text.find(opening)
        while offset >= 0:
            if match := pattern.match(self.text, offset):
                yield match
            offset = self.text.find(opening, match.end() if match else offset + 1)

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    @cached_property
    def _folded(self) -> str:
        """The text in lower case, as ``re`` sees it: dotted I, dotless i and long s are ASCII."""
        return self.text.replace("\u0130", "i").replace("\u0131", "i").casefold()


def read_source(batch: Batch, file: str) -> Text:
    """Read a file. One that is not Unicode is read as Latin-1, which keeps all bytes distinct."""
    data = batch.read(file)
    try:
        return Text(decode(data))
    except UnicodeDecodeError:
        return Text(data.decode("latin-1"))
