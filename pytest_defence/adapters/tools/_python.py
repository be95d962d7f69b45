"""What the adapters of Python's tools share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pytest_defence.adapters.batch import Batch

PYTHON_VARIABLE = "DEFENCE_PYTHON"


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


def option(args: Sequence[str], *names: str) -> str | None:
    """The last value given to an option, as ``--name value`` or ``--name=value``."""
    value = None
    for word, following in zip(args, (*args[1:], None), strict=False):
        name, equals, attached = word.partition("=")
        if name in names:
            value = attached if equals else following
    return value
