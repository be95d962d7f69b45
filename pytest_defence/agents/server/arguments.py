"""Checks and reads the arguments that a client sends."""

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

_TEXT_KEYS = ("content", "edits")
_FLAG_KEYS = ("delete", "on_disk")
_KEYS = ("file_path", *_TEXT_KEYS, *_FLAG_KEYS, "move_to")


class TooMany(UsageError):
    """There are more files than one call takes."""


class Sent(NamedTuple):
    """What a call says of one file. With no steps, it asks about the file as it is saved."""

    path: str
    """The path as the client spelled it."""
    steps: list[Step]
    size: int = 0
    """The number of bytes of text that were sent for the file."""


def given(arguments: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Refuse an unknown key, and drop the nulls that some clients send for what they leave out."""
    for key in arguments:
        if key not in keys:
            raise UsageError(f"unknown argument {tidy(key, 80)!r}. {suggest(key[:80], keys)}")
    return {key: value for key, value in arguments.items() if value is not None}


def read_files(arguments: Mapping[str, object]) -> list[Sent]:
    present = {key: value for key, value in arguments.items() if value is not None}
    single = given(present, *_KEYS, "files")
    files = single.pop("files", None)
    has_single = any(value is not False for value in single.values())
    if has_single == (files is not None):
        raise UsageError("give either file_path with what becomes of it, or files")
    if files is None:
        return [_read_file(single, "")]
    if not isinstance(files, list) or not files:
        raise UsageError("files must be a list of at least one file")
    if len(files) > MAX_FILES:
        raise TooMany(f"{len(files)} files were sent, and one call takes {MAX_FILES}")
    return [_read_file(entry, f"files[{index}].") for index, entry in enumerate(files)]


def read_texts(arguments: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    """Return each path that is given with a whole content, in either form of ``read_files``."""
    given_keys = arguments.keys() & {"file_path", "content", "files"}
    if not given_keys:
        return []
    files = read_files({key: arguments[key] for key in given_keys})
    if sum(file.size for file in files) > MAX_REQUEST_BYTES:
        raise UsageError(f"the call is over the limit of {MAX_REQUEST_BYTES:,} bytes")
    texts = []
    for file, entry in zip(files, arguments.get("files") or [arguments], strict=True):
        if [step.op for step in file.steps] != ["paste"]:
            raise UsageError("each of files must have only file_path and content")
        texts.append((file.path, entry["content"].encode(errors="surrogatepass")))
    return texts


def read_path(value: object, label: str) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_PATH_LENGTH:
        raise UsageError(f"{label} must be a path of 1 to {MAX_PATH_LENGTH} characters")
    return value


def read_flag(entry: Mapping[str, object], key: str, where: str = "") -> bool:
    value = entry.get(key, False)
    if not isinstance(value, bool):
        raise UsageError(f"{where}{key} must be true or false")
    return value


def _read_file(entry: object, where: str) -> Sent:
    if not isinstance(entry, dict):
        raise UsageError(f"{where[:-1]} must be an object with file_path and content")
    entry = given(entry, *_KEYS)
    path = read_path(entry.get("file_path"), f"{where}file_path")
    forms = [key for key in _TEXT_KEYS if key in entry]
    forms += [key for key in _FLAG_KEYS if read_flag(entry, key, where)]
    if "move_to" in entry and forms not in (["content"], ["edits"]):
        forms.append("move_to")
    if len(forms) > 1:
        raise UsageError(f"{where}{forms[0]} cannot be used together with {forms[1]}")
    sent = Sent(path, [Step("delete", path)] if forms == ["delete"] else [])
    if forms == ["edits"]:
        sent = _read_edits(path, entry["edits"], f"{where}edits")
    elif forms in ([], ["content"]):
        content = entry.get("content")
        if not isinstance(content, str):
            others = "edits, delete, move_to or on_disk"
            raise UsageError(f"{where}content must be a string, unless there is one of {others}")
        data = content.encode(errors="surrogatepass")
        sent = Sent(path, [Step("paste", path, lambda name, old: data)], len(data))
    if "move_to" in entry:
        sent.steps.append(Step("move", path, to=read_path(entry["move_to"], f"{where}move_to")))
    return sent


def _read_edits(path: str, edits: object, where: str) -> Sent:
    if not (isinstance(edits, list) and edits and all(isinstance(item, dict) for item in edits)):
        raise UsageError(f"{where} must be a list of objects with old_text and new_text")
    steps, size = [], 0
    for index, item in enumerate(edits):
        edit = given(item, "old_text", "new_text", "replace_all")
        old, new = edit.get("old_text"), edit.get("new_text")
        if not (old and isinstance(old, str) and isinstance(new, str)):
            raise UsageError(f"{where}[{index}] needs old_text, which is not empty, and new_text")
        every = read_flag(edit, "replace_all", f"{where}[{index}].")
        operation = Operation("replace" if every else "edit", path, old, new)
        steps.append(Step(operation.op, path, partial(_perform, operation)))
        size += len((old + new).encode(errors="surrogatepass"))
    return Sent(path, steps, size)


def _perform(operation: Operation, name: str, data: bytes | None) -> bytes:
    """Perform an operation within the size limit, which a few short replacements could pass."""
    text = Document.read(name, data or b"").text
    matches = len(pattern_for(operation.old or "").findall(text)) if operation.op != "edit" else 1
    if len(text) + matches * len(operation.new or "") > MAX_REQUEST_BYTES:
        raise UsageError(f"the edited text would be over the limit of {MAX_REQUEST_BYTES:,} bytes")
    return perform(operation, name, data)
