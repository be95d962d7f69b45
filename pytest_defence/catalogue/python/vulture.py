"""Runs Vulture on a whole program, since a name is dead only if no file uses it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.command import is_crash
from pytest_defence.adapters.configs import by_config, option, read_data, settings_in, text_of
from pytest_defence.adapters.inputs import Input, Inventory
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue._lookups import lookup_inputs
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, NoVerdict, Verdict
from pytest_defence.system.paths import joinpath, normpath

_SECTIONS = {"pyproject.toml": r"^\[tool\.vulture\]"}
_DEAD = re.compile(r"(?m)^(.+?):(\d+): ((?:unused (\w+))?.* \(\d+% confidence(?:, \d+ lines?)?\))$")
_UNPARSED = re.compile(r"(?m)^(.+?)(?::(\d+|None): |: (?=invalid source code))(.*)")
_EXCLUDES = re.compile(r"--ex|(?ms:^\[tool\.vulture\](?:(?!^\[).)*^exclude)")
_UNREAD = re.compile(r"(?m)^Error: Could not read file (.+?) - ")


class Vulture(Adapter):
    name = "vulture"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:  # A name is alive if any selected file uses it.
            yield repr(list(_selected(batch)))
            text = " ".join(batch.settings.args)
        else:
            text = text_of(config) if config.suffix == ".toml" else ""
        if _EXCLUDES.search(text):
            yield repr(batch.home.parts)  # It matches its patterns against absolute paths.

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        parts = [batch] if option(batch.settings.args, "--config") else by_config(batch, _SECTIONS)
        return {file: verdict for part in parts for file, verdict in _check(part).items()}


def _check(batch: Batch) -> dict[str, Verdict]:
    done = batch.run(*batch.settings.args, *_program(batch), ok=(0, 1, 3))
    batch.consulted(_consulted(batch))
    diagnostics = [
        Diagnostic(
            msg,
            int(line),
            code=f"unused-{kind}" if kind else "unreachable-code",
            file=batch.locate(path),
        )
        for path, line, msg, kind in _DEAD.findall(done.stdout)
    ]
    diagnostics += [
        Diagnostic(msg, int(line) if line.isdecimal() else None, code=SYNTAX, file=file)
        for path, line, msg in _UNPARSED.findall(done.stderr)
        if (file := batch.find(path))
    ]
    unread = [batch.locate(path) for path in _UNREAD.findall(done.stderr)]
    if is_crash(done) or (done.code and not (diagnostics or unread)):
        raise ToolFault(f"vulture gave no report. It {done.describe()}")
    in_batch = (diagnostic for diagnostic in diagnostics if batch.has(str(diagnostic.file)))
    return batch.judge(in_batch, examined=(), otherwise=SILENT) | {
        file: NoVerdict("vulture could not decode the file") for file in unread if batch.has(file)
    }


def _config(batch: Batch) -> Any:
    if named := option(batch.settings.args, "--config"):
        return (read_data(batch.cwd / named) or {}).get("tool", {}).get("vulture", {})
    return settings_in(batch.cwd / "pyproject.toml", "vulture")


def _consulted(batch: Batch) -> Iterator[Input]:
    """Yield the validator's files, and those that its config or its ``args`` name."""
    config, args = _config(batch), batch.settings.args
    words = (*config.get("paths", ()), *(word for word in args if not word.startswith("-")))
    named = [Path(normpath(batch.cwd / place)) for place in words]
    directories = [place for place in named if place.is_dir()]
    yield from (
        Inventory(str(place), r"(?!.*(?:__pycache__|\.git)/).*(?:/|\.py)") for place in directories
    )
    below = (path for place in directories for path in place.rglob("*.py"))
    yield batch.cwd / "pyproject.toml"
    yield from lookup_inputs(
        batch, map(str, (*named, *below, *map(batch.path, _selected(batch)))), ()
    )


def _program(batch: Batch) -> list[str]:
    """Return all the validator's files as arguments, or none if Vulture's config lists paths."""
    if _config(batch).get("paths"):
        return []
    return batch.only(dict.fromkeys((*_selected(batch), *batch.files))).args


def _selected(batch: Batch) -> Iterator[str]:
    """Yield the Python files of this program that the validator's settings select."""
    settings, files = batch.settings, sorted(batch.tree.files().files)
    if settings.match:
        files = settings.match.filter(files)
    if settings.include:
        files = settings.include.filter(files)
    for file in files:
        if not (file.endswith(".py") and batch.path(file).startswith(joinpath(batch.cwd, ""))):
            continue
        is_excluded = settings.exclude and settings.exclude.matches(file)
        if not is_excluded and batch.tree.kind(file) == "file":
            yield file
