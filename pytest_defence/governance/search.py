"""Many regular expressions over one text, each ruled out by a plain substring where it can be.

``re`` walks a pattern such as ``\\bprint\\(`` through every character. Looking for ``print(``
first is many times quicker, and settles nearly every file.
"""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from pytest_defence.adapters.batch import Batch
from pytest_defence.model import Diagnostic
from pytest_defence.text import decode


class Text:
    """A file's text. Its lines end in LF, whatever they end in on disk."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\r\n?", "\n", text) if "\r" in text else text

    def may_match(self, pattern: re.Pattern[str]) -> bool:
        """False only if ``pattern`` certainly matches nowhere."""
        needles = _needles(pattern)
        haystack = self._folded if pattern.flags & re.IGNORECASE else self.text
        for needle in needles:
            if needle in haystack:
                return True
        return not needles

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return pattern.finditer(self.text) if self.may_match(pattern) else iter(())

    def diagnostic(self, start: int, end: int, code: str, msg: str) -> Diagnostic:
        (line, col), (end_line, end_col) = self._position(start), self._position(end)
        return Diagnostic(msg, line, col, code, end_line=end_line, end_col=end_col)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer("\n", self.text))]

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    @cached_property
    def _folded(self) -> str:
        """Lower case, with the dotted I, dotless i and long s that ``re`` takes for ASCII."""
        return self.text.replace("\u0130", "i").replace("\u0131", "i").casefold()


def read_source(batch: Batch, file: str) -> Text:
    """A file that is not Unicode is read as Latin-1, in which no two bytes look alike."""
    data = batch.read(file)
    try:
        return Text(decode(data))
    except UnicodeDecodeError:
        return Text(data.decode("latin-1"))


@cache
def _needles(pattern: re.Pattern[str]) -> tuple[str, ...]:
    """Substrings of which every match holds at least one. Empty if none are known."""
    try:
        parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
        found = _required(parser.parse(pattern.pattern, pattern.flags))
    except (ImportError, AttributeError, TypeError, ValueError):  # The parser is not public.
        return ()
    return tuple(map(str.lower, found)) if pattern.flags & re.IGNORECASE else found


def _required(sequence: Any) -> tuple[str, ...]:
    """The most selective set of alternatives that a parsed pattern cannot match without."""
    choices: list[tuple[str, ...]] = [()]
    run = ""
    for operator, argument in sequence:
        name = str(operator)
        if name == "LITERAL" and argument < 128:
            run += chr(argument)
            choices.append((run,))
            continue
        run = ""
        if name == "SUBPATTERN" and not argument[1] and not argument[2]:  # No flags of its own.
            choices.append(_required(argument[3]))
        elif name in ("MAX_REPEAT", "MIN_REPEAT") and argument[0]:
            choices.append(_required(argument[2]))
        elif name == "BRANCH" and all(branches := [_required(each) for each in argument[1]]):
            choices.append(tuple(each for branch in branches for each in branch))
    return max(choices, key=lambda choice: min(map(len, choice), default=0))
