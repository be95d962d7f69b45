"""Converts positions from the way that JavaScript and Go tools count them."""

from __future__ import annotations

import re

from pytest_defence.model import Edit
from pytest_defence.text import Unit, code_points, position

Place = tuple[int, int]


def ecmascript_place(text: str, line: int, col: int) -> Place:
    """Convert a position whose lines also end at U+2028 and U+2029, and whose column is UTF-16."""
    if text.isascii():
        return line, col
    starts = [0, *(end.end() for end in re.finditer("\r\n|[\r\n\u2028\u2029]", text))]
    start = starts[min(line, len(starts)) - 1]
    return position(text, start + code_points(text[start : start + col], col - 1, "utf-16"))


def edit_at(text: str, start: int, end: int, new: str, unit: Unit) -> Edit:
    """Return the edit that replaces the text between two offsets."""
    begin, finish = (position(text, code_points(text, offset, unit)) for offset in (start, end))
    return Edit(*begin, *finish, new)
