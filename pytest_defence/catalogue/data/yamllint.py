"""Reads yamllint's configs, for the files that they name and the rules that they turn off."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data, settings_where_it_runs, text_of
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.tree.globs import Globs

_YAML_FILES = ("*.yaml", "*.yml", ".yamllint")


class Yamllint(Recipe):
    name = "yamllint"

    def also_checks(self, batch: Batch) -> list[str]:
        if not walks(batch):
            return []
        settings = settings_where_it_runs(batch, ".yaml", ("-c", "--config-file"), ["yaml-files"])
        patterns = settings.get("yaml-files")
        if not isinstance(patterns, list):
            patterns = _YAML_FILES
        globs = Globs(map(str, patterns), "gitignore")
        return [file for file in batch.files if globs.decide(file.rpartition("/")[2])]

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        others = set(batch.files).difference(self.also_checks(batch)) if walks(batch) else ()
        return dict.fromkeys(others, "yamllint's yaml-files leaves it out")

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        configs = [read_data(config)] if config else _inline_configs(batch)
        for settings in configs:
            yield from (batch.cwd / name for name in _named_files(settings))
        # A list of patterns to ignore comes here too, and need not be YAML.
        if configs == [None] and re.search("extends|ignore-from-file", text_of(config)):
            yield UNKNOWN

    def is_idle(self, config: Path) -> bool:
        settings = read_data(config)
        if not isinstance(settings, dict) or "extends" in settings:
            return False
        rules = settings.get("rules")
        return isinstance(rules, dict) and all(
            rule in ("disable", False) for rule in rules.values()
        )


def _inline_configs(batch: Batch) -> list[Any]:
    """Parse each of ``args`` that may be the value of ``--config-data``."""
    configs = []
    for word in batch.settings.args:
        if ":" in word:
            import yaml

            with contextlib.suppress(yaml.YAMLError):
                configs.append(yaml.safe_load(re.sub(r"^(?:-s?d|--[\w-]+=)", "", word)))
    return configs


def _named_files(settings: Any) -> Iterator[str]:
    """Yield the files that a config or one of its rules extends, or takes patterns from."""
    if not isinstance(settings, dict):
        return
    rules = settings.get("rules")
    tables = [settings, *rules.values()] if isinstance(rules, dict) else [settings]
    for table in tables:
        if isinstance(table, dict):
            for value in (table.get("extends"), table.get("ignore-from-file")):
                names = value if isinstance(value, list) else [value]
                yield from (name for name in names if isinstance(name, str))
