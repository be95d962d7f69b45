"""Excludes that a tool applies when it walks a project, but not to a file that it is handed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data, read_ini
from pytest_defence.config.table import Table
from pytest_defence.model import Skipped
from pytest_defence.system.paths import normpath, relpath


class Exclusion(NamedTuple):
    """One ``[[excludes]]`` table: settings that hold a regular expression, or else globs."""

    configs: Sequence[str]
    settings: Sequence[str]
    is_regex: bool


def exclusion_from(table: Table) -> Exclusion:
    table.allow(("configs", "regex", "globs"))
    if not table.strings("configs") or ("regex" in table.data) == ("globs" in table.data):
        table.fail("configs", "is required, with either regex or globs")
    settings = table.strings("regex") or table.strings("globs")
    return Exclusion(table.strings("configs"), settings, "regex" in table.data)


def excluded(exclusion: Exclusion, batch: Batch) -> Iterator[tuple[str, Skipped]]:
    for config in exclusion.configs:
        is_inherited = config in batch.adapter.config_files
        here = {relpath(batch.cwd, batch.root): list(batch.files)}
        for directory, files in (batch.by_nearest([config]) if is_inherited else here).items():
            for setting, value in _values(batch.root / directory / config, exclusion.settings):
                why = Skipped(f"{setting} in {config} leaves it out", ignored=True)
                with contextlib.suppress(re.error):  # The tool will say so.
                    for file in files:
                        if _covers(value, relpath(file, directory), exclusion.is_regex):
                            yield file, why


def _values(path: Path, settings: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each of these dotted keys that the file sets. The tool itself reports one that is broken."""
    data = read_data(path) if path.suffix == ".toml" else read_ini(path)
    for setting in settings:
        value: Any = data
        for key in setting.split("."):
            table = value if isinstance(value, dict) else {}
            value = table.get(key, table.get(key.replace("-", "_")))
        if value:
            yield setting, ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _covers(value: str, file: str, is_regex: bool) -> bool:
    """Whether it matches the file, or a directory on the way to it."""
    steps = [*map(str, PurePosixPath(file).parents[:-1]), file]
    if is_regex:
        pattern = re.compile(value, re.VERBOSE if "\n" in value else 0)
        found = (pattern.search(f"/{step}{'/' * (step != file)}") for step in steps)
        return any(each and each[0] for each in found)
    return any(
        ("/" in glob and fnmatchcase(f"./{step}", glob))
        or fnmatchcase(step if "/" in glob else os.path.basename(step), normpath(glob))
        for glob in re.findall(r"[^,\s]+", value)
        for step in steps
    )
