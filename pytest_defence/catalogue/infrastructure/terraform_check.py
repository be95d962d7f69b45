"""Runs ``terraform validate`` on whole modules, in place of the recipe's ``fmt``, if asked to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import SILENT, Diagnostic, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.paths import joinpath

_NOT_LOADED = Skipped("terraform validate loads only *.tf files that are not hidden")
_UNFINISHED = NoVerdict("terraform validate stopped at an error in another file")


class TerraformCheck(Recipe):
    name = "terraform-check"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if _validates(batch):  # That reads other modules, and starts providers.
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if not _validates(batch):
            return super().check(batch)
        modules: dict[str, list[str]] = {}
        for file in batch.files:
            if re.fullmatch(r"(?s)[^.].*\.tf(?:\.json)?", os.path.basename(file)):
                modules.setdefault(os.path.dirname(file), []).append(file)
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, _NOT_LOADED)
        for directory, files in modules.items():
            verdicts |= self._validate(batch.only(files), batch.path(directory))
        return verdicts

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        return {} if _validates(batch) else super().fix(batch, unsafe=unsafe)

    def _validate(self, batch: Batch, directory: str) -> dict[str, Verdict]:
        done = batch.run(f"-chdir={directory}", *batch.settings.args, "-json", env=self._check.env)
        report = batch.json(done, done.stdout[done.stdout.find("{") :])
        found = []
        for entry in report["diagnostics"]:
            is_unplaced = entry["severity"] == "error" and "range" not in entry
            if is_unplaced or re.search(r"terraform\s+init", entry.get("detail", "")):
                reason = f"terraform validate: {_message(entry)}"
                return dict.fromkeys(batch.files, NoVerdict(reason))
            if "range" in entry:
                found.append(_diagnostic(batch, directory, entry))
        if not report["valid"]:
            return batch.judge(found, examined=(), otherwise=_UNFINISHED)
        examined = (str(diagnostic.file) for diagnostic in found)
        return batch.judge(found, examined=examined, otherwise=SILENT)


def _validates(batch: Batch) -> bool:
    return tuple(batch.settings.args[:1]) == ("validate",)


def _diagnostic(batch: Batch, directory: str, entry: Mapping[str, Any]) -> Diagnostic:
    start, end = entry["range"]["start"], entry["range"]["end"]
    return Diagnostic(
        msg=_message(entry),
        line=start["line"],
        col=start["column"],
        end_line=end["line"],
        end_col=end["column"],
        severity=entry["severity"],
        file=batch.locate(joinpath(directory, entry["range"]["filename"])),
    )


def _message(entry: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, (entry["summary"], entry.get("detail"))))
