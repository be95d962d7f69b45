"""Makes a finding of each rule that Rector would apply, and asks it which files it opened."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, unconfigured
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe, files_with
from pytest_defence.catalogue.php._common import configured
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, Verdict
from pytest_defence.system.process import Completed

_NO_CONFIG = "rector has no config. Add rector.php"
_DEBUG = ("--dry-run", "--clear-cache", "--no-progress-bar", "--debug")


class Rector(Recipe):
    name = "rector"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        if not (configured(batch) or option(batch.settings.args, "-c", "--config")):
            return unconfigured(batch, _NO_CONFIG, self.markers)
        return super().check(batch)

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        remarks = list(super().read(batch, done))
        yield from _by_rule(remarks)
        if not all(map(batch.has, files_with(remarks, "unread"))):
            raise ToolFault(f"rector failed in another file. It {done.describe()}")
        named = files_with(remarks, "finding", "unread")
        quiet = [batch.arg(file) for file in batch.files if file not in named]
        if quiet and (named or not done.code):
            # JSON output turns off the log, which alone tells a clean file from one left out.
            log = batch.run("process", *self.arguments(batch), *_DEBUG, *quiet, ok=(0, 2)).stdout
            for path in re.findall(r"(?m)^\[file\] (.*)", log):
                yield Remark("opened", Diagnostic("", file=batch.find(path)))


def _by_rule(remarks: list[Remark]) -> Iterator[Remark]:
    """Split the remark about each diff by rule, and drop the bare mention of the same file."""
    diffed = {remark.diagnostic.file for remark in remarks if remark.look_up("diff")}
    for remark in remarks:
        found, diff = remark.diagnostic, remark.look_up("diff")
        if diff:
            rules = re.findall(r"[^,\s]+", remark.look_up("applied_rectors"))
            for change in changes(diff, rules):
                yield remark._replace(diagnostic=replace(change, file=found.file), diff=diff)
        elif not (remark.means == "finding" and found.fix and found.file in diffed):
            yield remark


def changes(diff: str, rules: Iterable[str]) -> Iterator[Diagnostic]:
    """Yield a finding for each rule, at the first change. Rector does not say which made which."""
    hunk = re.search(r"(?m)^@@ -(\d+)[^\n]*\n((?: [^\n]*\n)*)", diff)
    line = int(hunk[1]) + hunk[2].count("\n") if hunk else None
    fix = Fix("run rector process")
    for name in [rule.rpartition("\\")[2] for rule in rules] or [""]:
        message = f"{name or 'rector'} would change the file"
        yield Diagnostic(message, line, code=name or None, fix=fix)
