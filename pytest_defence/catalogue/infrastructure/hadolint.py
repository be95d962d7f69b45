"""Applies hadolint's failure threshold to each finding. Its exit code is about the whole batch."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, read_data
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import Diagnostic

_LEVELS = ("error", "warning", "info", "style")
_WIKIS = {
    "DL": "https://github.com/hadolint/hadolint/wiki/",
    "SC": "https://www.shellcheck.net/wiki/",
}


class Hadolint(Recipe):
    name = "hadolint"

    def refine(self, batch: Batch, remark: Remark) -> Diagnostic:
        found = super().refine(batch, remark)
        threshold = batch.once(_threshold, "failure-threshold")
        if remark.look_up("level") in _LEVELS[: _LEVELS.index(threshold) + 1]:
            found = replace(found, severity="error")
        return replace(found, see_also=_link(str(found.code)))


def _threshold(batch: Batch, key: str) -> str:
    """Return the least level that fails: from ``args``, the config or the environment."""
    args = batch.settings.args
    names = filter(None, (option(args, "-c", "--config"), *batch.adapter.markers))
    config = next(filter(Path.is_file, (batch.cwd / name for name in names)), None)
    settings = read_data(config) if config else None
    configured = settings.get(key) if isinstance(settings, dict) else None
    given = option(args, "-t", f"--{key}")
    level = given or configured or batch.getenv("HADOLINT_FAILURE_THRESHOLD")
    return str(level) if level in _LEVELS else "info"


def _link(code: str) -> str | None:
    if code == "DL1000" or code[:2] not in _WIKIS:  # A parse error has no page.
        return None
    return _WIKIS[code[:2]] + code
