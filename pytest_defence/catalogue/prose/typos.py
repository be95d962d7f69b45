"""Runs typos' recipe on text, and has typos check only the name of a binary file.

That is what it does when it walks a project. It reads any file that it is handed as text.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import config_in, first_config, option, text_in_tree
from pytest_defence.adapters.exclusions import hidden, in_ignore_files, walks
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.settings import DEFAULT_MAX_FILE_BYTES
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.model import Clean, Skipped, Verdict, says_nothing
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import Globs

_CONFIGS = dict.fromkeys(("typos.toml", "_typos.toml", ".typos.toml"), r"\S") | {
    "Cargo.toml": r"^\[\w+\.metadata\.typos\b",
    "pyproject.toml": r"^\[tool\.typos\b",
}
_EXCLUDED = Skipped("excluded by typos' configuration", ignored=True)
_NAMES_ONLY = "--no-check-files"


class Typos(Recipe):
    name = "typos"

    def also_checks(self, batch: Batch) -> list[str]:
        binaries = self._binaries(batch)
        if not binaries or "--no-check-filenames" in batch.settings.args:
            return []
        if not _table(batch, "default").get("check-filename", True):
            return []
        missed = self.reasons_to_skip(batch.only(binaries))
        found = (file for file in binaries if file not in missed)
        with contextlib.suppress(OSError):
            return [file for file in found if batch.tree.size(file) <= DEFAULT_MAX_FILE_BYTES]
        return []

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        if not walks(batch):
            return {}
        walk, args = _table(batch, "files"), set(batch.settings.args)
        reasons: dict[str, str] = {}
        if walk.get("ignore-hidden", True) and "--hidden" not in args:
            reasons |= dict.fromkeys(hidden(batch), "typos passes over hidden files")
        obeys_dot_files = walk.get("ignore-dot", walk.get("ignore-files", True))
        if obeys_dot_files and args.isdisjoint(("--no-ignore", "--no-ignore-dot")):
            reasons |= dict.fromkeys(in_ignore_files(batch, ".ignore"), "an .ignore file names it")
        if isinstance(excludes := walk.get("extend-exclude"), list):
            globs = Globs(map(str, excludes), "gitignore")
            excluded = (file for file in batch.files if _is_excluded(globs, batch.arg(file)[2:]))
            reasons |= dict.fromkeys(excluded, _EXCLUDED.reason)
        return reasons

    def arguments(self, batch: Batch) -> list[str]:
        args = super().arguments(batch)
        # With this it obeys the config nearest to each file. In a walk it reads only one.
        if args or not (walks(batch) and config_in(batch.cwd, _CONFIGS)):
            args.append("--force-exclude")
        return [*args, _NAMES_ONLY] if self._binaries(batch.only(batch.files[:1])) else args

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        binaries = batch.only(self._binaries(batch))
        verdicts = dict(super().check(batch.only(f for f in batch.files if not binaries.has(f))))
        if not binaries.files:
            return verdicts
        # No bad example can prove that a name was checked, so typos is asked for its list.
        args = [word for word in self.arguments(binaries) if word not in ("--binary", _NAMES_ONLY)]
        flags = (*args, "--binary", "--files")
        listed = set(
            map(batch.find, split_lines(batch.run(*flags, *binaries.args, ok=(0,)).stdout))
        )
        for file, verdict in super().check(binaries).items():
            if says_nothing(verdict):
                verdicts[file] = Clean() if file in listed else _EXCLUDED
            else:
                verdicts[file] = verdict
        return verdicts

    def _binaries(self, batch: Batch) -> list[str]:
        if not walks(batch):
            return []
        texts = set(self.types.filter(list(batch.files), batch.tree))
        return [file for file in batch.files if file not in texts]


def _table(batch: Batch, name: str) -> dict[str, Any]:
    """Return a table of the config that a walk reads. It is empty if that is absent or broken."""
    config, text = first_config(batch, _CONFIGS) or (batch.cwd, "")
    if named := option(batch.settings.args, "-c", "--config"):
        config, text = batch.cwd / named, text_in_tree(batch, batch.cwd / named)
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        settings = parse_toml_cached(text)
        if config.name == "pyproject.toml":
            settings = settings["tool"]["typos"]
        elif config.name == "Cargo.toml":
            is_shared = "typos" in settings.get("workspace", {}).get("metadata", ())
            settings = settings["workspace" if is_shared else "package"]["metadata"]["typos"]
        return dict(settings[name])
    return {}


def _is_excluded(globs: Globs, file: str) -> bool:
    directories = [f"{parent}/" for parent in PurePosixPath(file).parents[:-1]]
    return any(map(globs.decide, (*directories, file)))
