"""``ruff format --check``, with the project's own style."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.formatting import UNFORMATTED
from pytest_defence.catalogue.ruff import EXCLUDED, RuffTool, diagnostic, logged
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Verdict


class RuffFormat(RuffTool):
    name = "ruff-format"
    summary = "Python files must be formatted as ruff formats them."
    suppressions = (r"#\s*fmt\s*:\s*(?:off|skip)\b", r"#\s*yapf\s*:\s*disable\b")

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        done = self.run(batch, "format", *batch.settings.args, "--check", ok=(0, 1, 2))
        if done.code == 0 and "No Python files found" in done.stderr:
            return dict.fromkeys(batch.files, EXCLUDED)
        if "[DEBUG] Formatted " not in done.stderr:
            raise ToolFault("ruff did not log which files it checked")
        said = [_reworded(diagnostic(batch, entry)) for entry in batch.json(done)]
        if done.code and not said:
            raise ToolFault(f"ruff exited {done.code} and reported nothing")
        opened = logged(batch, done, "format_path; path=")
        verdicts = batch.judge(said, examined=opened, otherwise=EXCLUDED)
        return verdicts | {
            str(each.file): NoVerdict(f"ruff could not format the file: {each.msg}")
            for each in said
            if each.code not in (UNFORMATTED, "invalid-syntax")
        }


def _reworded(said: Diagnostic) -> Diagnostic:
    """In the terms that every formatter's findings share."""
    if said.code != "unformatted":
        return said
    fix = said.fix and said.fix._replace(description="run ruff format")
    return replace(said, msg="the file is not formatted", code=UNFORMATTED, fix=fix)
