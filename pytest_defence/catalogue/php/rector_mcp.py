"""Rector, through ``mcp-rector-warm``: a change that a dry run would make is a finding."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.rector import change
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
        changes = report.get("file_diffs", ())
        said = [
            replace(each, file=locate(entry["file"]))
            for entry in changes
            for each in change(entry).diagnostics
        ]
        said += [
            Diagnostic(e["message"], e.get("line"), file=e.get("file") and locate(e["file"]))
            for e in report.get("errors", ())
        ]
        if said:
            return Finding(tuple(said), diff="".join(entry.get("diff", "") for entry in changes))
        if reply["exit_code"] or report["totals"]["changed_files"] or report["totals"]["errors"]:
            raise ToolFault(f"rector gave exit code {reply['exit_code']} and listed no change")
        return SILENT
