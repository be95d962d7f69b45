"""Catching a command that rewrites the files that it was only to check."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.attempt import attempt
from pytest_defence.errors import ToolFault
from pytest_defence.model import NoVerdict
from pytest_defence.system.files import Version, read_version, write_in_place, write_version
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten
from pytest_defence.tree.scratch import Scratch


class Watch:
    """What a batch's files held before the command ran."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._paths = {file: Path(realpath(batch.path(file))) for file in batch.files}
        self._before: dict[str, Version] = {}
        for file, path in self._paths.items():
            with contextlib.suppress(OSError):  # The command will say that it cannot read it.
                self._before[file] = read_version(path)

    def verdict(self, scratch: Scratch) -> NoVerdict | None:
        """Why the validator must stop, if it is the one that has changed them.

        Someone may have saved a file meanwhile, so the command is tried on a copy of what was
        there. A file is put back only if it holds just what the command makes of that copy.
        """
        batch = self._batch
        now = {f: read_version(self._paths[f]) for f, v in self._before.items() if v.kind == "file"}
        old = {f: self._before[f] for f, v in now.items() if not v.reads_as(self._before[f])}
        if not old:
            return None
        mirror = scratch.planted({file: each.data for file, each in old.items()})
        with contextlib.suppress(ToolFault):
            attempt(batch.only(old).on(mirror))
        made = {file: read_version(mirror.root / file) for file in old}
        rewritten = [file for file in old if not made[file].reads_as(old[file])]
        if not rewritten:
            return None
        undone = [
            file for file in rewritten if read_version(self._paths[file]).reads_as(made[file])
        ]
        for file in undone:
            if (path := self._paths[file]).is_file() and path.stat().st_nlink > 1:
                write_in_place(path, old[file].data)
            else:
                write_version(path, old[file], os.urandom(4).hex())
        left = [file for file in rewritten if file not in undone]
        fate = f"It changed {flatten(', '.join(left))}" if left else "Its changes were undone"
        return NoVerdict(
            f"{batch.settings.name} rewrites the files that it is given, so it was stopped. "
            'Set output = "rewrite" to run it on copies, and types = "text" if it is only for '
            f"text. {fate}"
        )
