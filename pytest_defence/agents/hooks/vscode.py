"""Reads the tools of VS Code's own agent, which runs the hooks of Copilot and of Claude Code."""

from __future__ import annotations

from functools import partial
from typing import Any

from pytest_defence.agents.hooks import copilot, patch
from pytest_defence.agents.hooks.call import (
    Answer,
    Call,
    Payload,
    as_written,
    call_of,
    event_of,
    existing,
    field,
    in_context,
    replaced,
    section,
)
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError

_TOOLS = (
    *("create_file", "replace_string_in_file", "multi_replace_string_in_file"),
    *("insert_edit_into_file", "edit_notebook_file"),
)
_EARLIER_KEYS = {"hookEventName": "hook_event_name", "sessionId": "session_id"}


def sent(payload: Payload) -> bool:
    tool = payload.get("tool_name")
    is_patch = tool == "apply_patch" and "input" in section(payload, "tool_input")
    return tool in _TOOLS or is_patch or "hookEventName" in payload


def read(payload: Payload) -> Call | None:
    payload = {_EARLIER_KEYS.get(key, key): value for key, value in payload.items()}
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    if event is None or field(payload, "tool_name") not in (*_TOOLS, "apply_patch"):
        return None
    return call_of(event, payload, _steps(payload["tool_name"], section(payload, "tool_input")))


def _steps(tool: str, tool_input: Payload) -> list[Step]:
    if tool == "apply_patch":
        return patch.steps(field(tool_input, "input"), as_codex=False)
    if tool == "multi_replace_string_in_file":
        replacements = tool_input.get("replacements")
        if not isinstance(replacements, list):
            raise UsageError("the payload needs 'replacements', as a list")
        return list(map(_replacement_step, replacements))
    if tool == "replace_string_in_file":
        return [_replacement_step(tool_input)]
    path = field(tool_input, "filePath")
    if tool == "create_file":
        data = as_written(field(tool_input, "content") if "content" in tool_input else "")
        return [Step("paste", path, lambda name, old: data)]
    return [Step("edit", path, _unforeseeable)]


def _replacement_step(replacement: Any) -> Step:
    old, new = field(replacement, "oldString"), field(replacement, "newString")
    return Step("edit", field(replacement, "filePath"), partial(_replace, old, new))


def _replace(old: str, new: str, name: str, data: bytes | None) -> bytes:
    if not (old or data):
        return as_written(new)
    source = existing(name, data)
    return source.encode(replaced(source, old.replace("\r\n", "\n"), new))


def _unforeseeable(name: str, data: bytes | None) -> bytes:
    raise UsageError("the editor works out the new text, so it is checked afterwards")


def _deny(reason: str) -> Answer:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return Answer(document={"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}})


AGENT = copilot.AGENT._replace(title="VS Code", sent=sent, read=read, tell=in_context, deny=_deny)
