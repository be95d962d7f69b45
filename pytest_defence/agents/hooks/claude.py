"""Claude Code: Write, Edit, MultiEdit and NotebookEdit."""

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
_STRAIGHTEN = {ord(each): plain for plain, pair in _CURLY.items() for each in pair}
_UNRUN: Payload = {"outputs": [], "execution_count": None}
_BEFORE_OPENING = r"(?<![^\s(\[{\u2013\u2014])"


def read(payload: Payload) -> Call | None:
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    if event is None or (tool := field(payload, "tool_name")) not in _TOOLS:
        return None
    given = section(payload, "tool_input")
    path = field(given, "notebook_path" if tool == "NotebookEdit" else "file_path")
    edits: Any = {"Edit": [given], "MultiEdit": given.get("edits")}.get(tool, [])
    if tool == "Write":
        steps = [Step("paste", path, partial(_write, field(given, "content")))]
    elif tool == "NotebookEdit":
        steps = [Step("edit", path, partial(_edit_notebook, given))]
    elif isinstance(edits, list) and edits:
        steps = [_edit_step(path, each) for each in edits]
    else:
        raise UsageError("the payload needs 'edits', as a list")
    original = partial(_original, section(payload, "tool_response"), path, edits)
    return call_of(event, payload, steps)._replace(original=original)


def _write(content: str, name: str, data: bytes | None) -> bytes:
    """The file keeps its byte order mark, but not its line ends."""
    mark, codec = byte_order_mark(data or b"")
    return mark + as_written(content.removeprefix("\ufeff") if mark else content, codec)


def _edit_step(path: str, given: Any) -> Step:
    old, new = field(given, "old_string"), field(given, "new_string")
    if not old:  # How it creates a file.
        return Step("paste", path, partial(_write, new))
    every = given.get("replace_all") is True
    return Step("replace" if every else "edit", path, partial(_edit, old, new, every))


def _edit(old: str, new: str, every: bool, name: str, data: bytes | None) -> bytes:
    source = existing(name, data)
    if not pattern_for(old).search(source.text):
        old, new = _in_its_quotes(source, old, new)
    if not every:
        only_match(source, old)
    if not (new or old.endswith("\n")) and pattern_for(f"{old}\n").search(source.text):
        old += "\n"  # A deletion takes the line end with it.
    return source.encode(replaced(source, old, new, every=every))


def _in_its_quotes(source: Document, old: str, new: str) -> tuple[str, str]:
    """Straight quotes match curly ones, and the new text then gets the kinds that matched."""
    if found := pattern_for(old.translate(_STRAIGHTEN)).search(source.text.translate(_STRAIGHTEN)):
        old = source.text[found.start() : found.end()]
        for plain, (opening, closing) in _CURLY.items():
            if opening in old or closing in old:
                new = re.sub(_BEFORE_OPENING + plain, opening, new).replace(plain, closing)
    return old, new


def _edit_notebook(given: Payload, name: str, data: bytes | None) -> bytes:
    mode, wanted = given.get("edit_mode") or "replace", given.get("cell_id")
    try:
        notebook = json.loads(decode(data or b""))
        cells = notebook["cells"]
        places = {f"cell-{at}": at for at in range(len(cells))}
        places |= {cell["id"]: at for at, cell in enumerate(cells) if "id" in cell}
        at = -1 if mode == "insert" and not wanted else places[wanted or ""]
        if mode == "insert":
            has_ids = (notebook["nbformat"], notebook["nbformat_minor"]) >= (4, 5)
            cells.insert(at := at + 1, {"id": f"new-{len(cells)}"} if has_ids else {})
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError("it is not a notebook that has this cell") from None
    cell = cells.pop(at)
    if mode != "delete":
        kind = given.get("cell_type") or cell.get("cell_type", "code")
        cell |= {"cell_type": kind, "source": field(given, "new_source")}
        cell.setdefault("metadata", {})
        cell |= _UNRUN
        cells.insert(at, {k: v for k, v in cell.items() if kind == "code" or k not in _UNRUN})
    ending = "\n" if data and data.endswith(b"\n") else ""
    return _write(json.dumps(notebook, indent=1, ensure_ascii=False) + ending, name, data)


def _original(response: Payload, path: str, edits: list[Any], written: bytes) -> Version | None:
    """From the tool's response, or else by making the edits backwards."""
    if response.get("type") == "create":
        return ABSENT
    if isinstance(text := response.get("originalFile", response.get("original_file")), str):
        return Version("file", _write(text, path, written))
    if not (edits and all(each["old_string"] and each["new_string"] for each in edits)):
        return None
    try:
        for each in reversed(edits):
            source = Document.read(path, written)
            written = source.encode(replaced(source, each["new_string"], each["old_string"]))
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
