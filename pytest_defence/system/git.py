"""What the engine asks git."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_defence.errors import ToolFault, UsageError
from pytest_defence.system import process
from pytest_defence.system.process import Completed
from pytest_defence.text import tidy

_TIMEOUT = 600
_UNTRACKED = ("--others", "--exclude-standard")
_UNREADABLE = re.compile(r"(?m)^warning: could not open directory '(.*)': ")


def listed_files(directory: str | Path, unreadable: Callable[[str], object]) -> Iterator[str]:
    """Tracked and untracked files that git does not ignore; none, where git cannot say.

    Finding the untracked ones takes git a walk of the tree, which goes on while the caller
    looks at the tracked ones. ``unreadable`` is told each directory that git could not open.
    """

    def ask(*args: str) -> list[str] | None:
        try:
            done = _git(directory, "ls-files", "-z", *args)
        except ToolFault:
            return None
        for name in _UNREADABLE.findall(done.stderr):
            unreadable(name)
        return _names(done) if done.code == 0 else None

    answers: list[list[str] | None] = []
    walk = threading.Thread(target=lambda: answers.append(ask(*_UNTRACKED)), daemon=True)
    walk.start()
    tracked = ask("--cached")
    yield from tracked or ()
    walk.join()
    untracked = answers[0] if answers else None
    if tracked is not None and untracked is None:
        raise UsageError(f"git could not list the untracked files in {directory}")
    yield from untracked or ()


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
        *_names(ask("ls-files", "-z", *_UNTRACKED)),
    }


def _git(cwd: str | Path, *args: str) -> Completed:
    env = process.environment({"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"})
    return process.run(["git", *args], cwd=cwd, env=env, timeout=_TIMEOUT)


def _names(done: Completed) -> list[str]:
    return os.fsdecode(done.stdout.encode("utf-8", "surrogateescape")).split("\0")[:-1]
