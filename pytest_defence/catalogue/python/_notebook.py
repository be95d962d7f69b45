"""Moves diagnostics from a notebook's cells, where tools count lines, to the lines of its file."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from pytest_defence.model import Diagnostic, Fix
from pytest_defence.text import split_lines

_STRING = r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?'


def is_notebook(file: str) -> bool:
    return file.endswith(".ipynb")


def language(text: str) -> str:
    """Return the language of a notebook's kernel, which is Python unless it names another."""
    metadata = json.loads(text).get("metadata", {})
    named = (metadata.get("language_info") or {}).get("name")
    return str(named or (metadata.get("kernelspec") or {}).get("language") or "python")


class Notebook:
    def __init__(self, text: str) -> None:
        self._cells = [_source(cell) for cell in _with_lines(text)["cells"]]

    @property
    def sources(self) -> list[str]:
        return ["".join(text for _, text in pieces) for pieces in self._cells]

    def placed(self, diagnostic: Diagnostic, cell: int) -> Diagnostic:
        """Move a diagnostic from its cell to the file. A fix's edits would not apply there."""
        pieces, row = self._cells[cell - 1], diagnostic.line or 1
        lines = split_lines("".join(text for _, text in pieces))
        line, breaks = None, 0
        for number, text in pieces:
            if breaks < row:
                line = number
            breaks += text.count("\n")
        return replace(
            diagnostic,
            msg=f"cell {cell}, line {row}: {diagnostic.msg}",
            line=line,
            col=None,
            end_line=None,
            end_col=None,
            fix=diagnostic.fix and Fix(diagnostic.fix.description),
            suggestions=tuple(Fix(fix.description) for fix in diagnostic.suggestions),
            source_context=tuple(f"{row} | {text}" for text in lines[row - 1 : row]),
        )


def _with_lines(text: str) -> Any:
    """Parse JSON, turning each string that is not a key into its line number and its text."""

    def numbered(number: int, line: str) -> str:
        return re.sub(
            _STRING,
            lambda found: found[0] if found[2] else f'{{"at":{number},"text":{found[1]}}}',
            line,
        )

    return json.loads("\n".join(numbered(*pair) for pair in enumerate(split_lines(text), 1)))


def _source(cell: Any) -> list[tuple[int, str]]:
    source = cell["source"]
    pieces = source if isinstance(source, list) else [source]
    return [(piece["at"], piece["text"]) for piece in pieces]
