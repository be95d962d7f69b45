"""The diagnostics of any language server."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.server import Ask, ServerAdapter
from pytest_defence.config.table import Table
from pytest_defence.model import Diagnostic, Severity, Skipped, Verdict
from pytest_defence.text import code_points, split_lines

_SEVERITIES: Mapping[int | None, Severity] = {None: "error", 1: "error", 2: "warning", 3: "info"}
_HINT = 4
_IGNORED = Skipped("the server ignores this file: it reports nothing even for a broken text in it")
_NO_SERVER = Skipped(
    'no language server is named for it. Add one, as in "server": "pyright-langserver --stdio"',
    unavailable=True,
)


class LspDiag(ServerAdapter):
    name = "lsp-diag"
    protocol = "lsp"
    files_per_question = 16

    def configured(self, table: Table) -> LspDiag:
        table.allow(["options"])
        table.table("options").allow(["needs_server"])
        table.table("options").flag("needs_server")
        return self

    def decline(self, batch: Batch, file: str) -> Skipped | None:
        is_optional = batch.settings.options.get("needs_server") is False
        return _NO_SERVER if is_optional and not batch.settings.server else None

    def sees(self, batch: Batch, unsaved: Sequence[str]) -> bool:
        """Servers read their config from the disk, and look there for what a file imports."""
        names = [os.path.basename(file) for file in unsaved]
        if any(fnmatch(name, pattern) for name in names for pattern in self.restarts_on):
            return False
        alone = len({*unsaved, *batch.files}) == 1
        suffixes = {os.path.splitext(file)[1] for file in batch.files}
        return alone or all(
            os.path.splitext(file)[1] in suffixes and os.path.exists(self.path(batch, file))
            for file in unsaved
        )

    def examine(self, batch: Batch, ask: Ask, unsaved: Mapping[str, str]) -> Mapping[str, Verdict]:
        texts = {self.path(batch, file): batch.text(file) for file in batch.files}
        answer = ask({"texts": texts, "unsaved": unsaved})
        diagnostics, examined = [], []
        for file, (path, text) in zip(batch.files, texts.items(), strict=True):
            if (entries := answer["said"][path]) is not None:
                examined.append(file)
                lines = split_lines(text)
                diagnostics += [
                    _diagnostic(file, lines, entry, _encoding(answer, entry))
                    for entry in entries
                    if entry.get("severity") != _HINT
                ]
        return batch.judge(diagnostics, examined=examined, otherwise=_IGNORED)


def _encoding(answer: Mapping[str, Any], entry: Mapping[str, Any]) -> str:
    """pylsp announces none, and passes on whatever each of its plugins counts."""
    if answer["server"] == "pylsp":
        return "utf-8" if entry.get("source") == "pyflakes" else "utf-32"
    return str(answer["encoding"])


def _diagnostic(file: str, lines: list[str], entry: Mapping[str, Any], encoding: str) -> Diagnostic:
    def place(position: Mapping[str, int]) -> tuple[int, int]:
        row, units = max(0, position["line"]), max(0, position["character"])
        line = lines[row] if row < len(lines) else ""
        if encoding != "utf-32":
            units = code_points(line, units, "utf-8" if encoding == "utf-8" else "utf-16")
        return row + 1, min(units, len(line)) + 1

    line, col = place(entry["range"]["start"])
    end_line, end_col = place(entry["range"]["end"])
    return Diagnostic(
        msg=entry["message"].replace("\N{NO-BREAK SPACE}", " "),
        line=line,
        col=col,
        code=None if entry.get("code") is None else str(entry["code"]),
        severity=_SEVERITIES[entry.get("severity")],
        file=file,
        end_line=end_line,
        end_col=end_col,
        see_also=(entry.get("codeDescription") or {}).get("href"),
    )
