"""Gives Bandit the project's configs, which it does not look for when it is given files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import config_in, option, text_of
from pytest_defence.adapters.inputs import Landmark
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import Diagnostic
from pytest_defence.system.paths import joinpath

_INI = {".bandit": r"^\[bandit\]"}
# A .bandit that is not INI is YAML, as --configfile takes.
_CONFIGS = {
    "pyproject.toml": r"^\[tool\.bandit\b",
    ".bandit": r"\A(?![\s\S]*^\[bandit\])[\s\S]*^\w+:",
}
_DEFAULT_EXCLUDES = (".svn", "CVS", ".bzr", ".hg", ".git", "__pycache__", ".tox", ".eggs", "*.egg")


class Bandit(Recipe):
    name = "bandit"

    def arguments(self, batch: Batch) -> list[str]:
        return [*super().arguments(batch), *_config_options(batch)]

    def depends_on(self, batch: Batch, file: str) -> Iterator[Landmark]:
        # An exclude that is no directory where Bandit runs covers any path that holds its text.
        for name in _DEFAULT_EXCLUDES:
            if name in file:
                yield Landmark(joinpath(batch.cwd, f"{name}/"))

    def refine(self, batch: Batch, remark: Remark) -> Diagnostic:
        found = super().refine(batch, remark)
        # For an argument of a call, it gives that argument's line, but the column of the call.
        if remark.look_up("line_range.0") not in ("", str(found.line)):
            return replace(found, col=None)
        return found


def _config_options(batch: Batch) -> list[str]:
    if option(batch.settings.args, "-c", "--configfile", "--ini"):
        return []
    ini, config = config_in(batch.cwd, _INI), config_in(batch.cwd, _CONFIGS)
    options = [f"--ini={ini.name}"] if ini else []
    if config and not re.search(r"(?m)^configfile\b", text_of(ini)):
        options.append(f"--configfile={config.name}")
    return options
