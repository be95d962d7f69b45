"""Adds to a request what pre-commit and prek know and do not pass as file names."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence.engine.changes import Changes
from pytest_defence.engine.request import Request, Target
from pytest_defence.system import git
from pytest_defence.system.paths import joinpath, slashed


def from_runner(request: Request, root: Path) -> Request:
    """Take the request's paths, and the files that the commit or push deletes, as the changes."""
    named = request.targets or ()
    paths = {slashed(target.path): True for target in named} | dict.fromkeys(_deleted(root), True)
    request = request._replace(
        targets=(Target(root), *named), changes=Changes(paths), affected=False
    )
    if "PRE_COMMIT_REMOTE_NAME" in os.environ:
        return request._replace(stage="pre-push")
    if "GIT_INDEX_FILE" in os.environ:
        return request._replace(stage="pre-commit")
    return request


def _deleted(root: Path) -> list[str]:
    top = git.repository_root(root)
    if not git.head(top):
        return []
    start, end = os.getenv("PRE_COMMIT_FROM_REF"), os.getenv("PRE_COMMIT_TO_REF")
    compared = ("--end-of-options", f"{start}...{end}") if start and end else ("--cached",)
    flags = ("--name-only", "--no-renames", "--diff-filter=D", "-z")
    output = git.ask("--from-runner", top, "diff", *flags, *compared, "--")
    return [joinpath(top, name) for name in git.records(output)]
