"""Findings for a tool that would change a file, as a formatter does."""

from __future__ import annotations

import difflib
from dataclasses import replace

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.model import Clean, Diagnostic, Edit, Finding, Fix, Patch, Verdict
from pytest_defence.text import decode, position, split_lines

UNFORMATTED = "defence.unformatted"


def formatting_verdict(original: str, formatted: str, command: str) -> Verdict:
    """Clean if the formatter changed nothing, else a finding at its first change, with the fix."""
    if original == formatted:
        return Clean()
    differences = (i for i, (a, b) in enumerate(zip(original, formatted, strict=False)) if a != b)
    start = next(differences, min(len(original), len(formatted)))
    start -= original[:start].endswith("\r")  # No position lies inside a CRLF.
    begin, end = position(original, start), position(original, len(original))
    fix = Fix(f"run {command}", (Edit(*begin, *end, formatted[start:]),))
    diff = difflib.unified_diff(split_lines(original), split_lines(formatted), n=1, lineterm="")
    said = Diagnostic("the file is not formatted", *begin, code=UNFORMATTED, fix=fix)
    return Finding((said,), diff="\n".join(list(diff)[2:]) or None)


def changed(adapter: Adapter) -> Diagnostic:
    """What is said of a file that this tool would change."""
    fix = Fix("run defence fix")
    if adapter.formatter:
        return Diagnostic("the file is not formatted", code=UNFORMATTED, fix=fix)
    return Diagnostic(f"{adapter.name} would change the file", code=adapter.name, fix=fix)


def change_verdict(batch: Batch, file: str, patch: Patch) -> Finding:
    """The finding for a file that the tool rewrote a copy of."""
    said, old = changed(batch.adapter), batch.read(file)
    before, after = decode(old, "replace"), decode(patch.data, "replace")
    shown = None if "\0" in before + after else formatting_verdict(before, after, "")
    if not isinstance(shown, Finding):  # It is not text, or the change is to its encoding.
        return Finding((said,))
    first = shown.diagnostics[0]
    return Finding((replace(said, line=first.line, col=first.col),), diff=shown.diff)
