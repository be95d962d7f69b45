"""Positions as JavaScript and Go tools count them, and the options and configs given to a tool."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.model import Edit
from pytest_defence.text import Unit, code_points, decode, position, without_json_comments

Place = tuple[int, int]


def ecmascript_place(text: str, line: int, col: int) -> Place:
    """Convert a position whose lines also end at U+2028 and U+2029, and whose column is UTF-16."""
    if text.isascii():
        return line, col
    starts = [0, *(end.end() for end in re.finditer("\r\n|[\r\n\u2028\u2029]", text))]
    start = starts[min(line, len(starts)) - 1]
    return position(text, start + code_points(text[start : start + col], col - 1, "utf-16"))


def edit_at(text: str, start: int, end: int, new: str, unit: Unit) -> Edit:
    """The edit that replaces what lies between two offsets into ``text``."""
    begin, finish = (position(text, code_points(text, each, unit)) for each in (start, end))
    return Edit(*begin, *finish, new)


def option(args: Sequence[str], *names: str) -> str | None:
    """The last value that ``args`` give an option, as ``NAME VALUE`` or ``NAME=VALUE``."""
    value = None
    for word, following in zip(args, [*args[1:], None], strict=False):
        name, equals, attached = word.partition("=")
        if name in names:
            value = attached if equals else following
    return value


def without_options(batch: Batch, *names: str) -> Batch:
    """The batch without these of its ``args``, as ``NAME`` or ``NAME=VALUE``."""
    args = tuple(word for word in batch.settings.args if word.partition("=")[0] not in names)
    return replace(batch, settings=replace(batch.settings, args=args))


def read_data(path: Path) -> Any:
    """A file of JSON, which may have comments, or of TOML or YAML. ``None`` if it is not that."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        text = decode(path.read_bytes(), "replace")
        if (plain := without_json_comments(text).lstrip()).startswith("{"):
            return json.loads(plain)
        import tomli
        import yaml

        with contextlib.suppress(yaml.YAMLError):
            return tomli.loads(text) if path.suffix == ".toml" else yaml.safe_load(text) or {}
    return None
