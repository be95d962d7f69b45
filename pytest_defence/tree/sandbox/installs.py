"""Repairing an environment into which a command has installed the sandbox's copy of the project.

``pip install -e .`` and ``uv sync`` write through the link to the real environment. Left alone,
that would import the sandbox's files from then on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

from pytest_defence.system import programs
from pytest_defence.system.files import TICK_NS

_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "*-info/direct_url.json")
_LARGEST_SCRIPT = 2**16


def repair_installs(
    environment: Path, to_real_paths: Callable[[bytes], bytes], since_ns: int
) -> None:
    """Point whatever was installed after ``since_ns`` at the real project, and not at its copy."""
    for libraries in environment.glob(programs.LIBRARIES):
        if libraries.stat().st_mtime_ns < since_ns - TICK_NS:
            continue
        pointers = [path for pattern in _POINTERS for path in libraries.glob(pattern)]
        for path in (*pointers, *environment.glob(f"{programs.SCRIPTS}/*")):
            with contextlib.suppress(OSError):  # It is a directory, or is not ours to write.
                if path.stat().st_size <= _LARGEST_SCRIPT:
                    data = path.read_bytes()
                    if (repaired := to_real_paths(data)) != data:
                        path.write_bytes(repaired)
