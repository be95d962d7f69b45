"""PHP style, by PHP_CodeSniffer: the project's ruleset, or else PSR-12."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.catalogue.php._common import configured
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.paths import joinpath

_LEFT_OUT = Skipped("phpcs ignores it: by its ruleset, its name or a phpcs:ignoreFile comment")


class Psr(Adapter):
    name = "psr"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        flags = ("-q", "--no-colors", "--no-cache", "--report=json", f"--basepath={batch.cwd}")
        done = batch.run(*_standard(batch), *batch.settings.args, *flags, *batch.args, ok=range(4))
        # A ruleset can ask for reports of its own, which come on other lines.
        report = re.search(r'(?m)^\{"totals".*', done.stdout)
        files = batch.json(done, report[0] if report else None)["files"] or {}
        entries = {_file(batch, name): entry["messages"] for name, entry in files.items()}
        said = [_diagnostic(file, each) for file, found in entries.items() for each in found]
        if done.code and not said:
            raise ToolFault(f"phpcs {done.describe()}")
        verdicts = batch.judge(
            said, examined=entries, otherwise=_LEFT_OUT, failing=("error", "warning")
        )
        return verdicts | {
            each.file: NoVerdict(f"phpcs gave up on the file: {each.msg}")
            for each in said
            if each.file and each.code == "Internal.Exception" and batch.has(each.file)
        }

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        directory, name = os.path.split(batch.which())
        sibling = joinpath(directory, name.replace("phpcs", "phpcbf"))
        phpcbf = sibling if "phpcs" in name and os.path.exists(sibling) else "phpcbf"
        flags = (*_standard(batch), *batch.settings.args, "--no-colors", "--no-cache")
        with batch.rewriting() as patches:
            done = batch.run(*flags, *batch.args, tool=phpcbf, ok=range(8))
            # Its exit codes changed in 4.0, where 3 is no longer a failure.
            if done.code > 2 and "PHPCBF RESULT SUMMARY" not in done.stdout:
                raise ToolFault(f"phpcbf {done.describe()}")
        return patches

    def explains(self, code: str, batch: Batch) -> bool:
        return False  # Many sniffs have no page, and only phpcs can say which.

    def explain(self, code: str, batch: Batch) -> str | None:
        if not (named := re.fullmatch(r"((\w+)\.\w+\.\w+)(?:\.\w+)?", code)):
            return None
        flags = (f"--standard={named[2]}", f"--sniffs={named[1]}", "--generator=Text")
        done = batch.run(*flags, ok=None)
        return (done.stdout.strip() or None) if done.code == 0 else None


def _standard(batch: Batch) -> tuple[str, ...]:
    return (
        ()
        if configured(batch) or option(batch.settings.args, "--standard")
        else ("--standard=PSR12",)
    )


def _file(batch: Batch, name: str) -> str:
    """phpcs also drops the leading slash of a path that is outside its base path."""
    return batch.find(name) or batch.locate(f"/{name}")


def _diagnostic(file: str, entry: Mapping[str, Any]) -> Diagnostic:
    return Diagnostic(
        msg=entry["message"],
        line=entry["line"] or None,
        col=entry["column"] or None,
        code=entry["source"],
        severity="error" if entry["type"] == "ERROR" else "warning",
        file=file,
        fix=Fix("run phpcbf") if entry.get("fixable") else None,
    )
