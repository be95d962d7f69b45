"""Defines the edits that ``defence apply`` makes, as functions from bytes to bytes."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Literal, final

from pytest_defence.edits.document import Document, pattern_for
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError, suggest
from pytest_defence.text import plural, position

FIELDS = {
    "edit": ("old", "new"),
    "replace": ("old", "new"),
    "replace_lines": ("start", "end", "text"),
    "paste": ("text",),
    "append": ("text",),
    "delete": (),
    "move": ("to",),
}
"""The fields that each operation takes besides its path."""
_TYPES = {"path": str, "old": str, "new": str, "start": int, "end": int, "text": str, "to": str}
_LINE = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"


@final
@dataclass(frozen=True, slots=True)
class Operation:
    """One edit. A field that is missing, wrong or not for this ``op`` raises ``UsageError``."""

    op: Literal["edit", "replace", "replace_lines", "paste", "append", "delete", "move"]
    """The kind of edit, which decides the other fields that it takes."""
    path: str
    """The file to edit."""
    old: str | None = None
    """For ``edit`` and ``replace``: the text to look for."""
    new: str | None = None
    """The text to put in its place."""
    start: int | None = None
    """The first line to replace, counted from 1."""
    end: int | None = None
    """The last line to replace."""
    text: str | None = None
    """For ``replace_lines``, ``paste`` and ``append``: the text to write."""
    to: str | None = None
    """The file's new path."""

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) or self.op not in FIELDS:
            raise UsageError(f"unknown op {self.op!r}. {suggest(str(self.op), FIELDS)}")
        for name, kind in _TYPES.items():
            value = getattr(self, name)
            if name not in ("path", *FIELDS[self.op]):
                if value is not None:
                    raise UsageError(f"{self.op} takes no {name!r}")
            elif not isinstance(value, kind) or isinstance(value, bool):
                wanted = "a string" if kind is str else "a whole number"
                raise UsageError(f"{self.op} needs {name!r}, as {wanted}")
        if self.old == "":
            raise UsageError(f"{self.op} needs text to look for, and 'old' is empty")


def read_batch(document: bytes) -> list[Operation]:
    """Parse a JSON list of operations."""
    try:
        entries = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the batch is not JSON: {error}") from None
    if not isinstance(entries, list):
        raise UsageError('a batch is a JSON list, such as [{"op": "paste", "path": ...}]')
    operations = []
    for number, entry in enumerate(entries, 1):
        try:
            operations.append(_read_entry(entry))
        except UsageError as error:
            raise UsageError(f"operation {number}: {error}") from None
    return operations


def _read_entry(entry: object) -> Operation:
    if not isinstance(entry, dict) or "op" not in entry or "path" not in entry:
        raise UsageError("it must be an object with 'op' and 'path'")
    keys = ("op", *_TYPES)
    for key in entry:
        if key not in keys:
            raise UsageError(f"unknown key {key!r}. {suggest(key, keys)}")
    return Operation(**entry)


def as_step(operation: Operation) -> Step:
    if operation.op in ("delete", "move"):
        return Step(operation.op, operation.path, to=operation.to)
    return Step(operation.op, operation.path, partial(perform, operation))


def perform(operation: Operation, name: str, data: bytes | None) -> bytes:
    """Return a file's content after an operation. ``data`` is ``None`` if there is no file."""
    if data is None and operation.op not in ("paste", "append"):
        raise UsageError("no such file")
    source = Document.read(name, data or b"")
    text = source.with_line_endings(operation.text or "")
    if operation.op == "append":
        if text and source.text and not source.text.endswith(("\r", "\n")):
            text = source.with_line_endings("\n") + text
        text = source.text + text
    elif operation.op == "replace_lines":
        text = _replace_lines(source, operation.start or 0, operation.end or 0, text)
    elif operation.op != "paste":
        text = _replace(source, operation.old or "", operation.new or "", operation.op == "edit")
    return source.encode(text)


def _replace(source: Document, old: str, new: str, once: bool) -> str:
    """Replace ``old`` in a document. If it holds a CR, no line ending of either text is adapted."""
    pattern = pattern_for(old)
    first = pattern.search(source.text)
    if first is None:
        raise UsageError("the old text is not in the file")
    if once and (second := pattern.search(source.text, first.start() + 1)):
        one, two = (position(source.text, match.start())[0] for match in (first, second))
        raise UsageError(
            f"the old text occurs more than once, on lines {one} and {two}. "
            "Quote more of it, or use replace to change every occurrence"
        )
    if "\r" not in old:
        new = source.with_line_endings(new)
    return pattern.sub(lambda _: new, source.text)


def _replace_lines(source: Document, start: int, end: int, text: str) -> str:
    lines: list[str] = re.findall(_LINE, source.text)
    if not 1 <= start <= end:
        raise UsageError(f"lines {start} to {end} are no range: it starts at 1 and runs forwards")
    if end > len(lines):
        raise UsageError(f"line {end} is past the end: the file has {plural(len(lines), 'line')}")
    if text and not text.endswith(("\r", "\n")):
        last = lines[end - 1]
        text += last[len(last.rstrip("\r\n")) :]  # The line ending of the last replaced line.
    return "".join([*lines[: start - 1], text, *lines[end:]])
