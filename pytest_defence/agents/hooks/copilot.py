"""Reads Copilot CLI's create, edit and apply_patch.

Copilot refuses an edit if a hook exits with any status but 0, and hides stderr from the model.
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

_TOOL_ALIASES = {"create": "Write", "edit": "Edit", "apply_patch": "Edit"}
_EVENTS_BY_KEY = {"toolResult": "PostToolUse", "toolName": "PreToolUse", "stopReason": "Stop"}


def sent(payload: Payload) -> bool:
    is_marked = "timestamp" in payload or "sessionId" in payload
    return is_marked or "path" in section(payload, "tool_input")


def read(payload: Payload) -> Call | None:
    if "hook_event_name" not in payload:
        payload = _in_snake_case(payload)
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    if event is None:
        return None
    tool = field(payload, "tool_name")
    tool = _TOOL_ALIASES.get(tool, tool)
    if tool not in ("Write", "Edit"):
        return None
    tool_input = payload.get("tool_input")
    if isinstance(tool_input, str):
        return call_of(event, payload, patch.steps(tool_input, as_codex=False))
    path = field(tool_input, "path")
    if tool == "Write":
        data = as_written(field(tool_input, "file_text"))
        return call_of(event, payload, [Step("paste", path, lambda name, old: data)])
    texts = {"old_str": "", "new_str": ""} | dict(tool_input or {})
    old, new = field(texts, "old_str"), field(texts, "new_str")
    return call_of(event, payload, [Step("edit", path, partial(_edit, old, new))])


def _in_snake_case(payload: Payload) -> Payload:
    """Convert the payload of a hook that was registered in camel case, which names no event."""
    tool_input = payload.get("toolArgs")
    if isinstance(tool_input, str) and tool_input.startswith("{"):
        tool_input = json.loads(tool_input)
    default = "UserPromptSubmit" if "prompt" in payload else "another"
    events = (event for key, event in _EVENTS_BY_KEY.items() if key in payload)
    return {
        "hook_event_name": next(events, default),
        "session_id": payload.get("sessionId"),
        "cwd": payload.get("cwd", "."),
        "tool_name": payload.get("toolName"),
        "tool_input": tool_input,
    }


def _edit(old: str, new: str, name: str, data: bytes | None) -> bytes:
    if data == b"" and not old:
        return as_written(new)
    source = existing(name, data)
    old = old.replace("\r\n", "\n")
    start = only_match(source, old).start()
    starts_a_line = source.text[start - 1 : start] in ("", "\n")
    may_delete_lines = not new and starts_a_line and not old.endswith("\n")
    if may_delete_lines and pattern_for(f"{old}\n").match(source.text, start):
        old += "\n"  # A deletion of whole lines takes the line ending with it.
    return source.encode(replaced(source, old, new))


def _deny(reason: str) -> Answer:
    return Answer(document={"permissionDecision": "deny", "permissionDecisionReason": reason})


def _send_back(reason: str) -> Payload:
    """Answer in the forms of both the CLI and VS Code, whose payloads here are alike."""
    decision = {"decision": "block", "reason": reason}
    return {**decision, "hookSpecificOutput": {"hookEventName": "Stop", **decision}}


AGENT = Agent(
    "Copilot CLI",
    ".github/hooks/defence.json",
    "Write|Edit",
    sent,
    read,
    tell=lambda event, text: {"additionalContext": text},
    deny=_deny,
    send_back=_send_back,
    shows_messages=False,
)
