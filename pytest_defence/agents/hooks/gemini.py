"""Reads Gemini CLI's write_file and replace. Before a write, only a refusal reaches its model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

from pytest_defence.agents.hooks.call import (
    Agent,
    Call,
    Event,
    Payload,
    as_written,
    call_of,
    event_of,
    existing,
    field,
    replaced,
    section,
)
from pytest_defence.edits.steps import Step
from pytest_defence.system.files import ABSENT, Version

_TOOLS = ("write_file", "replace")
_EVENTS: Mapping[Event, str] = {
    "prompt": "BeforeAgent",
    "before": "BeforeTool",
    "after": "AfterTool",
    "stop": "AfterAgent",
}


def sent(payload: Payload) -> bool:
    return str(payload.get("hook_event_name")).startswith(("Before", "After"))


def read(payload: Payload) -> Call | None:
    event = event_of(payload, _EVENTS)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    response = section(payload, "tool_response")
    if event is None or field(payload, "tool_name") not in _TOOLS or response.get("error"):
        return None
    tool_input = section(payload, "tool_input")
    path = field(tool_input, "file_path")
    if payload["tool_name"] == "write_file":
        step = Step("paste", path, partial(_write, field(tool_input, "content")))
    elif not (old := field(tool_input, "old_string")):
        step = Step("paste", path, partial(_write, field(tool_input, "new_string")))
    else:
        every = tool_input.get("allow_multiple") is True
        rewrite = partial(_replace, old, field(tool_input, "new_string"), every)
        step = Step("replace" if every else "edit", path, rewrite)
    original = partial(_original, section(response, "returnDisplay"))
    return call_of(event, payload, [step])._replace(original=original)


def _write(content: str, name: str, data: bytes | None) -> bytes:
    """Encode a file's new content. One CRLF in the old file makes every line ending a CRLF."""
    if data and b"\r\n" in data:
        content = re.sub(r"\r?\n", "\r\n", content)
    return as_written(content)


def _replace(old: str, new: str, every: bool, name: str, data: bytes | None) -> bytes:
    """Replace text. The file ends with a line ending afterwards only if it did before."""
    source = existing(name, data)
    text = replaced(source, old.replace("\r\n", "\n"), new, every=every)
    ending = "\n" if source.text.endswith("\n") else ""
    return source.bom + _write(re.sub(r"\r?\n\Z", "", text) + ending, name, data)


def _original(display: Payload, written: bytes) -> Version | None:
    if display.get("isNewFile"):
        return ABSENT
    text = display.get("originalContent")
    return Version("file", _write(text, "", written)) if isinstance(text, str) else None


AGENT = Agent(
    "Gemini CLI", ".gemini/settings.json", "|".join(_TOOLS), sent, read, _EVENTS, timeout_unit=0.001
)
