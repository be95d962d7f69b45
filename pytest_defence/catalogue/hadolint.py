"""Dockerfiles, by hadolint. Its report names no clean file, so each run ends with a bad one."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._source import option
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Verdict

_LEVELS = ("error", "warning", "info", "style")
_WIKIS = {
    "DL": "https://github.com/hadolint/hadolint/wiki/",
    "SC": "https://www.shellcheck.net/wiki/",
}


class Hadolint(ReadOnlyTool):
    name = "hadolint"
    match = (
        "{Dockerfile,Containerfile}",
        "Dockerfile.*",
        "*.{Dockerfile,dockerfile}",
        "!*.dockerignore",
    )
    summary = "Dockerfiles must pass hadolint."
    tool = "hadolint"
    install = "brew install hadolint, or see https://github.com/hadolint/hadolint#install"
    markers = (".hadolint.yaml", ".hadolint.yml")
    suppressions = (r"#\s*hadolint\s+(?:global\s+|stage\s+)?ignore\s*=",)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        with tempfile.TemporaryDirectory() as scratch:
            canary = Path(scratch, "Dockerfile")
            canary.write_text("this is no instruction\n")
            command = (*batch.settings.args, "--format=json", *batch.args, str(canary))
            done = batch.run(*command, env={"HADOLINT_FORMAT": None})
        if "Error parsing" in done.stderr:  # It then goes on with its defaults.
            raise ToolFault(f"hadolint cannot use its config: {done.stderr}")
        # From 2.15 it first reports in each format that the config names, with no line end after.
        starts = [each.start() for each in re.finditer(r'\[\{"\w+":', done.stdout)]
        report = batch.json(done, done.stdout[max(starts, default=0) :])
        entries = [each for each in report if each["file"] != str(canary)]
        if len(entries) == len(report):
            raise ToolFault("hadolint accepted a file that is no Dockerfile")
        failing = _LEVELS[: _LEVELS.index(_threshold(batch)) + 1]
        said = [_diagnostic(batch, each, each["level"] in failing) for each in entries]
        return batch.judge(said, examined=batch.files)


def _threshold(batch: Batch) -> str:
    """The least level that fails. The exit code cannot say: it is about the whole batch."""
    import yaml

    chosen = option(batch.settings.args, "-t", "--failure-threshold")
    for name in filter(None, (option(batch.settings.args, "-c", "--config"), *Hadolint.markers)):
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
