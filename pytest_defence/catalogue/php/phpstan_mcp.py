"""Runs PHPStan through ``mcp-phpstan-warm``."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpstan import with_details, without_context
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Skipped, Verdict
from pytest_defence.system.paths import normpath

_RULES = "https://phpstan.org/error-identifiers/"
_PATHS = "PHPSTAN_MCP_PATHS"


class PhpStanMcp(PhpServer):
    name = "phpstan-mcp"
    mcp_tool = "phpstan_analyse"
    restarts_on = ("*.neon", "*.neon.dist", "phpstan-baseline.php", "composer.lock")

    def decline(self, batch: Batch, file: str) -> Skipped | None:
        listed = re.split(f"[,{os.pathsep}]", batch.getenv(_PATHS) or "")
        cwd, path = batch.home / batch.settings.cwd, Path(self.path(batch, file))
        roots = [normpath(cwd / name.strip()) for name in listed if name.strip()]
        if roots and not any(map(path.is_relative_to, roots)):
            return Skipped(f"it is outside {_PATHS}")
        return None

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        code, errors = reply["exit_code"], reply["errors"]
        if code == 0 and errors == []:
            return Clean()
        if code == 1 and any(error.get("identifier") or error.get("line") for error in errors):
            return Finding(tuple(self._diagnostic(batch, error) for error in errors))
        words = [error["message"] for error in errors]
        if len(words) == 1 and (skip := self.refusal(batch, words[0])):
            return skip
        raise ToolFault(f"{self.mcp_tool} gave exit code {code}: {'; '.join(words) or 'no error'}")

    def _diagnostic(self, batch: Batch, error: Any) -> Diagnostic:
        code, line = error.get("identifier"), error.get("line") or 0
        found = Diagnostic(
            msg=error["message"],
            line=line if line > 0 else None,
            code=code,
            file=self.locate(batch, without_context(error["file"])),
            see_also=code and _RULES + code,
        )
        return with_details(found, error["file"], error.get("tip"))
