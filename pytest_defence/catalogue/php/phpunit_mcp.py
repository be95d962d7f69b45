"""Runs PHPUnit through ``mcp-phpunit-warm``. A test file is clean if its tests ran and passed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Skipped, Verdict


class PhpUnitMcp(PhpServer):
    name = "phpunit-mcp"
    mcp_tool = "phpunit_run"
    restarts_on = ("phpunit*.xml*", "*bootstrap*.php", "composer.lock")

    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        return {"testFile": self.path(batch, file)}

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        report, code = json.loads(reply["output"]), reply["exit_code"]
        found = []
        for kind in ("failure", "error"):
            for test in report[f"{kind}s"]:
                if test["file"] is None:  # This is how the server reports a process that died.
                    return NoVerdict(test["message"])
                is_here = self.locate(batch, test["file"]) == file  # A test may be inherited.
                line = test["line"] if is_here else None
                message = f"{test['class']}::{test['method']}: {test['message']}"
                found.append(Diagnostic(message, line or None, code=kind))
        metrics = {"tests": report["tests"], "skipped": len(report["skipped"])}
        if found:
            return Finding(tuple(found), metrics=metrics)
        if code != 0:
            return NoVerdict(f"phpunit gave exit code {code}, but the server names no failed test")
        # Its count of tests takes in the incomplete ones, and some of those that were skipped.
        if not (report["tests"] and report["assertions"]):
            return Skipped("phpunit ran no test in it that made an assertion")
        return Clean(metrics=metrics)
