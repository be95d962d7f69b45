"""Reads the format of the tool ``apply_patch``, which adds, updates, moves and deletes files.

Codex and Copilot read it alike, and differ in how they apply it. Where a hunk's lines are not in
the file exactly, Copilot adjusts the new ones by rules of its own, so that is not predicted.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pytest_defence.agents.hooks.call import as_written, existing
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError

_HEADER = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n"
_PUNCTUATION = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "'": "\u2018\u2019\u201a\u201b",
    '"': "\u201c\u201d\u201e\u201f",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
}
_PLAIN = {ord(variant): plain for plain, variants in _PUNCTUATION.items() for variant in variants}
_Normaliser = Callable[[str], str]
_NORMALISERS: Sequence[_Normaliser] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: line.strip().translate(_PLAIN),
)
"""The ways in which Codex compares lines, each tried on the whole file before the next."""


class Hunk(NamedTuple):
    anchor: str
    """A line somewhere above the hunk, or an empty string."""
    lines: list[str]
    """The hunk's lines, each of which starts with a space, a minus or a plus."""
    at_end: bool = False


def steps(patch: str, *, as_codex: bool) -> list[Step]:
    body = re.search(r"(?ms)^\s*\*\*\* Begin Patch\s*\n(.*)^\s*\*\*\* End Patch", patch)
    stray, *parts = re.split(_HEADER, body[1].replace("\r\n", "\n") if body else "")
    if stray.strip() or not parts:
        raise UsageError("the payload holds no patch that can be read")
    files = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return [
        step for action, path, text in files for step in _steps_for(action, path, text, as_codex)
    ]


def _steps_for(action: str, path: str, body: str, as_codex: bool) -> Iterator[Step]:
    path, lines = path.strip(), body.split("\n")[:-1]
    if action == "Delete":
        yield Step("delete", path)
    elif action == "Add":
        data = as_written("".join(f"{line[1:]}\n" for line in lines if line.startswith("+")))
        yield Step("paste", path, lambda name, old: data)
    else:
        move = re.fullmatch(r"\*\*\* Move to: (.+)", lines[0]) if lines else None
        yield Step("edit", path, partial(_update, lines[1:] if move else lines, as_codex))
        if move:
            yield Step("move", path, to=move[1].strip(), overwrites=True)


def _hunks(lines: Sequence[str]) -> list[Hunk]:
    hunks = [Hunk("", [])]
    for line in lines:
        if line.startswith("@@"):
            hunks.append(Hunk(line[3:], []))
        elif line.rstrip() == "*** End of File":
            hunks[-1] = hunks[-1]._replace(at_end=True)
        elif line[:1] in " -+":
            hunks[-1].lines.append(line or " ")
        else:
            raise UsageError("a line of the patch starts with none of space, minus and plus")
    return [hunk for hunk in hunks if hunk.lines or hunk.anchor]


def _update(patch: Sequence[str], as_codex: bool, name: str, data: bytes | None) -> bytes:
    source = existing(name, data)
    lines = re.findall(r"[^\n]*\n|[^\n]+", source.text)
    line_end = source.with_line_endings("\n")
    lacks_final_newline = not source.text.endswith("\n")
    if lacks_final_newline and lines:
        lines[-1] += line_end
    bare = [line.removesuffix("\n").removesuffix("\r") for line in lines]
    find = partial(_find, bare, _NORMALISERS if as_codex else _NORMALISERS[:1])
    added: dict[int, list[str]] = {}
    cursor = 0
    for anchor, changes, at_end in _hunks(patch):
        if anchor:
            cursor = find([anchor], cursor) + 1
        old = [line[1:] for line in changes if line[0] != "+"]
        if not old:
            index = cursor if anchor and not as_codex else len(lines)
        else:
            start = max(0, len(lines) - len(old)) if at_end else cursor
            try:
                index = find(old, start)
            except UsageError:
                if changes[-1] != " " or len(old) == 1:
                    raise
                changes, old = changes[:-1], old[:-1]  # It stood for the file's last line end.
                index = find(old, start + 1 if at_end else start)
            cursor = index + len(old)
        for line in changes:
            if line[0] == "+":
                added.setdefault(index, []).append(line[1:] + line_end)
            else:
                if line[0] == "-":
                    lines[index] = ""
                index += 1
    pieces = []
    for index, line in enumerate([*lines, ""]):
        pieces += [*added.get(index, ()), line]
    text = "".join(pieces)
    if lacks_final_newline and not as_codex:
        text = text.removesuffix(line_end)
    return source.encode(text)


def _find(
    lines: Sequence[str], normalisers: Sequence[_Normaliser], wanted: Sequence[str], start: int
) -> int:
    """Return the index at which the wanted lines first occur, from ``start`` on."""
    for normalise in normalisers:
        actual, expected = list(map(normalise, lines)), list(map(normalise, wanted))
        for index in range(start, len(actual)):
            if actual[index] == expected[0] and actual[index : index + len(expected)] == expected:
                return index
    raise UsageError("the old lines are not in the file as they are given")
