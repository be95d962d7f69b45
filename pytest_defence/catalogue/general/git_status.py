"""How each file differs from the last commit. It measures, and never fails a file."""

from __future__ import annotations

import os
from collections.abc import Mapping

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Skipped, Verdict
from pytest_defence.system.process import Completed


class GitStatus(Adapter):
    name = "git-status"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        head = _git(batch, "rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1, 128))
        if "not a git repository" in head.stderr:
            return dict.fromkeys(batch.files, Skipped("it is not in a git repository"))
        if head.code == 128:
            raise ToolFault(f"git {head.describe()}")
        if head.code:  # Before the first commit, everything differs from the empty tree.
            head = _git(batch, "hash-object", "-t", "tree", os.devnull)
        base = head.stdout.strip()
        listed = _records(batch, "ls-files", "-t", "--cached", "--others")
        total = _deltas(batch, "diff-index", *batch.settings.args, base)
        staged, unstaged = (
            _deltas(batch, "diff-index", "--cached", base),
            _deltas(batch, "diff-files"),
        )
        verdicts: dict[str, Verdict] = {}
        for tag, _, file in (record.partition(" ") for record in listed):
            if tag == "?":
                state, (added, removed) = "untracked", (_count_lines(batch.read(file)), 0)
            else:
                state = "staged" if file in staged else "clean"
                if file in unstaged:
                    state = "modified"
                added, removed = total.get(file, (0, 0))
            metrics = {"state": state, "lines_added": added, "lines_removed": removed}
            verdicts[file] = Clean(metrics=metrics)
        return verdicts


def _git(batch: Batch, *args: str, ok: tuple[int, ...] = (0,)) -> Completed:
    env = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}
    return batch.run("-C", str(batch.root), "--literal-pathspecs", *args, ok=ok, env=env)


def _records(batch: Batch, command: str, *args: str) -> list[str]:
    return _git(batch, command, "-z", *args, "--", *batch.files).stdout.split("\0")[:-1]


def _deltas(batch: Batch, command: str, *args: str) -> dict[str, tuple[int, int]]:
    """Count the lines added and removed, by file. A binary file has none of either."""
    records = _records(batch, command, "--numstat", "--relative", "--no-renames", *args)
    rows = (record.split("\t", 2) for record in records)
    return {file: (0, 0) if plus == "-" else (int(plus), int(minus)) for plus, minus, file in rows}


def _count_lines(data: bytes) -> int:
    return 0 if b"\0" in data or not data else data.count(b"\n") + (not data.endswith(b"\n"))
