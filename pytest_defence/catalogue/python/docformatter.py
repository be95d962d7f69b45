"""docformatter, on copies. It fails without a word when it excludes all that it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.formatting import change_verdict, changed
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Finding, Patch, Verdict
from pytest_defence.system.process import Completed

_CONFIGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_MODES = ("-c", "--check", "-d", "--diff")
_UNFORMATTED = re.compile(r"(?m)^\./.+")


class Docformatter(Adapter):
    name = "docformatter"
    rewrites = True

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        if config is None:
            yield from (batch.cwd / name for name in _CONFIGS)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        done, patches = _run(batch)
        # If the config sets `check`, which no flag undoes, it only names the files.
        named = [batch.locate(each) for each in _UNFORMATTED.findall(done.stderr)]
        if done.code == 3 and not (named or patches):
            raise ToolFault(f"docformatter {done.describe()}")
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, SILENT)
        verdicts |= dict.fromkeys(named, Finding((replace(changed(self), fix=None),)))
        return verdicts | {file: change_verdict(batch, file, it) for file, it in patches.items()}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        return _run(batch)[1]


def _run(batch: Batch) -> tuple[Completed, dict[str, Patch]]:
    # Some of its options take any number of words, so they follow the files.
    args = [word for word in batch.settings.args if word not in _MODES]
    with batch.rewriting() as patches:
        done = batch.run("--in-place", *batch.args, *args, ok=(0, 1, 3))
    if done.code == 1 and done.stderr.strip():
        raise ToolFault(f"docformatter {done.describe()}")
    return done, patches
