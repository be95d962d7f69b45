"""Runs PHP Mess Detector through ``mcp-phpmd-warm``."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.server import Ask
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpmd import MISREAD, diagnostic, exclusion_filter
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import realpath


class PhpMdMcp(PhpServer):
    name = "phpmd-mcp"
    mcp_tool = "phpmd_analyse"
    restarts_on = ("composer.lock",)  # It reads its rulesets again for each call.

    def examine(self, batch: Batch, ask: Ask, unsaved: Mapping[str, str]) -> Mapping[str, Verdict]:
        """Ask only about a file that PHPMD will open, since it reports any other as clean."""
        (file,) = batch.files
        path = realpath(self.path(batch, file))
        # The server obeys PHPMD's own exclusions, and not those of a ruleset.
        if reason := exclusion_filter(batch, rulesets=())(path):
            return {file: Skipped(reason)}
        if MISREAD.search(path):
            return {file: NoVerdict("phpmd takes a path with a comma or a glob for other files")}
        return super().examine(batch, ask, unsaved)

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        report = json.loads(reply["output"])
        if report.get("errors"):
            return NoVerdict(f"phpmd could not read the file: {report['errors'][0]['message']}")
        found = tuple(
            diagnostic(self.locate(batch, entry["file"]), violation)
            for entry in report["files"]
            for violation in entry["violations"]
        )
        if reply["exit_code"] != (2 if found else 0):
            raise ToolFault(f"phpmd's exit code {reply['exit_code']} disagrees with its report")
        return Finding(found) if found else SILENT
