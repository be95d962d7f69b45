"""Jupyter notebooks: tools count lines within a cell, and reports count them in the file."""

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
    """What its kernel runs. One that does not say is taken for Python."""
    metadata = json.loads(text).get("metadata", {})
    named = (metadata.get("language_info") or {}).get("name")
    return str(named or (metadata.get("kernelspec") or {}).get("language") or "python")


class Notebook:
    def __init__(self, text: str) -> None:
        self._cells = [_source(cell) for cell in _with_lines(text)["cells"]]

    @property
    def sources(self) -> list[str]:
        return ["".join(text for _, text in pieces) for pieces in self._cells]

    def placed(self, said: Diagnostic, cell: int) -> Diagnostic:
        """Move a diagnostic from its cell to the file. A fix's edits would not apply there."""
        pieces, row = self._cells[cell - 1], said.line or 1
        lines = split_lines("".join(text for _, text in pieces))
        line, breaks = None, 0
        for number, text in pieces:
            line = number if breaks < row else line
            breaks += text.count("\n")
        return replace(
            said,
            msg=f"cell {cell}, line {row}: {said.msg}",
            line=line,
            col=None,
            end_line=None,
            end_col=None,
            fix=said.fix and Fix(said.fix.description),
            suggestions=tuple(Fix(each.description) for each in said.suggestions),
            source_context=tuple(f"{row} | {each}" for each in lines[row - 1 : row]),
        )


def _with_lines(text: str) -> Any:
    """The JSON, with each string that is no key turned into its line in the file and its text."""

    def numbered(number: int, line: str) -> str:
        return re.sub(_STRING, lambda s: s[0] if s[2] else f'{{"at":{number},"text":{s[1]}}}', line)

    return json.loads("\n".join(numbered(*each) for each in enumerate(split_lines(text), 1)))


def _source(cell: Any) -> list[tuple[int, str]]:
    source = cell["source"]
    pieces = source if isinstance(source, list) else [source]
    return [(each["at"], each["text"]) for each in pieces]
