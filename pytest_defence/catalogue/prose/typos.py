"""Runs typos' recipe on text, and has typos check only the name of a binary file.

That is what it does when it walks a project. It reads any file that it is handed as text.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import first_config
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.settings import Config
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.model import Clean, Skipped, Verdict, says_nothing
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import Globs

_CONFIGS = dict.fromkeys(("typos.toml", "_typos.toml", ".typos.toml"), r"\S") | {
    "pyproject.toml": r"^\[tool\.typos\b"
}
_NAMES_ONLY = "--no-check-files"


class Typos(Recipe):
    name = "typos"

    def also_checks(self, batch: Batch) -> list[str]:
        binaries = self._binaries(batch)
        if not binaries or "--no-check-filenames" in batch.settings.args:
            return []
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            settings = _settings(batch)
            if not settings.get("default", {}).get("check-filename", True):
                return []
            walk = settings.get("files", {})
            hides = walk.get("ignore-hidden", True) and "--hidden" not in batch.settings.args
            excludes = [".*"] if hides else []
            globs = Globs([*excludes, *walk.get("extend-exclude", ())], "gitignore")
            return [
                file
                for file in binaries
                if not _is_excluded(globs, file) and batch.tree.size(file) <= Config.max_file_bytes
            ]
        return []

    def arguments(self, batch: Batch) -> list[str]:
        args = super().arguments(batch)
        return [*args, _NAMES_ONLY] if self._binaries(batch.only(batch.files[:1])) else args

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        binaries = batch.only(self._binaries(batch))
        verdicts = dict(super().check(batch.only(f for f in batch.files if not binaries.has(f))))
        if not binaries.files:
            return verdicts
        # No bad example can prove that a name was checked, so typos is asked for its list.
        args = [word for word in super().arguments(batch) if word != "--binary"]
        flags = (*args, "--force-exclude", "--binary", "--files")
        listed = set(
            map(batch.find, split_lines(batch.run(*flags, *binaries.args, ok=(0,)).stdout))
        )
        excluded = Skipped("excluded by typos' configuration", ignored=True)
        for file, verdict in super().check(binaries).items():
            if says_nothing(verdict):
                verdicts[file] = Clean() if file in listed else excluded
            else:
                verdicts[file] = verdict
        return verdicts

    def _binaries(self, batch: Batch) -> list[str]:
        if not walks(batch):
            return []
        texts = set(self.types.filter(list(batch.files), batch.tree))
        return [file for file in batch.files if file not in texts]


def _settings(batch: Batch) -> dict[str, Any]:
    if not (found := first_config(batch, _CONFIGS)):
        return {}
    config, text = found
    document = parse_toml_cached(text)
    return dict(document["tool"]["typos"]) if config.name == "pyproject.toml" else document


def _is_excluded(globs: Globs, file: str) -> bool:
    directories = [f"{parent}/" for parent in PurePosixPath(file).parents[:-1]]
    return any(map(globs.decide, (*directories, file)))
