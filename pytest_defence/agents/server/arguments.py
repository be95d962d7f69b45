"""Reading the arguments of ``validate_code``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pytest_defence.agents.server.options import MAX_FILES, MAX_PATH_LENGTH
from pytest_defence.errors import UsageError, suggest
from pytest_defence.text import tidy


class TooMany(UsageError):
    """There are more files than one call takes."""


class Unsaved(NamedTuple):
    path: str
    """As the client spelled it."""
    data: bytes


def read_buffers(arguments: Mapping[str, object]) -> list[Unsaved]:
    """The files of either form. Some clients send null for what they leave out."""
    given = {key: value for key, value in arguments.items() if value is not None}
    allow_only(given, "file_path", "content", "files")
    files = given.pop("files", None)
    if (files is None) != bool(given):
        raise UsageError("give either file_path with content, or files")
    if files is None:
        return [_buffer(given, "")]
    if not isinstance(files, list) or not files:
        raise UsageError("files must be a list of at least one file")
    if len(files) > MAX_FILES:
        raise TooMany(f"{len(files)} files were sent, and one call takes {MAX_FILES}")
    return [_buffer(each, f"files[{index}].") for index, each in enumerate(files)]


def allow_only(arguments: Mapping[str, object], *keys: str) -> None:
    for key in arguments:
        if key not in keys:
            raise UsageError(f"unknown argument {tidy(key, 80)!r}. {suggest(key[:80], keys)}")


def _buffer(entry: object, where: str) -> Unsaved:
    if not isinstance(entry, dict):
        raise UsageError(f"{where[:-1]} must be an object with file_path and content")
    allow_only(entry, "file_path", "content")
    path, content = entry.get("file_path"), entry.get("content")
    if not isinstance(path, str) or not path.strip() or len(path) > MAX_PATH_LENGTH:
        raise UsageError(f"{where}file_path must be a path of 1 to {MAX_PATH_LENGTH} characters")
    if not isinstance(content, str):
        raise UsageError(f"{where}content must be a string")
    return Unsaved(path, content.encode(errors="surrogatepass"))
