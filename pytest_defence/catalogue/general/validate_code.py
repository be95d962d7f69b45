"""Any MCP server with the ``validate_code`` tool, such as platformOS's or ``defence serve``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.server import McpAdapter
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Edit,
    Finding,
    Fix,
    NoVerdict,
    Severity,
    Skipped,
    Verdict,
)
from pytest_defence.text import code_points, position

_LISTS: Mapping[str, Severity] = {"errors": "error", "warnings": "warning", "infos": "info"}
_DECLINED = ("outside_project", "unsupported_type", "misplaced_source", "ignored", "too_large")


class ValidateCode(McpAdapter):
    name = "validate-code"
    mcp_tool = "validate_code"

    def arguments(self, batch: Batch) -> Sequence[str]:
        project = (
            () if batch.settings.server else ("--project", str(batch.home / batch.settings.cwd))
        )
        return (*project, *super().arguments(batch))

    def sees(self, batch: Batch, unsaved: Sequence[str]) -> bool:
        return tuple(unsaved) == batch.files and len(unsaved) == 1

    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        return {"file_path": self.path(batch, file), "content": batch.text(file)}

    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        status = reply["status"]
        if status == "not_applicable":
            reason = reply.get("not_applicable_reason")
            message = f"the server did not check it ({reason}). {reply.get('next_step') or ''}"
            return (
                Skipped(message, reason == "too_large")
                if reason in _DECLINED
                else NoVerdict(message)
            )
        diagnostics = tuple(
            _diagnostic(batch, file, entry, severity)
            for key, severity in _LISTS.items()
            for entry in reply.get(key, ())
        )
        if status in ("ok", "warning") and not (reply["errors"] or reply["must_fix_before_write"]):
            silent = [
                entry for entry in reply.get("not_checked", ()) if entry["status"] == "no_verdict"
            ]
            return (
                NoVerdict("{validator}: {reason}".format(**silent[0]))
                if silent
                else Clean(diagnostics)
            )
        must_fix = reply.get("must_fix_before_write") is True
        if must_fix and not reply["errors"]:
            diagnostics += (Diagnostic("the server refuses the file, and lists no error"),)
        elif not must_fix and (status != "error" or not reply["errors"]):
            raise ToolFault(f"validate_code's status {status!r} disagrees with its errors")
        cut = (reply.get("truncated") or {}).get("errors")
        return Finding(diagnostics, cut["total"] - cut["returned"] if cut else 0, must_fix=must_fix)


def _diagnostic(batch: Batch, file: str, entry: Any, severity: Severity) -> Diagnostic:
    def column(line: int | None, col: int | None) -> int | None:
        return batch.column(file, line, col, "utf-16") if line and col else None

    return Diagnostic(
        msg=entry["message"],
        line=entry.get("line"),
        col=column(entry.get("line"), entry.get("column")),
        code=entry.get("check"),
        severity=severity,
        end_line=entry.get("end_line"),
        end_col=column(entry.get("end_line"), entry.get("end_column")),
        see_also=entry.get("see_also"),
        fix=_fix(batch.text(file), entry["fix"]) if entry.get("fix") else None,
        suggestions=tuple(
            _fix(batch.text(file), suggestion) for suggestion in entry.get("suggestions") or ()
        ),
    )


def _fix(text: str, fix: Any) -> Fix:
    def place(index: int) -> tuple[int, int]:
        return position(text, code_points(text, index, "utf-16"))

    edits = [
        Edit(*place(edit["start_index"]), *place(edit["end_index"]), edit["new_text"])
        for edit in fix.get("edits", ())
    ]
    return Fix(fix.get("description") or "", tuple(edits))
