"""Source context: the lines that a diagnostic is about, made safe to print."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from pytest_defence.model import Clean, Diagnostic, Finding, Result
from pytest_defence.text import flatten, redact, split_lines
from pytest_defence.tree import Tree

MAX_QUOTED = 50
_WIDTH = 120
_MARGIN = 2000  # Redacted along with what is shown, so that a cut cannot hide a credential's start.


def quote(result: Result, tree: Tree) -> Result:
    """Add source context to a result's first diagnostics, where the adapter gave none."""
    verdict = result.verdict
    if not isinstance(verdict, Clean | Finding) or not verdict.diagnostics:
        return result
    sources: dict[str, list[str]] = {}

    def quoted(said: Diagnostic) -> Diagnostic:
        if not said.line or said.source_context or said.context_unavailable:
            return said
        file = said.file or result.pair.path
        try:
            if file not in sources:
                sources[file] = split_lines(tree.text(file))
        except OSError as error:
            return replace(said, context_unavailable=error.strerror)
        return replace(said, source_context=_excerpt(sources[file], said.line, said))

    first, rest = verdict.diagnostics[:MAX_QUOTED], verdict.diagnostics[MAX_QUOTED:]
    return result._replace(verdict=replace(verdict, diagnostics=(*map(quoted, first), *rest)))


def _excerpt(lines: Sequence[str], number: int, said: Diagnostic) -> tuple[str, ...]:
    """The line and the one before it, then a caret, as a compiler shows them."""
    start = (said.col or 0) - _WIDTH // 2 if (said.col or 0) > _WIDTH else 0
    gutter = len(str(number))
    numbers = [n for n in (number - 1, number) if 1 <= n <= len(lines)]
    excerpt = [f"{n:>{gutter}} | {_window(lines[n - 1], start)}".rstrip() for n in numbers]
    if said.col and number in numbers:
        line = lines[number - 1]
        if _window(line, start) == _visible(line[start : start + _WIDTH]):
            end = said.end_col if said.end_line == number and said.end_col else said.col
            indent = _cells(line[start : said.col - 1])
            length = _cells(line[said.col - 1 : min(end - 1, start + _WIDTH)])
            excerpt.append(f"{'':>{gutter}} | {' ' * indent}{'^' * max(1, length)}")
    return tuple(excerpt)


def _window(line: str, start: int) -> str:
    around = line[max(0, start - _MARGIN) : start + _WIDTH + _MARGIN]
    hidden = redact(around)
    if hidden == around:
        return _visible(line[start : start + _WIDTH])
    return "[redacted]" if start else _visible(hidden[:_WIDTH])


def _visible(text: str) -> str:
    return flatten(text.replace("\t", "    "))


def _cells(text: str) -> int:
    """How wide a terminal draws ``text``."""
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in _visible(text)
    )
