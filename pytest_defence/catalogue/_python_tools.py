"""Where Python's whole-program tools run, and what they can import there."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue._python import environment
from pytest_defence.catalogue._source import read_data
from pytest_defence.model import Clean, Skipped, Verdict
from pytest_defence.system.paths import joinpath
from pytest_defence.text import split_lines

Sections = Mapping[str, str]
"""A tool's config files, in its order, each with a pattern that it must hold to count."""
_PRINT_PATH = (
    "import sys\n"
    "for each in sys.path[1:]:\n"
    "    if each.endswith('-packages') or not each.startswith(sys.base_prefix + '/lib'):\n"
    "        print(each)"
)


def config_in(directory: Path, sections: Sections) -> Path | None:
    for name, pattern in sections.items():
        path = directory / name
        if path.is_file() and re.search(pattern, path.read_text(errors="replace"), re.MULTILINE):
            return path
    return None


def by_config(batch: Batch, sections: Sections) -> Iterator[Batch]:
    """For a tool that reads its config where it runs: the files, each beside its nearest one."""

    @cache
    def nearest(directory: Path) -> Path:
        if batch.cwd not in directory.parents:
            return batch.cwd
        return directory if config_in(directory, sections) else nearest(directory.parent)

    groups: dict[Path, list[str]] = {}
    for file in batch.files:
        groups.setdefault(nearest(Path(batch.path(file)).parent), []).append(file)
    return (replace(batch, files=tuple(files), cwd=cwd) for cwd, files in groups.items())


def settings_in(path: Path | None, tool: str) -> dict[str, Any]:
    """A tool's table in a TOML file. One that is broken is empty, since the tool will say so."""
    data = read_data(path) if path else None
    for key in ("tool", tool) if path and path.name == "pyproject.toml" else ():
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def args_without(batch: Batch, flags: Container[str], valued: Container[str]) -> list[str]:
    """Its ``args`` but for these flags, and these options with their values."""
    kept, words = [], iter(batch.settings.args)
    for word in words:
        name = word.partition("=")[0]
        if word in valued:
            next(words, None)
        elif name not in flags and name not in valued:
            kept.append(word)
    return kept


def own_copy(batch: Batch) -> str | None:
    """The tool in the project's environment, which sees that environment's packages."""
    python = environment(batch)
    program = python and joinpath(os.path.dirname(python), str(batch.adapter.tool))
    return program if program and os.path.exists(program) else None


def import_path(batch: Batch) -> list[str]:
    """Where the project's environment finds packages. An editable one is in the checked tree."""
    if not (python := environment(batch)):
        return []
    listed = split_lines(batch.run("-B", "-c", _PRINT_PATH, tool=python, ok=(0,)).stdout)
    return [
        str(batch.root / each.relative_to(batch.home))
        if each.is_relative_to(batch.home) and not each.name.endswith("-packages")
        else str(each)
        for each in map(Path, filter(None, listed))
    ]


def turned_off(
    batch: Batch, verdicts: Mapping[str, Verdict], comment: re.Pattern[str]
) -> dict[str, Verdict]:
    """The verdicts, but a file that passed is skipped if it starts with this comment."""
    why = Skipped(f"a comment turns {batch.adapter.name} off for the whole file")
    return {
        file: why if isinstance(verdict, Clean) and comment.match(batch.text(file)) else verdict
        for file, verdict in verdicts.items()
    }
