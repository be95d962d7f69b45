"""Where Python's whole-program tools run, and what they can import there."""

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
    "for each in sys.path[1:]:\n"
    "    if each.endswith('-packages') or not each.startswith(sys.base_prefix + '/lib'):\n"
    "        print(each)"
)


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
