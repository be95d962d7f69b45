"""Reads Codex's apply_patch."""

from __future__ import annotations

from pytest_defence.agents.hooks import patch
from pytest_defence.agents.hooks.call import Agent, Call, Payload, call_of, event_of, field

_TOOL = "apply_patch"


def sent(payload: Payload) -> bool:
    return "turn_id" in payload or (
        payload.get("tool_name") == _TOOL and "timestamp" not in payload
    )


def read(payload: Payload) -> Call | None:
    event = event_of(payload)
    if event in ("prompt", "stop"):
        return call_of(event, payload)
    if event is None or field(payload, "tool_name") != _TOOL:
        return None
    text = field(payload.get("tool_input"), "command")
    return call_of(event, payload, patch.steps(text, as_codex=True))


AGENT = Agent("Codex", ".codex/hooks.json", _TOOL, sent, read)
