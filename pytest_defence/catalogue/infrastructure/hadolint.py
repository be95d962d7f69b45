"""Dockerfiles, by hadolint."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Verdict

_LEVELS = ("error", "warning", "info", "style")
_USER_CONFIGS = ("~/.config/hadolint", "~/.hadolint/hadolint", "~/hadolint/config", "~/.hadolint")
_WIKIS = {
    "DL": "https://github.com/hadolint/hadolint/wiki/",
    "SC": "https://www.shellcheck.net/wiki/",
}


class Hadolint(Adapter):
    name = "hadolint"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        if config is None:
            stems = (f"{batch.getenv('XDG_CONFIG_HOME') or '~/.config'}/hadolint", *_USER_CONFIGS)
            paths = (os.path.expanduser(f"{s}.{e}") for s in stems for e in ("yaml", "yml"))
            yield from (batch.cwd / each for each in (*self.markers, *paths))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        command = (*batch.settings.args, "--format=json", *batch.args)
        done = batch.run(*command, env={"HADOLINT_FORMAT": None})
        if "Error parsing" in done.stderr:  # It then goes on with its defaults.
            raise ToolFault(f"hadolint cannot use its config: {done.stderr}")
        # From 2.15 it first reports in each format that the config names, with no line end after.
        starts = [each.start() for each in re.finditer(r'\[\{"\w+":|\[\]\s*\Z', done.stdout)]
        entries = batch.json(done, done.stdout[max(starts, default=0) :])
        if done.code and not entries:
            raise ToolFault(f"hadolint reported nothing, but {done.describe()}")
        failing = _LEVELS[: _LEVELS.index(_threshold(batch)) + 1]
        said = [_diagnostic(batch, each, each["level"] in failing) for each in entries]
        return batch.judge(said, examined=(str(each.file) for each in said), otherwise=SILENT)


def _threshold(batch: Batch) -> str:
    """The least level that fails. The exit code cannot say: it is about the whole batch."""
    import yaml

    chosen = option(batch.settings.args, "-t", "--failure-threshold")
    named = option(batch.settings.args, "-c", "--config")
    for name in filter(None, (named, *batch.adapter.markers)):
        if not chosen and (batch.cwd / name).is_file():
            chosen = (yaml.safe_load((batch.cwd / name).read_bytes()) or {}).get(
                "failure-threshold"
            )
            break
    chosen = chosen or batch.getenv("HADOLINT_FAILURE_THRESHOLD")
    return chosen if chosen and chosen in _LEVELS else "info"


def _diagnostic(batch: Batch, entry: Mapping[str, Any], fails: bool) -> Diagnostic:
    code = entry["code"]
    wiki = None if code == "DL1000" else _WIKIS.get(code[:2])
    return Diagnostic(
        msg=entry["message"],
        line=entry["line"] or None,
        code=code,
        severity="error" if fails else "warning" if entry["level"] == "warning" else "info",
        file=batch.locate(entry["file"]),
        see_also=wiki and wiki + code,
    )
