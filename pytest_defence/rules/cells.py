"""The code in a notebook, and where each of its characters is in the file."""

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
    """One for each character of ``source``, and one for its end."""


def code_cells(text: str) -> list[Cell]:
    """There are none in a file that is no notebook, since no tool can read one there."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [each for each in _cells(text) if not _NOT_CODE.match(each.source)]
    return []


def _cells(text: str) -> Iterator[Cell]:
    def placed(string: re.Match[str]) -> str:
        return string[0] if string[2] else f'{{"span":{[*string.span()]},"text":{string[1]}}}'

    kernel = language(text).lower()
    for cell in json.loads(_STRING.sub(placed, text))["cells"]:
        pieces: Any = cell["source"] if isinstance(cell["source"], list) else [cell["source"]]
        if pieces and cell["cell_type"]["text"] == "code":
            spans = [(start + 1, end - 1) for start, end in (each["span"] for each in pieces)]
            offsets = [each.start() for span in spans for each in _CHARACTER.finditer(text, *span)]
            source = "".join(each["text"] for each in pieces).replace("\r", " ")
            yield Cell(source, kernel, [*offsets, spans[-1][1]])
