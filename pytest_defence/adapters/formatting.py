"""What the adapters of formatters share."""

from __future__ import annotations

import difflib

from pytest_defence.model import Clean, Diagnostic, Edit, Finding, Fix, Verdict
from pytest_defence.text import position, split_lines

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
