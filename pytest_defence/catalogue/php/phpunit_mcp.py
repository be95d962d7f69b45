"""Runs PHPUnit through ``mcp-phpunit-warm``. A test file is clean if its tests ran and passed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpunit import diagnostic
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Finding, Skipped, Verdict


class PhpUnitMcp(PhpServer):
    name = "phpunit-mcp"
    mcp_tool = "phpunit_run"
    restarts_on = ("phpunit*.xml*", "*bootstrap*.php", "composer.lock")

    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        return {"testFile": self.path(batch, file)}

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        try:
            cases = list(ElementTree.fromstring(reply["output"]).iter("testcase"))
        except ElementTree.ParseError:
            raise ToolFault(f"phpunit gave no JUnit report: {reply['output'][:500]!r}") from None
        found = tuple(
            diagnostic(lambda path: path == self.path(batch, file), case, outcome, "error")
            for case in cases
            for outcome in case
            if outcome.tag in ("failure", "error")
        )
        ran = sum(case.find("skipped") is None for case in cases)
        metrics = {"tests": ran, "skipped": len(cases) - ran}
        if found:
            return Finding(found, metrics=metrics)
        if reply["exit_code"] != 0:
            raise ToolFault(f"phpunit gave exit code {reply['exit_code']}, but blamed no test")
        return Clean(metrics=metrics) if ran else Skipped("phpunit ran no test in it")
