"""Runs pydoclint's recipe, unless the tool would silently pass over a broken config."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, read_data
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.errors import ToolFault
from pytest_defence.model import Verdict


class Pydoclint(Recipe):
    name = "pydoclint"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        config = batch.cwd / (option(batch.settings.args, "--config") or "pyproject.toml")
        if config.suffix == ".toml" and config.is_file() and read_data(config) is None:
            raise ToolFault(f"{config.name} is not valid TOML, so pydoclint would use its defaults")
        return super().check(batch)
