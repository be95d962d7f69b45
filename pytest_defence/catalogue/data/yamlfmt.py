"""Runs yamlfmt's recipe on the files that it would collect by its config."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import settings_where_it_runs
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.system.paths import normpath
from pytest_defence.tree.globs import Globs, literal


class Yamlfmt(Recipe):
    name = "yamlfmt"

    def also_checks(self, batch: Batch) -> list[str]:
        globs = _collected(batch)
        return [file for file in batch.files if globs and globs.matches(batch.arg(file)[2:])]

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        reasons: dict[str, str] = {}
        for pattern in _strings(_settings(batch), "regex_exclude"):
            with contextlib.suppress(re.error):  # It may be one that only Go can read.
                matching = (file for file in batch.files if re.search(pattern, batch.text(file)))
                reasons |= dict.fromkeys(matching, "yamlfmt's regex_exclude leaves it out")
        if _collected(batch):
            others = set(batch.files).difference(self.also_checks(batch))
            reasons |= dict.fromkeys(others, "yamlfmt's include or extensions leave it out")
        return reasons


def _settings(batch: Batch) -> dict[str, Any]:
    keys = ("include", "extensions", "regex_exclude")
    return settings_where_it_runs(batch, ".yaml", ("-conf", "--conf"), keys)


def _strings(settings: dict[str, Any], key: str) -> list[str]:
    value = settings.get(key)
    return list(map(str, value)) if isinstance(value, list) else []


def _collected(batch: Batch) -> Globs:
    """Return globs for the files that the config chooses, or none if it makes no choice."""
    settings = _settings(batch) if walks(batch) else {}
    include, extensions = _strings(settings, "include"), _strings(settings, "extensions")
    mode = settings.get("match_type") or ("doublestar" if settings.get("doublestar") else None)
    if mode == "doublestar":
        return Globs(f"/{normpath(glob)}" for glob in include)
    if mode == "gitignore" or not (include or extensions):
        return Globs()
    globs = []
    for path in include or ["."]:
        start = f"/{literal(normpath(path))}".removesuffix("/.")
        if batch.tree.kind(batch.cwd / path) == "file":
            globs.append(start)
        else:
            globs += (f"{start}/**/*{ending}" for ending in extensions or (".yaml", ".yml"))
    return Globs(globs)
