"""Holds the options that the server was started with, and the limits of one call."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pytest_defence.workspace import Workspace

MAX_FILES = 50
MAX_FILE_BYTES = 2**20
MAX_REQUEST_BYTES = 4 * 2**20
MAX_PATH_LENGTH = 1024
RESPONSE_BYTES = 28_000
"""About 8,000 tokens of JSON."""
DEADLINE_SECONDS = 50.0
"""Many clients give up after a minute, and an answer that names the deadline is more use."""


@dataclass(frozen=True)
class Options:
    directory: Path
    impact: bool = True
    deadline: float = DEADLINE_SECONDS

    def workspace(self) -> Workspace:
        """Load the workspace anew for a call, so that a change to the config needs no restart."""
        return Workspace.load(self.directory)


def file_limit(workspace: Workspace) -> int:
    return min(MAX_FILE_BYTES, workspace.main.config.max_file_bytes)
