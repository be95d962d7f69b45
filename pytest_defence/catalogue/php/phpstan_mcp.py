"""PHPStan, through ``mcp-phpstan-warm``."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpstan import diagnostic
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Finding, Skipped, Verdict
from pytest_defence.system.paths import normpath

_PATHS = "PHPSTAN_MCP_PATHS"


class PhpStanMcp(PhpServer):
    name = "phpstan-mcp"
    mcp_tool = "phpstan_analyse"
    restarts_on = ("*.neon", "*.neon.dist", "phpstan-baseline.php", "composer.lock")

    def decline(self, batch: Batch, file: str) -> Skipped | None:
        listed = re.split(f"[,{os.pathsep}]", batch.getenv(_PATHS) or "")
        cwd, path = batch.home / batch.settings.cwd, Path(self.path(batch, file))
        roots = [normpath(cwd / each.strip()) for each in listed if each.strip()]
        if roots and not any(map(path.is_relative_to, roots)):
            return Skipped(f"it is outside {_PATHS}")
        return None

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        code, errors = reply["exit_code"], reply["errors"]
        if code == 0 and errors == []:
            return Clean()
        if code == 1 and any(each.get("identifier") or each.get("line") for each in errors):
            locate = partial(self.locate, batch)
            return Finding(tuple(diagnostic(locate, each["file"], each) for each in errors))
        words = [each["message"] for each in errors]
        if len(words) == 1 and (skip := self.refusal(batch, words[0])):
            return skip
        raise ToolFault(f"{self.mcp_tool} gave exit code {code}: {'; '.join(words) or 'no error'}")
