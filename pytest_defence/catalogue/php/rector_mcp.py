"""Runs Rector through ``mcp-rector-warm``. A change that a dry run would make is a finding."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.rector import changes
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Finding, Verdict


class RectorMcp(PhpServer):
    name = "rector-mcp"
    mcp_tool = "rector_process"
    restarts_on = ("rector*.php", "composer.lock")
    glitches = ("System error:", "toMutatingScope() on null")

    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        return {**super().inputs_for(batch, file), "dryRun": True}

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        output, locate = reply["output"], partial(self.locate, batch)
        report, _ = json.JSONDecoder().raw_decode(output, max(0, output.find("{")))
        found, diffs = [], []
        for entry in report.get("file_diffs", ()):
            diffs.append(entry.get("diff") or "")
            for change in changes(diffs[-1], entry.get("applied_rectors", ())):
                found.append(replace(change, file=locate(entry["file"])))
        if not diffs:  # The server passes --debug, under which an older Rector gives no diff.
            for changed in report.get("changed_files", ()):
                found += (replace(change, file=locate(changed)) for change in changes("", ()))
        for error in report.get("errors", ()):
            blamed = locate(error["file"]) if error.get("file") else None
            found.append(Diagnostic(error["message"], error.get("line"), file=blamed))
        if found:
            return Finding(tuple(found), diff="".join(diffs))
        if reply["exit_code"] or report["totals"]["changed_files"] or report["totals"]["errors"]:
            raise ToolFault(f"rector gave exit code {reply['exit_code']} and listed no change")
        return SILENT
