"""Findings for a tool that would change a file, as a formatter does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Edit,
    Finding,
    Fix,
    Patch,
    Verdict,
    diagnostics_of,
)
from pytest_defence.text import decode, position, split_lines

UNFORMATTED = "defence.unformatted"


def formatting_verdict(original: str, formatted: str, command: str) -> Verdict:
    """Clean if the formatter changed nothing, else a finding at its first change, with the fix."""
    if original == formatted:
        return Clean()
    import difflib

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


def out_of_date(batch: Batch, others: Mapping[str, Patch], own: Verdict) -> Finding:
    """``own``, and the other files that the tool rewrote, which may have no item to say so."""
    said = changed(batch.adapter)
    named = (replace(said, msg=f"{batch.adapter.name} would change {file}") for file in others)
    shown = [(file, change_verdict(batch, file, patch).diff) for file, patch in others.items()]
    diffs = [f"--- {file}\n{diff}" for file, diff in shown if diff]
    first = [own.diff] if isinstance(own, Finding) and own.diff else []
    return Finding((*diagnostics_of(own), *named), diff="\n".join([*first, *diffs]) or None)
