"""Finds the files that a tool may pass over, though it objects to a canary at the same path."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import text_of
from pytest_defence.engine import inputs
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system.paths import joinpath, realpath, relpath, slashed
from pytest_defence.tree.names import directories_of

LIKE_A_CONFIG = re.compile(r"\..*|.*(?:rc|ignore|\.config\.\w+|\.(?:cfg|conf|ini|toml))")
_HEAD_BYTES = 1024
_SKIP_MARK = re.compile(
    r"\0|@generated|generated.*do not (?:edit|modify)|auto-?generated|@no(?:format|prettier)"
    r"|(?:disable|ignore|skip)[-_](?:file|all)\b"
)
_LITERAL = r"""[^\s,:"'*?\[\]{}()|\\$]*"""
_ABSOLUTE_GLOB = re.compile(rf"(?<![\w./*~:-])(/\w{_LITERAL})[*?\[{{]")


def may_skip_content(batch: Batch, file: str) -> bool:
    """Whether the tool may pass over a file for what it holds. A command may do so for any."""
    if batch.settings.cmd:
        return True
    try:
        head = batch.tree.head(file, _HEAD_BYTES).decode(errors="replace")
    except OSError:
        return True
    if _SKIP_MARK.search(head.lower()):
        return True
    # A comment that has a line to itself, so near the top, may be for the whole file.
    return any(
        not head[: match.start()].rpartition("\n")[2].strip(" \t#/*<!-")
        for pattern in batch.adapter.suppressions
        for match in re.finditer(pattern, head)
    )


def named_absolutely(batch: Batch) -> list[str]:
    """Return the files that an absolute path in the settings may match, as no copy of them does."""
    text = "\n".join(_settings(batch))
    home = slashed(batch.home)
    spellings = {home, realpath(home), joinpath("~", relpath(home, os.path.expanduser("~")))}
    glob_starts = _ABSOLUTE_GLOB.findall(text)
    prefixes = []
    for spelling in spellings:
        if spelling.startswith(tuple(glob_starts)):
            return list(batch.files)
        below = re.findall(rf"(?<![\w.]){re.escape(spelling)}(?![\w.-])/?({_LITERAL})", text)
        prefixes += [prefix.removesuffix(".") for prefix in below]  # It may start `.*`.
    starts = tuple(prefixes)
    return [file for file in batch.files if file.startswith(starts)]


def _settings(batch: Batch) -> Iterator[str]:
    """Yield the tool's arguments, its variables, and the text of each of its configs."""
    settings = batch.settings
    yield from settings.args
    yield from (value for name, value in settings.env.items() if not name.endswith("PATH"))
    with contextlib.suppress(OSError, ValueError, ToolFault, NotInstalled):
        declared = list(inputs.shared(batch))
        if settings.cmd:  # It declares no configs.
            yield from settings.cmd.words
            declared += (batch.root / name for name in settings.fingerprint_paths)
            declared += (path for path in batch.cwd.iterdir() if LIKE_A_CONFIG.fullmatch(path.name))
        if batch.adapter.config_files:
            for directory in directories_of(map(batch.path, batch.files)):
                declared += inputs.in_directory(batch, directory)
        for path in {entry for entry in declared if isinstance(entry, Path)}:
            with contextlib.suppress(OSError):
                yield text_of(path)
