"""What every agent's hook comes down to, and the pieces that their readers share."""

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
    """The same before one use of a tool and after it."""
    original: Callable[[bytes], Version | None] = lambda written: None
    """After a write of one file: what it held before, if the payload can tell."""


class Answer(NamedTuple):
    status: int = 0
    document: Payload = {}
    """For standard output."""
    complaint: str = ""
    """For standard error."""


def in_context(event: str, text: str) -> Payload:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


class Agent(NamedTuple):
    title: str
    settings: str
    """The file of a project in which its hooks are."""
    tools: str
    """A pattern for the names of those that write."""
    sent: Callable[[Payload], bool]
    read: Callable[[Payload], Call | None]
    """``None`` is for another tool or event. Raises ``UsageError``."""
    events: Mapping[Event, str] = EVENTS
    tell: Callable[[str, str], Payload] = in_context
    """Puts a text before the model, at the event of that name."""
    deny: Callable[[str], Answer] = lambda reason: Answer(2, complaint=reason)
    error_status: int = 0
    """How to exit after an error of ours, so that it blocks nothing."""
    tick: float = 1
    """The unit of a hook's timeout, in seconds."""


def event_of(payload: Payload, events: Mapping[Event, str] = EVENTS) -> Event | None:
    if (name := payload.get("hook_event_name")) is None:
        return "before" if payload.get("tool_response") is None else "after"
    return next((event for event, each in events.items() if each == name), None)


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
    """Agents count matches that do not overlap, so ``]]`` is in ``]]]`` once."""
    matches = list(pattern_for(old).finditer(source.text))
    if len(matches) != 1:
        how = "occurs more than once" if matches else "is not in the file as it is given"
        raise UsageError(f"the old text {how}")
    return matches[0]


def replaced(source: Document, old: str, new: str, *, every: bool = False) -> str:
    if not (every and pattern_for(old).search(source.text)):
        only_match(source, old)
    new = source.with_line_ends(new)
    return pattern_for(old).sub(lambda _: new, source.text)
