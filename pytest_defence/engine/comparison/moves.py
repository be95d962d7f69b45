"""Which of the files that came are files that went, told from their content as git does."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from pytest_defence.tree import Tree

Moves: TypeAlias = Mapping[str, str]
"""Each moved file's old name, by its new one."""

_LEAST_SHARED = 0.5
"""The share of its lines that a file keeps, if it was moved and edited."""
_COMMONPLACE = 100
"""A line that is in more files than this says nothing of where one came from."""


def find_moves(before: Tree, after: Tree, changed: Iterable[str]) -> dict[str, str]:
    """Find the moves among the ``changed`` names. A file moves once, so a copy of it is new."""
    names = sorted(set(changed))
    gone = [name for name in names if before.kind(name) == "file" and not after.exists(name)]
    come = [name for name in names if after.kind(name) == "file" and not before.exists(name)]
    if not (gone and come):
        return {}
    moves: dict[str, str] = {}
    taken: set[str] = set()
    for *_, new, old in sorted(_candidates(_contents(before, gone), _contents(after, come))):
        if new not in moves and old not in taken:
            moves[new] = old
            taken.add(old)
    return moves


def reworded(message: str, old: str, new: str) -> Iterator[str]:
    """Yield what a message that names a file, or its module, may say once the file has moved."""
    for spell in (str, posixpath.basename):
        yield message.replace(spell(old), spell(new))
    then, now = (posixpath.splitext(name)[0].split("/") for name in (old, new))
    for start in range(len(then)):
        for separator in "./":
            module = re.compile(rf"(?<!\w){re.escape(separator.join(then[start:]))}(?!\w)")
            parts = module.split(message)
            if len(parts) > 1:
                yield from (separator.join(now[index:]).join(parts) for index in range(len(now)))


def _contents(tree: Tree, names: Iterable[str]) -> dict[str, bytes]:
    found = {}
    for name in names:
        with contextlib.suppress(OSError):
            found[name] = tree.read(name)
    return found


def _candidates(
    gone: Mapping[str, bytes], come: Mapping[str, bytes]
) -> Iterator[tuple[float, int, str, str]]:
    """Yield possible moves as a rank, a new name and an old name. The likeliest sort first."""
    lines = {name: _lines(data) for name, data in gone.items()}
    by_content: dict[bytes, list[str]] = defaultdict(list)
    by_line: dict[bytes, list[str]] = defaultdict(list)
    for name, data in gone.items():
        by_content[data].append(name)
        for line in lines[name]:
            by_line[line].append(name)
    for new, data in come.items():
        new_lines = _lines(data)
        telling = (by_line[line] for line in new_lines if len(by_line[line]) <= _COMMONPLACE)
        shared = Counter(old for holders in telling for old in holders)
        likeness = {
            old: count / max(len(new_lines), len(lines[old])) for old, count in shared.items()
        }
        for old, share in (likeness | dict.fromkeys(by_content[data], 2.0)).items():
            ending = posixpath.commonprefix([old.split("/")[::-1], new.split("/")[::-1]])
            if share >= _LEAST_SHARED and (new_lines or ending):  # All empty files are alike.
                yield -share, -len(ending), new, old


def _lines(data: bytes) -> set[bytes]:
    return {line.strip() for line in data.split(b"\n")} - {b""}
