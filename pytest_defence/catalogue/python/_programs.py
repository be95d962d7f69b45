"""Finds where Python's whole-program tools run, and what they can import there."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.python._interpreters import environment
from pytest_defence.model import Clean, Skipped, Verdict
from pytest_defence.system.paths import joinpath
from pytest_defence.text import split_lines

_PRINT_PATH = (
    "import sys\n"
    "for path in sys.path[1:]:\n"
    "    if path.endswith('-packages') or not path.startswith(sys.base_prefix + '/lib'):\n"
    "        print(path)"
)


def project_copy_of_tool(batch: Batch) -> str | None:
    """Return the tool in the project's environment, which sees that environment's packages."""
    python = environment(batch)
    program = python and joinpath(os.path.dirname(python), str(batch.adapter.tool))
    return program if program and os.path.exists(program) else None


def import_path(batch: Batch) -> list[str]:
    """List the import path of the project's environment, with editables in the checked tree."""
    python = environment(batch)
    if not python:
        return []
    listed = split_lines(batch.run("-B", "-c", _PRINT_PATH, tool=python, ok=(0,)).stdout)
    directories = []
    for directory in map(Path, filter(None, listed)):
        if directory.is_relative_to(batch.home) and not directory.name.endswith("-packages"):
            directory = batch.root / directory.relative_to(batch.home)
        directories.append(str(directory))
    return directories


def turned_off(
    batch: Batch, verdicts: Mapping[str, Verdict], comment: re.Pattern[str]
) -> dict[str, Verdict]:
    """Return the verdicts, with each clean file that starts with this comment skipped."""
    skipped = Skipped(f"a comment turns {batch.adapter.name} off for the whole file")
    return {
        file: skipped if isinstance(verdict, Clean) and comment.match(batch.text(file)) else verdict
        for file, verdict in verdicts.items()
    }
