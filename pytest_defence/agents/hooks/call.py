"""Defines the call and the answer that all agents' hooks share, and helpers for their readers."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from pytest_defence.edits.document import Document, pattern_for
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError
from pytest_defence.system.files import Version
from pytest_defence.system.paths import realpath

Payload: TypeAlias = Mapping[str, Any]
Event: TypeAlias = Literal["prompt", "before", "after", "stop"]

EVENTS: Mapping[Event, str] = {
    "prompt": "UserPromptSubmit",
    "before": "PreToolUse",
    "after": "PostToolUse",
    "stop": "Stop",
}
"""Claude Code's names, which Copilot and Codex use too."""


class Call(NamedTuple):
    """One run of a hook."""

    event: Event
    cwd: Path
    session: str
    steps: Sequence[Step] = ()
    identity: str = ""
    """A key that is the same before one use of a tool and after it."""
    original: Callable[[bytes], Version | None] = lambda written: None
    """A function from a written file's content to its old version, if the payload tells that."""


class Answer(NamedTuple):
    status: int = 0
    document: Payload = {}
    """The JSON for standard output."""
    complaint: str = ""
    """The text for standard error."""


def in_context(event: str, text: str) -> Payload:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


class Agent(NamedTuple):
    title: str
    settings: str
    """The project's file that holds the agent's hooks."""
    tools: str
    """A pattern for the names of the agent's tools that write."""
    sent: Callable[[Payload], bool]
    """The test of whether a payload comes from this agent."""
    read: Callable[[Payload], Call | None]
    """The payload's reader. ``None`` means another tool or event. It raises ``UsageError``."""
    events: Mapping[Event, str] = EVENTS
    tell: Callable[[str, str], Payload] = in_context
    """The builder of the document that shows the model a text, at the event of that name."""
    deny: Callable[[str], Answer] = lambda reason: Answer(2, complaint=reason)
    send_back: Callable[[str], Payload] = lambda reason: {"decision": "block", "reason": reason}
    shows_messages: bool = True
    """Whether its user is known to see a ``systemMessage``."""
    error_status: int = 0
    """The exit status after an error of ours, chosen so that it blocks nothing."""
    timeout_unit: float = 1
    """The unit of a hook's timeout, in seconds."""


def event_of(payload: Payload, events: Mapping[Event, str] = EVENTS) -> Event | None:
    name = payload.get("hook_event_name")
    if name is None:
        return "before" if payload.get("tool_response") is None else "after"
    return next((event for event, event_name in events.items() if event_name == name), None)


def call_of(event: Event, payload: Payload, steps: Sequence[Step] = ()) -> Call:
    cwd = Path(realpath(field(payload, "cwd") if "cwd" in payload else "."))
    session = str(payload.get("session_id") or cwd)
    return Call(event, cwd, session, steps, json.dumps([session, payload.get("tool_input")]))


def field(holder: object, key: str) -> str:
    value = holder.get(key) if isinstance(holder, Mapping) else None
    if not isinstance(value, str):
        raise UsageError(f"the payload needs {key!r}, as a string")
    return value


def section(payload: Payload, key: str) -> Payload:
    value = payload.get(key)
    return value if isinstance(value, dict) else {}


def as_written(text: str, codec: str = "utf-8") -> bytes:
    return text.encode(codec, "replace")


def existing(name: str, data: bytes | None) -> Document:
    if data is None:
        raise UsageError("no such file")
    return Document.read(name, data)


def only_match(source: Document, old: str) -> re.Match[str]:
    """Return the one match of ``old``. Agents count no overlaps, so ``]]`` is in ``]]]`` once."""
    matches = list(pattern_for(old).finditer(source.text))
    if len(matches) != 1:
        problem = "occurs more than once" if matches else "is not in the file as it is given"
        raise UsageError(f"the old text {problem}")
    return matches[0]


def replaced(source: Document, old: str, new: str, *, every: bool = False) -> str:
    """Return the text with ``old`` replaced. Only with ``every`` may it occur more than once."""
    if not (every and pattern_for(old).search(source.text)):
        only_match(source, old)  # It raises the error that fits.
    new = source.with_line_endings(new)
    return pattern_for(old).sub(lambda _: new, source.text)
