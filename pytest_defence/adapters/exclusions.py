"""Applies the excludes that a tool obeys when it walks a project, but not for a named file."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data, read_ini, text_in_tree
from pytest_defence.config.table import Table
from pytest_defence.model import Skipped
from pytest_defence.system.paths import normpath, relpath
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of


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
    """Yield each file that the settings leave out, with its verdict."""
    covers = regex_covers if exclusion.is_regex else globs_cover
    for config in exclusion.configs:
        if config in batch.adapter.config_files:
            by_directory = batch.by_nearest([config])
        else:
            by_directory = {relpath(batch.cwd, batch.root): list(batch.files)}
        for directory, files in by_directory.items():
            for setting, value in _values(batch.root / directory / config, exclusion.settings):
                skipped = Skipped(f"{setting} in {config} leaves it out", ignored=True)
                with contextlib.suppress(re.error):  # The tool will say so.
                    for file in files:
                        if covers(value, relpath(file, directory)):
                            yield file, skipped


def walks(batch: Batch) -> bool:
    """Tell whether the choice of files is left to the tool, and not made by globs or types."""
    return batch.settings.match is None and not any(batch.settings.types)


def hidden(batch: Batch) -> list[str]:
    """List the files that a walk misses if it passes over each name that starts with a dot."""
    if not walks(batch):
        return []
    return [file for file in batch.files if re.search(r"/\.(?!\./)", batch.arg(file))]


def in_ignore_files(batch: Batch, name: str) -> list[str]:
    """List the files that a walk misses if it obeys files of this name, as git does its own."""

    @cache
    def globs_in(directory: str) -> Globs:
        lines = split_lines(text_in_tree(batch, batch.root / directory / name))
        patterns = (line.rstrip() for line in lines if not line.startswith("#"))
        return Globs(filter(None, patterns), "gitignore")

    @cache
    def is_ignored(path: str) -> bool:
        directories = [f"{parent}/" for parent in _parents(path)]
        if directories and is_ignored(directories[0]):
            return True
        for directory in (*directories, ""):  # The nearest file has the last word.
            decision = globs_in(directory).decide(path.removeprefix(directory))
            if decision is not None:
                return decision
        return False

    if not walks(batch):
        return []
    directories = {"", *directories_of(batch.files)}
    return list(filter(is_ignored, batch.files)) if any(map(globs_in, directories)) else []


def _values(path: Path, settings: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of these dotted keys that a config sets, with its value as text."""
    data = read_data(path) if path.suffix == ".toml" else read_ini(path)
    for setting in settings:
        value: Any = data
        for key in setting.split("."):
            table = value if isinstance(value, dict) else {}
            value = table.get(key, table.get(key.replace("-", "_")))
        if value:
            yield setting, ",".join(map(str, value)) if isinstance(value, list) else str(value)


def regex_covers(regex: str, file: str) -> bool:
    """Tell whether a regular expression matches a file, or a directory on the way to it."""
    pattern = re.compile(regex, re.VERBOSE if "\n" in regex else 0)
    paths = [*(f"/{directory}/" for directory in _parents(file)), f"/{file}"]
    return any(match and match[0] for match in map(pattern.search, paths))


def globs_cover(globs: str, file: str) -> bool:
    """Tell whether one of a list of globs matches a file, or a directory on the way to it."""
    paths = [*_parents(file), file]
    return any(_matches(glob, path) for glob in re.findall(r"[^,\s]+", globs) for path in paths)


def _matches(glob: str, path: str) -> bool:
    if "/" in glob:
        return fnmatchcase(f"./{path}", glob) or fnmatchcase(path, normpath(glob))
    return fnmatchcase(os.path.basename(path), glob)


def _parents(file: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(file).parents[:-1]]
