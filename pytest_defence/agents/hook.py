"""A coding agent's edit, judged before it is made and reported on afterwards."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.edits.operations import Operation, perform
from pytest_defence.edits.own_settings import regression, unloadable
from pytest_defence.edits.receipt import Action, FileReceipt
from pytest_defence.edits.subjects import Subject, merged, plan_for
from pytest_defence.engine.compare import compare
from pytest_defence.errors import UsageError
from pytest_defence.model import diagnostics_of
from pytest_defence.system.directories import cache_directory
from pytest_defence.system.files import ABSENT, Version, read_version
from pytest_defence.text import flatten
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

BEFORE, AFTER = "PreToolUse", "PostToolUse"
_TOOLS = ("Write", "Edit", "MultiEdit")


class Call(NamedTuple):
    """An agent's use of a tool that writes one file."""

    event: str
    cwd: Path
    path: str
    operations: tuple[Operation, ...]
    response: Mapping[str, Any]

    def subject(self, workspace: Workspace) -> Subject:
        kinds = {each.op: None for each in self.operations}
        return merged(Subject.locate(workspace.root, self.cwd, self.path, op) for op in kinds)[0]


def read_call(document: bytes) -> Call | None:
    """The call in a hook's payload, or ``None`` for another tool or event."""
    try:
        payload = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the payload is not JSON: {error}") from None
    tool = _field(payload, "tool_name") if _is_about_a_tool(payload) else None
    if tool not in _TOOLS:
        return None
    given = payload.get("tool_input")
    path = _field(given, "file_path")
    if tool == "Write":
        operations = [Operation("paste", path, text=_field(given, "content"))]
    else:
        edits = given.get("edits") if tool == "MultiEdit" else [given]
        if not (isinstance(edits, list) and edits):
            raise UsageError("the payload needs 'edits', as a list")
        operations = [_edit(path, each) for each in edits]
    cwd = Path(os.path.realpath(_field(payload, "cwd") if "cwd" in payload else "."))
    response = payload.get("tool_response")
    event = payload.get("hook_event_name", BEFORE if response is None else AFTER)
    return Call(event, cwd, path, tuple(operations), response if isinstance(response, dict) else {})


def before_write(workspace: Workspace, call: Call) -> FileReceipt:
    """Check the proposed content with the validators that could roll it back."""
    subject = call.subject(workspace)
    old = _read(workspace, subject)
    data = _proposed(call, subject, old)
    plan = plan_for(workspace, proposed := _holding(workspace, subject, data), [subject])
    after = workspace.run(plan.only(p for p in plan.pairs if plan.validator(p).rolls_back))
    before = None
    if (faulty := {each.pair.validator for each in after.having("finding")}) and old.kind == "file":
        earlier = plan_for(
            workspace,
            workspace.tree,
            [subject],
            lambda v: v.name in faulty or (v.rolls_back and v.syntax),
        )
        before = workspace.run(earlier)
    comparisons = compare(before, after)
    if not any(each.rolls_back for each in comparisons):
        broken = unloadable(workspace, proposed, [subject.name], is_written=False)
        comparisons += (regression(*each) for each in broken.items())
    reviewed = subject.at_home(workspace)[0].config.advice or plan.pairs
    if reviewed and not any(each.rolls_back for each in comparisons):
        _remember(workspace.root / subject.name, old, data)
    return FileReceipt(subject.name, _change(old), tuple(comparisons))


def after_write(workspace: Workspace, call: Call) -> FileReceipt:
    """Check the file as the agent left it, against what it held before if that can be known."""
    subject = call.subject(workspace)
    new = _read(workspace, subject)
    if new.kind != "file":
        raise UsageError(f"{flatten(call.path)}: no such file")
    old = _remembered(workspace.root / subject.name, new.data) or _original(call, subject, new.data)
    after = workspace.run(plan_for(workspace, workspace.tree, [subject]))
    said = {each.pair.validator for each in after.results if diagnostics_of(each.verdict)}
    said |= {each.pair.validator for each in after.having("finding")}
    before = None
    if said and old and old != ABSENT:
        earlier = _holding(workspace, subject, old.data)
        before = workspace.run(plan_for(workspace, earlier, [subject], lambda v: v.name in said))
    comparisons = compare(before, after)
    advice: tuple[str, ...] = ()
    project, own = subject.at_home(workspace)
    if project.config.advice:
        from pytest_defence.edits.advice import advise

        advice = tuple(advise(project, own, old, new.data))
    return FileReceipt(subject.name, _change(old), tuple(comparisons), advice=advice)


def _is_about_a_tool(payload: object) -> bool:
    return not isinstance(payload, dict) or payload.get("hook_event_name") in (None, BEFORE, AFTER)


def _field(holder: object, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, str):
        raise UsageError(f"the payload needs {key!r}, as a string")
    return value


def _edit(path: str, given: Any) -> Operation:
    old, new = _field(given, "old_string"), _field(given, "new_string")
    if not old:  # How an agent's Edit creates a file.
        return Operation("paste", path, text=new)
    return Operation("replace" if given.get("replace_all") is True else "edit", path, old, new)


def _read(workspace: Workspace, subject: Subject) -> Version:
    try:
        version = read_version(workspace.root / subject.name)
    except OSError as error:
        raise UsageError(f"{flatten(subject.name)} cannot be read: {error.strerror}") from None
    if version.kind == "other":
        raise UsageError(f"{flatten(subject.name)} is not a regular file")
    return version


def _proposed(call: Call, subject: Subject, old: Version) -> bytes:
    data = old.data if old.kind == "file" else None
    for each in call.operations:
        try:  # An agent writes a whole file as it is given, whatever the old one's conventions.
            data = perform(each, subject.name, data) if each.text is None else each.text.encode()
        except UsageError as error:
            raise UsageError(f"{flatten(call.path)}: {error}") from None
    return data or b""


def _holding(workspace: Workspace, subject: Subject, data: bytes) -> Overlay:
    return Overlay.of_texts(workspace.tree, [(subject.name, data)])


def _original(call: Call, subject: Subject, data: bytes) -> Version | None:
    """The old file, from the tool's response or else by making the edits backwards."""
    if call.response.get("type") == "create":
        return ABSENT
    if isinstance(text := call.response.get("originalFile"), str):
        return Version("file", text.encode(errors="replace"))
    try:
        for each in reversed(call.operations):
            data = perform(Operation("edit", each.path, each.new, each.old), subject.name, data)
    except UsageError:
        return None
    return Version("file", data)


def _memo(path: Path) -> Path:
    return cache_directory() / "hook" / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def _remember(path: Path, old: Version, proposed: bytes) -> None:
    """Leave the old content for the hook that runs after the write, which cannot see it."""
    note = hashlib.sha256(proposed).digest() + (b"+" + old.data if old.kind == "file" else b"")
    with contextlib.suppress(OSError):
        _memo(path).parent.mkdir(0o700, parents=True, exist_ok=True)
        _memo(path).write_bytes(note)


def _remembered(path: Path, written: bytes) -> Version | None:
    try:
        note = _memo(path).read_bytes()
        _memo(path).unlink()
    except OSError:
        return None
    digest = hashlib.sha256(written).digest()
    if note.startswith(digest + b"+"):
        return Version("file", note[len(digest) + 1 :])
    return ABSENT if note == digest else None


def _change(old: Version | None) -> Action:
    return "created" if old == ABSENT else "edited"
