"""Paths as a code host sees them."""

from __future__ import annotations

from pathlib import Path

from pytest_defence.config.load import repository_root


def repository_prefix(project_root: Path) -> str:
    """What turns a project-relative name into one relative to the repository."""
    return "".join(
        f"{part}/" for part in project_root.relative_to(repository_root(project_root)).parts
    )
