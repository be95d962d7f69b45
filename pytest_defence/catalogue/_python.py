"""What the adapters of Python's tools share."""

from __future__ import annotations

import os
import re
from pathlib import Path

from pytest_defence.adapters.base import Batch

PYTHON_VARIABLE = "DEFENCE_PYTHON"
LEADING_TYPE_IGNORE = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*?[ \t]*#\s*type:\s*ignore\b")
"""Before any code, this comment silences a type checker for the whole file."""


def interpreter(batch: Batch) -> str:
    """The project's Python, which need not be the one that runs us."""
    if chosen := batch.getenv(PYTHON_VARIABLE):
        return batch.which(chosen)
    if "PATH" not in batch.settings.env:
        inside = Path(os.path.relpath(batch.cwd, batch.root))
        environments = [
            batch.home / directory / name
            for directory in (inside, *inside.parents)
            for name in (".venv", "venv")
        ]
        for environment in filter(None, (*environments, batch.getenv("VIRTUAL_ENV"))):
            if os.path.exists(python := f"{environment}/bin/python"):
                return python
    return batch.which("python3")
