"""Runs PHPStan through ``mcp-phpstan-warm``."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.php._servers import PhpServer
from pytest_defence.catalogue.php.phpstan import with_details, without_context
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Finding, Skipped, Verdict
from pytest_defence.system.paths import normpath

_RULES = "https://phpstan.org/error-identifiers/"
_PATHS = "PHPSTAN_MCP_PATHS"
_CONFIGS = ("phpstan.neon", "phpstan.neon.dist", "phpstan.dist.neon")


class PhpStanMcp(PhpServer):
    name = "phpstan-mcp"
    mcp_tool = "phpstan_analyse"
    restarts_on = ("*.neon", "*.neon.dist", "phpstan-baseline.php", "composer.lock")

    def arguments(self, batch: Batch) -> Sequence[str]:
        """Add the two options that the server does not work out for itself, as PHPStan does.

        It does not start without ``--paths``, and obeys ``ignoreErrors`` only under ``--config``.
        """
        words = list(super().arguments(batch))
        taken = {word.partition("=")[0] for word in words}
        config = next((name for name in _CONFIGS if (batch.cwd / name).is_file()), None)
        if config and "--config" not in taken:
            words.append(f"--config={config}")
        if "--paths" not in taken:
            words.append(f"--paths={','.join(_listed_paths(batch)) or '.'}")
        return words

    def decline(self, batch: Batch, file: str) -> Skipped | None:
        cwd, path = batch.home / batch.settings.cwd, Path(self.path(batch, file))
        roots = [normpath(cwd / name) for name in _listed_paths(batch)]
        if roots and not any(map(path.is_relative_to, roots)):
            return Skipped(f"it is outside {_PATHS}")
        return None

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        code, errors = reply["exit_code"], reply["errors"]
        if code == 0 and errors == []:
            return SILENT
        if code == 1 and any(error["identifier"] or error["line"] for error in errors):
            return Finding(tuple(self._diagnostic(batch, error) for error in errors))
        words = [error["message"] for error in errors]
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
        return with_details(found, error["file"], None)


def _listed_paths(batch: Batch) -> list[str]:
    names = re.split(f"[,{os.pathsep}]", batch.getenv(_PATHS) or "")
    return [name.strip() for name in names if name.strip()]
