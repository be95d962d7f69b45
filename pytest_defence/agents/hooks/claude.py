"""Reads Claude Code's Write, Edit, MultiEdit and NotebookEdit."""

from __future__ import annotations

import json
import re
from functools import partial
from typing import Any

from pytest_defence.agents.hooks.call import (
    Agent,
    Call,
    Payload,
    as_written,
    call_of,
    event_of,
    existing,
    field,
    only_match,
    replaced,
    section,
)
from pytest_defence.edits.document import Document, pattern_for
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.text import byte_order_mark, decode

_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_CURLY = {'"': ("\u201c", "\u201d"), "'": ("\u2018", "\u2019")}
_STRAIGHTEN = {ord(curly): plain for plain, pair in _CURLY.items() for curly in pair}
_CLEARED_OUTPUT: Payload = {"outputs": [], "execution_count": None}
_OPENING_POSITION = r"(?<![^\s(\[{\u2013\u2014])"


def read(payload: Payload) -> Call | None:
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    if event is None:
        return None
    tool = field(payload, "tool_name")
    if tool not in _TOOLS:
        return None
    tool_input = section(payload, "tool_input")
    path = field(tool_input, "notebook_path" if tool == "NotebookEdit" else "file_path")
    edits: Any = {"Edit": [tool_input], "MultiEdit": tool_input.get("edits")}.get(tool, [])
    if tool == "Write":
        steps = [Step("paste", path, partial(_write, field(tool_input, "content")))]
    elif tool == "NotebookEdit":
        steps = [Step("edit", path, partial(_edit_notebook, tool_input))]
    elif isinstance(edits, list) and edits:
        steps = [_edit_step(path, edit) for edit in edits]
    else:
        raise UsageError("the payload needs 'edits', as a list")
    original = partial(_original, section(payload, "tool_response"), path, edits)
    return call_of(event, payload, steps)._replace(original=original)


def _write(content: str, name: str, data: bytes | None) -> bytes:
    """Encode a file's new content. It keeps its byte order mark, but not its line endings."""
    mark, codec = byte_order_mark(data or b"")
    return mark + as_written(content.removeprefix("\ufeff") if mark else content, codec)


def _edit_step(path: str, tool_input: Any) -> Step:
    old, new = field(tool_input, "old_string"), field(tool_input, "new_string")
    if not old:  # This is how Edit creates a file.
        return Step("paste", path, partial(_write, new))
    every = tool_input.get("replace_all") is True
    return Step("replace" if every else "edit", path, partial(_edit, old, new, every))


def _edit(old: str, new: str, every: bool, name: str, data: bytes | None) -> bytes:
    source = existing(name, data)
    if not pattern_for(old).search(source.text):
        old, new = _match_curly_quotes(source, old, new)
    if not every:
        only_match(source, old)
    if not (new or old.endswith("\n")) and pattern_for(f"{old}\n").search(source.text):
        old += "\n"  # A deletion takes the line end with it.
    return source.encode(replaced(source, old, new, every=every))


def _match_curly_quotes(source: Document, old: str, new: str) -> tuple[str, str]:
    """Match straight quotes to the file's curly ones, and curl the new text's likewise."""
    if match := pattern_for(old.translate(_STRAIGHTEN)).search(source.text.translate(_STRAIGHTEN)):
        old = source.text[match.start() : match.end()]
        for plain, (opening, closing) in _CURLY.items():
            if opening in old or closing in old:
                new = re.sub(_OPENING_POSITION + plain, opening, new).replace(plain, closing)
    return old, new


def _edit_notebook(tool_input: Payload, name: str, data: bytes | None) -> bytes:
    mode, cell_id = tool_input.get("edit_mode") or "replace", tool_input.get("cell_id")
    try:
        notebook = json.loads(decode(data or b""))
        cells = notebook["cells"]
        indexes = {f"cell-{index}": index for index in range(len(cells))}
        indexes |= {cell["id"]: index for index, cell in enumerate(cells) if "id" in cell}
        if mode == "insert":
            index = indexes[cell_id] + 1 if cell_id else 0
            has_ids = (notebook["nbformat"], notebook["nbformat_minor"]) >= (4, 5)
            cells.insert(index, {"id": f"new-{len(cells)}"} if has_ids else {})
        else:
            index = indexes[cell_id or ""]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError("it is not a notebook that has this cell") from None
    cell = cells.pop(index)
    if mode != "delete":
        kind = tool_input.get("cell_type") or cell.get("cell_type", "code")
        cell |= {"cell_type": kind, "source": field(tool_input, "new_source")}
        cell.setdefault("metadata", {})
        cell |= _CLEARED_OUTPUT
        if kind != "code":
            cell = {key: value for key, value in cell.items() if key not in _CLEARED_OUTPUT}
        cells.insert(index, cell)
    ending = "\n" if data and data.endswith(b"\n") else ""
    return _write(json.dumps(notebook, indent=1, ensure_ascii=False) + ending, name, data)


def _original(response: Payload, path: str, edits: list[Any], written: bytes) -> Version | None:
    """Return the file's old version, from the tool's response or by reversing the edits."""
    if response.get("type") == "create":
        return ABSENT
    text = response.get("originalFile", response.get("original_file"))
    if isinstance(text, str):
        return Version("file", _write(text, path, written))
    if not (edits and all(edit["old_string"] and edit["new_string"] for edit in edits)):
        return None
    try:
        for edit in reversed(edits):
            source = Document.read(path, written)
            written = source.encode(replaced(source, edit["new_string"], edit["old_string"]))
    except UsageError:
        return None
    return Version("file", written)


AGENT = Agent(
    "Claude Code",
    ".claude/settings.json",
    "|".join(_TOOLS),
    sent=lambda payload: True,
    read=read,
    error_status=1,
)
