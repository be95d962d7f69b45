"""Paths as a code host sees them."""

from __future__ import annotations

import os
from pathlib import Path


def repository_root(project_root: Path) -> Path:
    """The top of the repository, which may lie above the project."""
    above = (project_root, *project_root.parents)
    return next((each for each in above if os.path.exists(each / ".git")), project_root)


def repository_prefix(project_root: Path) -> str:
    """What turns a project-relative name into one relative to the repository."""
    return "".join(
        f"{part}/" for part in project_root.relative_to(repository_root(project_root)).parts
    )
