"""What the engine asks git."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence import process
from pytest_defence.errors import ToolFault, UsageError
from pytest_defence.process import Completed
from pytest_defence.text import tidy

_TIMEOUT = 600


def listed_files(directory: str | Path) -> list[str]:
    """Tracked and untracked files that git does not ignore. None, where git cannot say."""
    try:
        done = _git(directory, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except ToolFault:
        return []
    return _names(done) if done.code == 0 else []


def changed_files(root: Path, ref: str) -> set[str]:
    """Files changed since the merge base with ``ref``: committed or not, deleted ones too."""

    def ask(*args: str) -> Completed:
        try:
            done = _git(root, *args)
        except ToolFault as fault:
            raise UsageError(f"since {ref!r}: {fault}") from None
        if done.code:
            cause = tidy(done.stderr) or "it shares no commit with HEAD (is the clone shallow?)"
            raise UsageError(f"since {ref!r}: {cause}")
        return done

    base = ask("merge-base", "--end-of-options", ref, "HEAD").stdout.strip()
    diff = ("diff", "--name-only", "--no-renames", "--relative", "-z")
    return {
        *_names(ask(*diff, base, "--")),
        *_names(ask(*diff, "--cached", base, "--")),
        *_names(ask("ls-files", "-z", "--others", "--exclude-standard")),
    }


def _git(cwd: str | Path, *args: str) -> Completed:
    env = process.environment({"GIT_OPTIONAL_LOCKS": "0"})
    return process.run(["git", *args], cwd=cwd, env=env, timeout=_TIMEOUT)


def _names(done: Completed) -> list[str]:
    return os.fsdecode(done.stdout.encode("utf-8", "surrogateescape")).split("\0")[:-1]
