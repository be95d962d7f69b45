"""Runs basedpyright as pyright, with its stricter defaults and without updating its baseline."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import args_without, option, text_of
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.python.pyright import Pyright
from pytest_defence.errors import ToolFault
from pytest_defence.model import Severity
from pytest_defence.system.process import Completed

_BASELINE = ".basedpyright/baseline.json"
_NAMED_BASELINE = re.compile(r"""\bbaselineFile"?\s*[=:]\s*["']([^"']+)""")
# With --level, a report in JSON exits 1 for the warnings that it leaves out.
_DROPPED_OPTIONS = ("--baselinemode", "--gitlabcodequality", "--level")


class BasedPyright(Pyright):
    name = "basedpyright"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:
            yield batch.cwd / (option(batch.settings.args, "--baselinefile") or _BASELINE)
        else:
            yield from (config.parent / name for name in _NAMED_BASELINE.findall(text_of(config)))

    def config(self, batch: Batch) -> dict[str, Any]:
        config = super().config(batch)
        is_based = config.get("typeCheckingMode", "recommended") in ("recommended", "all")
        return {"failOnWarnings": is_based, "enableTypeIgnoreComments": not is_based, **config}

    def run(self, batch: Batch) -> Completed:
        args = (
            *args_without(batch, ["--writebaseline"], _DROPPED_OPTIONS),
            "--baselinemode=discard",
        )
        done = super().run(replace(batch, settings=batch.settings._replace(args=args)))
        if complaint := re.search(r"(?m)^failed to parse baseline file.*", done.stderr):
            raise ToolFault(f"basedpyright {complaint[0]}")
        return done._replace(stdout=re.sub(r"\Abaseline file is outdated.*", "", done.stdout))

    def failing(self, batch: Batch, config: Mapping[str, Any]) -> Sequence[Severity]:
        if (option(batch.settings.args, "--level") or "").lower() == "error":
            return ("error",)
        if config["failOnWarnings"]:
            return ("error", "warning")
        return super().failing(batch, config)
