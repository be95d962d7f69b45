"""Reads and writes baselines: a version line, then a sorted line of JSON for each finding.

It holds neither source nor messages, only a digest of them, from which no secret can be guessed.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.table import read_text
from pytest_defence.errors import UsageError
from pytest_defence.text import split_lines
from pytest_defence.tree import Tree

_HEADER = {"version": 1}


class Entry(NamedTuple):
    path: str
    validator: str
    id: str
    identity: str


def read_entries(path: Path, tree: Tree) -> frozenset[Entry]:
    lines = split_lines(read_text(path, tree))
    if not lines or _parse_object(lines[0]) != _HEADER:
        raise UsageError(
            f"{path}: line 1 is not {json.dumps(_HEADER)}. "
            "If a newer pytest-defence wrote this baseline, upgrade."
        )
    entries = set()
    for number, line in enumerate(lines[1:], 2):
        fields = list(map(_parse_object(line).get, Entry._fields))
        if all(isinstance(field, str) for field in fields):
            entries.add(Entry._make(fields))
        elif line.strip():
            raise UsageError(
                f"{path}: line {number} is not a baseline entry. Is a merge unfinished?"
            )
    return frozenset(entries)


def render(entries: Iterable[Entry]) -> bytes:
    rows = [_HEADER, *(entry._asdict() for entry in sorted(entries))]
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _parse_object(line: str) -> dict[str, object]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
