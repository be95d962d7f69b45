"""Runs PHP Mess Detector through ``mcp-phpmd-warm``."""

from __future__ import annotations

import json
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpmd import diagnostic
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Finding, Verdict


class PhpMdMcp(PhpServer):
    name = "phpmd-mcp"
    mcp_tool = "phpmd_analyse"
    restarts_on = ("composer.lock",)  # It reads its rulesets again for each call.

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        report = json.loads(reply["output"])
        if report.get("errors"):
            raise ToolFault(f"phpmd could not read the file: {report['errors'][0]['message']}")
        found = tuple(
            diagnostic(self.locate(batch, entry["file"]), violation)
            for entry in report["files"]
            for violation in entry["violations"]
        )
        if reply["exit_code"] != (2 if found else 0):
            raise ToolFault(f"phpmd's exit code {reply['exit_code']} disagrees with its report")
        return Finding(found) if found else SILENT
