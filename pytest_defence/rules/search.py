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
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.model import Diagnostic
from pytest_defence.text import decode


class Text:
    """A file's text. Its lines end in LF, whatever they end in on disk."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\r\n?", "\n", text) if "\r" in text else text

    def may_match(self, pattern: re.Pattern[str]) -> bool:
        """False only if ``pattern`` certainly matches nowhere."""
        needles, _, any_case = _literals(pattern)
        haystack = self._folded if any_case else self.text
        for needle in needles:
            if needle in haystack:
                return True
        return not needles

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """As ``pattern.finditer``."""
        if not self.may_match(pattern):
            return iter(())
        opening = _literals(pattern).opening
        return self._matches_at(opening, pattern) if opening else pattern.finditer(self.text)

    def diagnostic(self, start: int, end: int, code: str, msg: str) -> Diagnostic:
        (line, col), (end_line, end_col) = self._position(start), self._position(end)
        return Diagnostic(msg, line, col, code, end_line=end_line, end_col=end_col)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer("\n", self.text))]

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
        """Lower case, with the dotted I, dotless i and long s that ``re`` takes for ASCII."""
        return self.text.replace("\u0130", "i").replace("\u0131", "i").casefold()


def read_source(batch: Batch, file: str) -> Text:
    """A file that is not Unicode is read as Latin-1, in which no two bytes look alike."""
    data = batch.read(file)
    try:
        return Text(decode(data))
    except UnicodeDecodeError:
        return Text(data.decode("latin-1"))


class _Literals(NamedTuple):
    needles: tuple[str, ...] = ()
    """Every match holds at least one of these, if any are known."""
    opening: str = ""
    """Every match starts with this."""
    any_case: bool = False


@cache
def _literals(pattern: re.Pattern[str]) -> _Literals:
    try:
        parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
        parsed = parser.parse(pattern.pattern, pattern.flags)
        needles, opening = _required(parsed), _opening(parsed)
    except (ImportError, AttributeError, TypeError, ValueError):  # The parser is not public.
        return _Literals()
    if pattern.flags & re.IGNORECASE:
        return _Literals(tuple(map(str.lower, needles)), any_case=True)
    return _Literals(needles, opening)


def _opening(sequence: Any) -> str:
    """The literal text that a parsed pattern starts with, after its anchors and lookarounds."""
    rest = dropwhile(lambda each: str(each[0]) in ("AT", "ASSERT", "ASSERT_NOT"), sequence)
    return "".join(chr(code) for _, code in takewhile(lambda each: str(each[0]) == "LITERAL", rest))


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
