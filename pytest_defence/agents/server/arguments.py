"""What a client may send, checked and read."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from pytest_defence.agents.server.options import MAX_FILES, MAX_PATH_LENGTH, MAX_REQUEST_BYTES
from pytest_defence.edits.document import Document, pattern_for
from pytest_defence.edits.operations import Operation, perform
from pytest_defence.edits.steps import Step
from pytest_defence.errors import UsageError, suggest
from pytest_defence.text import tidy

_FORMS = ("content", "edits", "delete", "on_disk")
_KEYS = ("file_path", *_FORMS, "move_to")


class TooMany(UsageError):
    """There are more files than one call takes."""


class Sent(NamedTuple):
    """What a call says of one file. With no steps, it asks about the file as it is saved."""

    path: str
    """As the client spelled it."""
    steps: list[Step]
    size: int = 0
    """The bytes of text that came with it."""


def given(arguments: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Refuses any other key. Some clients send null for what they leave out."""
    for key in arguments:
        if key not in keys:
            raise UsageError(f"unknown argument {tidy(key, 80)!r}. {suggest(key[:80], keys)}")
    return {key: value for key, value in arguments.items() if value is not None}


def read_files(arguments: Mapping[str, object]) -> list[Sent]:
    one = given({k: v for k, v in arguments.items() if v is not None}, *_KEYS, "files")
    files = one.pop("files", None)
    if (files is None) != any(value is not False for value in one.values()):
        raise UsageError("give either file_path with what becomes of it, or files")
    if files is None:
        return [_read_file(one, "")]
    if not isinstance(files, list) or not files:
        raise UsageError("files must be a list of at least one file")
    if len(files) > MAX_FILES:
        raise TooMany(f"{len(files)} files were sent, and one call takes {MAX_FILES}")
    return [_read_file(each, f"files[{index}].") for index, each in enumerate(files)]


def read_path(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_PATH_LENGTH:
        raise UsageError(f"{what} must be a path of 1 to {MAX_PATH_LENGTH} characters")
    return value


def read_flag(entry: Mapping[str, object], key: str, where: str = "") -> bool:
    if not isinstance(value := entry.get(key, False), bool):
        raise UsageError(f"{where}{key} must be true or false")
    return value


def _read_file(entry: object, where: str) -> Sent:
    if not isinstance(entry, dict):
        raise UsageError(f"{where[:-1]} must be an object with file_path and content")
    entry = given(entry, *_KEYS)
    path = read_path(entry.get("file_path"), f"{where}file_path")
    forms = [key for key in _FORMS[:2] if key in entry]
    forms += [key for key in _FORMS[2:] if read_flag(entry, key, where)]
    forms += ["move_to"] if "move_to" in entry and forms not in (["content"], ["edits"]) else []
    if len(forms) > 1:
        raise UsageError(f"{where}{forms[0]} cannot be used together with {forms[1]}")
    sent = Sent(path, [Step("delete", path)] if forms == ["delete"] else [])
    if forms == ["edits"]:
        sent = _read_edits(path, entry["edits"], f"{where}edits")
    elif forms in ([], ["content"]):
        if not isinstance(content := entry.get("content"), str):
            others = "edits, delete, move_to or on_disk"
            raise UsageError(f"{where}content must be a string, unless there is one of {others}")
        data = content.encode(errors="surrogatepass")
        sent = Sent(path, [Step("paste", path, lambda name, old: data)], len(data))
    if "move_to" in entry:
        sent.steps.append(Step("move", path, to=read_path(entry["move_to"], f"{where}move_to")))
    return sent


def _read_edits(path: str, edits: object, where: str) -> Sent:
    if not (isinstance(edits, list) and edits and all(isinstance(each, dict) for each in edits)):
        raise UsageError(f"{where} must be a list of objects with old_text and new_text")
    steps, size = [], 0
    for index, each in enumerate(edits):
        edit = given(each, "old_text", "new_text", "replace_all")
        old, new = edit.get("old_text"), edit.get("new_text")
        if not (old and isinstance(old, str) and isinstance(new, str)):
            raise UsageError(f"{where}[{index}] needs old_text, which is not empty, and new_text")
        every = read_flag(edit, "replace_all", f"{where}[{index}].")
        operation = Operation("replace" if every else "edit", path, old, new)
        steps.append(Step(operation.op, path, partial(_perform, operation)))
        size += len((old + new).encode(errors="surrogatepass"))
    return Sent(path, steps, size)


def _perform(operation: Operation, name: str, data: bytes | None) -> bytes:
    """A few short replacements could otherwise make a text of any size."""
    text = Document.read(name, data or b"").text
    matches = len(pattern_for(operation.old or "").findall(text)) if operation.op != "edit" else 1
    if len(text) + matches * len(operation.new or "") > MAX_REQUEST_BYTES:
        raise UsageError(f"the edited text would be over the limit of {MAX_REQUEST_BYTES:,} bytes")
    return perform(operation, name, data)
