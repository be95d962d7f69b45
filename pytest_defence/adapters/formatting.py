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
    NoVerdict,
    Patch,
    Verdict,
    diagnostics_of,
)
from pytest_defence.redaction import secrets_in
from pytest_defence.system.files import Revision
from pytest_defence.text import decode, position, split_lines

UNFORMATTED = "defence.unformatted"
UNSAFELY = (Fix("run defence fix --unsafe"),)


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
    message = f"{adapter.name} would change the file"
    if adapter.guesses:
        return Diagnostic(message, code=adapter.name, suggestions=UNSAFELY)
    return Diagnostic(message, code=adapter.name, fix=fix)


def change_verdict(batch: Batch, file: str, patch: Patch) -> Finding:
    """The finding for a file that the tool rewrote a copy of."""
    return _at_first_change(changed(batch.adapter), file, batch.read(file), patch.data)


def why_unsafe(revision: Revision, exit_code: int) -> str | None:
    """Say why only ``--unsafe`` may make a command's change, if that is so.

    Hooks exit 1 to say that they changed a file, and so does a program that failed half way.
    """
    old, new = revision
    if new.kind == "absent":
        return "it removes the file, which only --unsafe allows"
    if exit_code and 2 * len(new.data) < len(old.data):
        return "it failed and left under half of the file, which only --unsafe allows"
    return None


def with_revisions(
    batch: Batch,
    verdicts: Mapping[str, Verdict],
    revisions: Mapping[str, Revision],
    exit_code: int = 0,
) -> dict[str, Verdict]:
    """Add a finding for each file that a run changed, created or removed.

    One that is not in the batch may have no item, so the batch's first file takes its finding.
    """
    merged = dict(verdicts)
    for file, revision in sorted(revisions.items(), key=lambda item: not batch.has(item[0])):
        is_own = batch.has(file)
        holder = file if is_own else batch.files[0]
        if isinstance(earlier := merged[holder], NoVerdict):
            continue
        diagnostic = _described(batch.adapter, "the file" if is_own else file, revision, exit_code)
        shown = _at_first_change(diagnostic, file, revision.old.data, revision.new.data)
        diff = shown.diff if is_own or not shown.diff else f"--- {file}\n{shown.diff}"
        diffs = (earlier.diff if isinstance(earlier, Finding) else None, diff)
        diagnostics = (*diagnostics_of(earlier), *(shown.diagnostics if is_own else [diagnostic]))
        merged[holder] = Finding(diagnostics, diff="\n".join(filter(None, diffs)) or None)
    return merged


def _described(adapter: Adapter, name: str, revision: Revision, exit_code: int) -> Diagnostic:
    old, new = revision
    if old.kind == "absent" or new.kind == "absent":
        verb = "create" if old.kind == "absent" else "remove"
    else:
        verb = "change the mode of" if old.reads_as(new) else "change"
    message = f"{adapter.name} would {verb} {name}"
    if not adapter.rewrites:
        advice = (
            'If that is its fix, set output = "rewrite". If it is a by-product, ignore it in git'
        )
        return Diagnostic(f"{message}, though it was only to check. {advice}", code=adapter.name)
    if adapter.guesses or why_unsafe(revision, exit_code):
        return Diagnostic(message, code=adapter.name, suggestions=UNSAFELY)
    return Diagnostic(message, code=adapter.name, fix=Fix("run defence fix"))


def _at_first_change(diagnostic: Diagnostic, file: str, old: bytes, new: bytes) -> Finding:
    before, after = decode(old, "replace"), decode(new, "replace")
    shown = None if "\0" in before + after else formatting_verdict(before, after, "")
    if not isinstance(shown, Finding):  # It is not text, or the change is to its encoding.
        return Finding((diagnostic,))
    first = shown.diagnostics[0]
    # The diff may go into another file's verdict, where these secrets are not known.
    diff = shown.diff and secrets_in(before, file).redact(shown.diff)
    return Finding((replace(diagnostic, line=first.line, col=first.col),), diff=diff)
