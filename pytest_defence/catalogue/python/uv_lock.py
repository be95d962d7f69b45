"""Ties each ``uv.lock`` to its project: the manifest beside it, its members and its hook."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import Skipped, Verdict
from pytest_defence.system.paths import joinpath, normpath

_LOCAL_SOURCE = re.compile(r'^source = \{ (?:editable|virtual|directory) = "(.+)" \}', re.MULTILINE)


class UvLock(Recipe):
    name = "uv-lock"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        (file,) = batch.files
        if not Path(batch.path(file)).with_name("pyproject.toml").is_file():
            return {file: Skipped("no pyproject.toml is beside it")}  # uv would look further up.
        return super().check(batch)

    def split_hook_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """Limit the validator to the hook's one project, since it would take every lock file."""
        project, kept, words = ".", [], iter(args)
        for word in words:
            flag, equals, value = word.partition("=")
            if flag in ("--project", "--directory"):
                project = joinpath(project, value if equals else next(words, ""))
            else:
                kept.append(word)
        return kept, [f"{project}/uv.lock"]

    def depends_on(self, batch: Batch, file: str) -> Iterable[Path]:
        directory = os.path.dirname(batch.path(file))
        members = _LOCAL_SOURCE.findall(batch.text(file))
        return [Path(normpath(f"{directory}/{member}/pyproject.toml")) for member in members]
