"""Holds all that a model is told before its first call: the instructions and the schemas."""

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
before you write: with edits, which is cheapest, or a whole new content, or delete or move_to. \
Send the files of one change in one call, each once, so that they see each other. \
Nothing is written to the project.

{count} on: {names}. Able to block a write: {blocking}. The config is read again for every \
call; list_defences shows it as it is now.
One call takes up to {files} files, {file_bytes:,} bytes a file and {request_bytes:,} bytes in \
all, and has {deadline:g} seconds.

Reading a result
- new, on a diagnostic: true if your change brings it, false if it was there before.
- must_fix_before_write true: do not write this text. False says only that no blocking validator \
objected; other errors will still fail the project's checks.
- status not_applicable: the file was NOT checked, so it is neither passed nor failed. \
not_checked names each validator that gave no verdict; if one failed, the status is never ok. \
next_step says what to do.
- Lines and columns start at 1. start_index and end_index start at 0 and point into the text you \
sent. Columns and indexes count UTF-16 units. Apply edits from the last to the first. Each fix is \
safe, and so are all together; one that would clash is left out, and propose_fixes makes them \
all. Read a suggestion first, and apply it alone. explain documents a check.
- truncated: only the top of each list is shown. The status still reflects every finding.
- impact: {impact}"""
_IMPACT = """\
findings that other files gain from your change, by {programs}. It never blocks. An empty one \
is not a clearance: tools miss dynamic uses, and text that equals the file on disk changes \
nothing. Search the project yourself before you rename or remove something. In a batch it is \
stated once: stated_under is the index of the file that has it."""


def instructions(workspace: Workspace, options: Options) -> str:
    by_name = {
        validator.name: validator
        for validator in workspace.validators
        if validator.settings.is_swept
    }
    active = by_name.values()
    programs = ", ".join(validator.name for validator in active if validator.program_scoped)
    impact = _IMPACT.format(programs=programs or "program-scoped validators (none is on now)")
    return _INSTRUCTIONS.format(
        count=plural(len(active), "validator"),
        names=", ".join(validator.name for validator in active) or "none",
        blocking=", ".join(validator.name for validator in active if validator.rolls_back)
        or "none",
        files=MAX_FILES,
        file_bytes=file_limit(workspace),
        request_bytes=MAX_REQUEST_BYTES,
        deadline=options.deadline,
        impact=impact if options.impact else "turned off, so other files are never looked at.",
    )


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    if required:
        schema["required"] = list(required)
    return schema


def _path(description: str) -> dict[str, Any]:
    bounds = {"minLength": 1, "maxLength": MAX_PATH_LENGTH}
    return {"type": "string", **bounds, "description": description}


def _flag(description: str) -> dict[str, Any]:
    return {"type": "boolean", "description": description}


_EDIT = {
    "old_text": {"type": "string", "minLength": 1, "description": "It must occur exactly once."},
    "new_text": {"type": "string"},
    "replace_all": _flag("Replace every occurrence."),
}
_FILE = {
    "file_path": _path("Absolute, or relative to the project root. The file need not exist."),
    "content": {
        "type": "string",
        "maxLength": MAX_FILE_BYTES,
        "description": f"The file's whole new text: at most {MAX_FILE_BYTES:,} bytes of UTF-8.",
    },
    "edits": {
        "type": "array",
        "items": _object(_EDIT, "old_text", "new_text"),
        "minItems": 1,
        "description": "In place of content: replacements in the saved file, made in order.",
    },
    "move_to": _path("The file's new path. It may come with content or edits."),
    "delete": _flag("The change deletes the file."),
    "on_disk": _flag("Check the file as it is saved."),
}
_FILES = {
    "type": "array",
    "items": _object(_FILE, "file_path"),
    "minItems": 1,
    "maxItems": MAX_FILES,
    "description": f"The files of one change, each once: at most {MAX_REQUEST_BYTES:,} bytes.",
}
_TEXT = {key: _FILE[key] for key in ("file_path", "content")}
_ID = {"type": "string", "minLength": 1, "description": "A diagnostic's check, such as F401."}

# Some clients hide `anyOf` from the model and do not follow `$ref`, so neither is used.
TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "validate_code": (
        "Check text before you write it, with the project's own validators, and learn what it "
        "breaks in other files. Give either file_path with one of content, edits, move_to, delete "
        "and on_disk, or files; never both.",
        _object({**_FILE, "files": _FILES}),
    ),
    "propose_fixes": (
        "Get the patch that the project's fixers and formatters would make to the saved files, "
        "or to text that you have not written yet, which also comes back fixed. "
        "Nothing is written: apply it with git apply, or run defence fix.",
        _object(
            {
                "paths": {"type": "array", "items": _path("A file or a directory. Default: all.")},
                **_TEXT,
                "files": {**_FILES, "items": _object(_TEXT, *_TEXT)},
                "unsafe": _flag("Also the fixes that a tool calls unsafe."),
            }
        ),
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
