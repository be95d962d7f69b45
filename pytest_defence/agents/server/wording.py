"""All that a model is told before its first call: the instructions and the tools' schemas."""

from __future__ import annotations

from typing import Any

from pytest_defence.agents.server.options import (
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_PATH_LENGTH,
    MAX_REQUEST_BYTES,
    Options,
    file_limit,
)
from pytest_defence.text import plural
from pytest_defence.workspace import Workspace

_INSTRUCTIONS = """\
Runs this project's own validators on text that you have not written yet. Call validate_code \
with a file's whole new content before you write it. Send the files of one change in one call, \
each once, so that they see each other. Nothing is written to the project.

{count} on: {names}. Able to block a write: {blocking}. The config is read again for every \
call; list_defences shows it as it is now.
One call takes up to {files} files, {file_bytes:,} bytes a file and {request_bytes:,} bytes in \
all, and has {deadline:g} seconds.

Reading a result
- must_fix_before_write true: do not write this text. False says only that no blocking validator \
objected; other errors will still fail the project's checks.
- status not_applicable: the file was NOT checked, so it is neither passed nor failed. \
not_checked names each validator that gave no verdict. next_step says what to do.
- Lines and columns start at 1. start_index and end_index start at 0 and point into the text you \
sent. Columns and indexes count UTF-16 units. Apply edits from the last to the first. A fix is \
safe as it is; read a suggestion first. explain documents a check.
- truncated: only the top of each list is shown. The status still reflects every finding.
- impact: {impact}"""
_IMPACT = """\
findings that other files gain from your change, by {programs}. It never blocks. An empty one \
is not a clearance: tools miss dynamic uses, and text that equals the file on disk changes \
nothing. Search the project yourself before you rename or remove something."""


def instructions(workspace: Workspace, options: Options) -> str:
    active = {each.name: each for each in workspace.validators if not each.settings.opt_in}.values()
    programs = ", ".join(each.name for each in active if each.program_scoped)
    impact = _IMPACT.format(programs=programs or "program-scoped validators (none is on now)")
    return _INSTRUCTIONS.format(
        count=plural(len(active), "validator"),
        names=", ".join(each.name for each in active) or "none",
        blocking=", ".join(each.name for each in active if each.rolls_back) or "none",
        files=MAX_FILES,
        file_bytes=file_limit(workspace),
        request_bytes=MAX_REQUEST_BYTES,
        deadline=options.deadline,
        impact=impact if options.impact else "turned off, so other files are never looked at.",
    )


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


_FILE = {
    "file_path": {
        "type": "string",
        "minLength": 1,
        "maxLength": MAX_PATH_LENGTH,
        "description": "Absolute, or relative to the project root. The file need not exist.",
    },
    "content": {
        "type": "string",
        "maxLength": MAX_FILE_BYTES,
        "description": f"The file's whole new text: at most {MAX_FILE_BYTES:,} bytes of UTF-8.",
    },
}
_FILES = {
    "type": "array",
    "items": _object(_FILE, *_FILE),
    "minItems": 1,
    "maxItems": MAX_FILES,
    "description": f"The files of one change, each once: at most {MAX_REQUEST_BYTES:,} bytes.",
}
_ID = {"type": "string", "minLength": 1, "description": "A diagnostic's check, such as F401."}

# Some clients hide `anyOf` from the model and do not follow `$ref`, so neither is used.
TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "validate_code": (
        "Check text before you write it, with the project's own validators, and learn what it "
        "breaks in other files. Give either file_path with content, or files; never both.",
        _object({**_FILE, "files": _FILES}),
    ),
    "list_defences": (
        "List the project's validators and rules, what it excludes, and the findings it accepts.",
        _object({}),
    ),
    "explain": (
        "Read the documentation of a check: what is wrong, and what to write instead.",
        _object({"id": _ID}, "id"),
    ),
}
