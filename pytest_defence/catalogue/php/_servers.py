"""Starts the warm PHP analysers, and names one file to them in each call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.server import McpAdapter
from pytest_defence.catalogue.php._common import refusal
from pytest_defence.model import Skipped


class PhpServer(McpAdapter):
    @property
    def analyser(self) -> str:
        return self.name.removesuffix("-mcp")

    def arguments(self, batch: Batch) -> Sequence[str]:
        given = super().arguments(batch)
        options = {
            "--working-dir": None if batch.settings.server else batch.cwd,
            "--config": batch.getenv(f"MCP_{self.analyser.upper()}_CONFIG"),
        }
        taken = {word.partition("=")[0] for word in given}
        more = [f"{name}={value}" for name, value in options.items() if value and name not in taken]
        return [*given, *more]

    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        return {"path": self.path(batch, file)}

    def refusal(self, batch: Batch, words: str) -> Skipped | None:
        return refusal(batch, f"{self.analyser.upper()}_MCP_SKIP_PATTERNS", words)
