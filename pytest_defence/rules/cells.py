"""Finds the code in a notebook, and where each of its characters is in the file."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_defence.catalogue.python._notebook import language

_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')
_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_NOT_CODE = re.compile(r"\s*%%(?!(?:capture|debug|ipytest|prun|pypy|python3?|time|timeit)\b)")


class Cell(NamedTuple):
    source: str
    language: str
    offsets: list[int]
    """The offset in the file of each character of ``source``, and then of its end."""


def code_cells(text: str) -> list[Cell]:
    """Return a notebook's code cells. An invalid notebook has none, as no tool can read it."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [cell for cell in _cells(text) if not _NOT_CODE.match(cell.source)]
    return []


def _cells(text: str) -> Iterator[Cell]:
    def with_span(string: re.Match[str]) -> str:
        """Wrap a JSON string in an object that also gives its position, unless it is a key."""
        if string[2]:
            return string[0]
        return f'{{"span":{[*string.span()]},"text":{string[1]}}}'

    kernel = language(text).lower()
    for cell in json.loads(_STRING.sub(with_span, text))["cells"]:
        pieces: Any = cell["source"] if isinstance(cell["source"], list) else [cell["source"]]
        if pieces and cell["cell_type"]["text"] == "code":
            spans = [(start + 1, end - 1) for start, end in (piece["span"] for piece in pieces)]
            offsets = [char.start() for span in spans for char in _CHARACTER.finditer(text, *span)]
            source = "".join(piece["text"] for piece in pieces).replace("\r", " ")
            yield Cell(source, kernel, [*offsets, spans[-1][1]])
