"""yesqa, on copies. It starts flake8 for each file, so it is given only those that need it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.formatting import change_verdict
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Clean, NoVerdict, Patch, Verdict
from pytest_defence.system.process import Completed

_CONFIGS = (".flake8", "setup.cfg", "tox.ini", "pyproject.toml")
_COMMENT = re.compile(r"(?i)#.*noqa")
_UNREAD = re.compile(r"(?m)^(\./.+?)(?::| is) (syntax error|non-utf8) \(")
_FLAKE8_FAILED = re.compile(r"(?m)^Traceback \(most recent call last\):$|^flake8: error: ")


class Yesqa(Adapter):
    name = "yesqa"
    rewrites = True

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from (batch.cwd / name for name in _CONFIGS)
        elif "local-plugins" in config.read_text("utf-8", "replace"):
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, Clean())
        batch = batch.only(file for file in batch.files if _COMMENT.search(batch.text(file)))
        if not batch.files:
            return verdicts
        done, patches = _run(batch)
        verdicts |= dict.fromkeys(batch.files, SILENT)
        verdicts |= {file: change_verdict(batch, file, patch) for file, patch in patches.items()}
        return verdicts | {
            batch.locate(path): NoVerdict(f"yesqa could not check the file: {why}")
            for path, why in _UNREAD.findall(done.stdout)
        }

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        return _run(batch)[1]


def _run(batch: Batch) -> tuple[Completed, dict[str, Patch]]:
    with batch.rewriting() as patches:
        done = batch.run(*batch.settings.args, *batch.args)
    # When flake8 fails, yesqa takes every comment to be needless.
    unexplained = done.code and not (patches or _UNREAD.search(done.stdout))
    if unexplained or _FLAKE8_FAILED.search(done.stderr):
        raise ToolFault(f"yesqa {done.describe()}")
    return done, patches
