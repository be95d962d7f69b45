"""Rector, as a dry run: a change that it would make is a finding."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.parser import problem
from pytest_defence.catalogue.php._common import configured
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Fix, NoVerdict, Patch, Skipped, Verdict

_NO_CONFIG = Skipped("rector has no config. Add rector.php")
_LEFT_OUT = Skipped("rector leaves it out: by its config, its extension or a short open tag")
_FLAGS = ("--clear-cache", "--no-progress-bar")


class Rector(Adapter):
    name = "rector"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        if not (configured(batch) or option(batch.settings.args, "-c", "--config")):
            return dict.fromkeys(batch.files, _NO_CONFIG)
        command = ("process", *batch.settings.args, "--dry-run", *_FLAGS)
        done = batch.run(*command, "--output-format=json", *batch.args, ok=(0, 1, 2))
        report = batch.json(done)
        verdicts: dict[str, Verdict] = {
            batch.locate(name): change({}) for name in report.get("changed_files", ())
        }
        verdicts |= {batch.locate(e["file"]): change(e) for e in report.get("file_diffs", ())}
        verdicts |= dict(_error(batch, each) for each in report.get("errors", ()))
        if "totals" not in report or (done.code and not verdicts):
            raise ToolFault(f"rector {done.describe()}")
        if not (quiet := batch.only(f for f in batch.files if f not in verdicts)).files:
            return verdicts
        # JSON output turns off the log, which alone tells a clean file from one that was left out.
        log = batch.run(*command, "--debug", *quiet.args, ok=(0, 2)).stdout
        opened = set(map(batch.find, re.findall(r"(?m)^\[file\] (.*)", log)))
        return verdicts | {file: Clean() if file in opened else _LEFT_OUT for file in quiet.files}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            batch.run("process", *batch.settings.args, *_FLAGS, *batch.args, ok=(0,))
        return patches


def change(entry: Mapping[str, Any]) -> Finding:
    """Rector does not say which rule made which hunk, so each is placed at the first change."""
    diff = entry.get("diff") or ""
    hunk = re.search(r"(?m)^@@ -(\d+)[^\n]*\n((?: [^\n]*\n)*)", diff)
    line = int(hunk[1]) + hunk[2].count("\n") if hunk else None
    rules = [each.rpartition("\\")[2] for each in entry.get("applied_rectors", ())]
    mend = Fix("run rector process")
    said = (
        Diagnostic(f"{rule or 'rector'} would change the file", line, code=rule, fix=mend)
        for rule in rules or [None]
    )
    return Finding(tuple(said), diff=diff or None)


def _error(batch: Batch, entry: Mapping[str, Any]) -> tuple[str, Verdict]:
    file, message = batch.find(entry.get("file") or ""), entry["message"]
    if not (file and batch.has(file)):
        raise ToolFault(f"rector failed: {message}")
    if "Syntax error" in message:
        return file, problem(message, entry.get("line"))
    return file, NoVerdict(f"rector failed: {message}")
