"""Copilot CLI: create, edit and apply_patch.

It refuses an edit when a hook exits with any status but 0, and shows the model no standard error.
"""

from __future__ import annotations

import json
from functools import partial

from pytest_defence.agents.hooks import patch
from pytest_defence.agents.hooks.call import (
    Agent,
    Answer,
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
from pytest_defence.edits.document import pattern_for
from pytest_defence.edits.steps import Step

_OWN_NAMES = {"create": "Write", "edit": "Edit", "apply_patch": "Edit"}
_OWN_EVENTS = {"toolResult": "PostToolUse", "toolName": "PreToolUse", "stopReason": "Stop"}


def sent(payload: Payload) -> bool:
    is_marked = "timestamp" in payload or "sessionId" in payload
    return is_marked or "path" in section(payload, "tool_input")


def read(payload: Payload) -> Call | None:
    if "hook_event_name" not in payload:
        payload = _in_snake_case(payload)
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    tool = event and field(payload, "tool_name")
    if event is None or (tool := _OWN_NAMES.get(str(tool), tool)) not in ("Write", "Edit"):
        return None
    if isinstance(given := payload.get("tool_input"), str):
        return call_of(event, payload, patch.steps(given, as_codex=False))
    path = field(given, "path")
    if tool == "Write":
        data = as_written(field(given, "file_text"))
        return call_of(event, payload, [Step("paste", path, lambda name, old: data)])
    old, new = (field({key: ""} | dict(given or {}), key) for key in ("old_str", "new_str"))
    return call_of(event, payload, [Step("edit", path, partial(_edit, old, new))])


def _in_snake_case(payload: Payload) -> Payload:
    """A hook under an event's name in camel case gets its fields so, and is not told the event."""
    given = payload.get("toolArgs")
    otherwise = "UserPromptSubmit" if "prompt" in payload else "another"
    return {
        "hook_event_name": next((v for k, v in _OWN_EVENTS.items() if k in payload), otherwise),
        "session_id": payload.get("sessionId"),
        "cwd": payload.get("cwd", "."),
        "tool_name": payload.get("toolName"),
        "tool_input": json.loads(given) if isinstance(given, str) and given[:1] == "{" else given,
    }


def _edit(old: str, new: str, name: str, data: bytes | None) -> bytes:
    if data == b"" and not old:
        return as_written(new)
    source = existing(name, data)
    start = only_match(source, old := old.replace("\r\n", "\n")).start()
    starts_a_line = source.text[start - 1 : start] in ("", "\n")
    if not new and starts_a_line and not old.endswith("\n"):
        old += "\n" if pattern_for(f"{old}\n").match(source.text, start) else ""
    return source.encode(replaced(source, old, new))


def _deny(reason: str) -> Answer:
    return Answer(document={"permissionDecision": "deny", "permissionDecisionReason": reason})


AGENT = Agent(
    "Copilot CLI",
    ".github/hooks/defence.json",
    "Write|Edit",
    sent,
    read,
    tell=lambda event, text: {"additionalContext": text},
    deny=_deny,
)
