"""Findings for a tool that would change a file, as a formatter does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.model import (
    RUN_FIX,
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
UNSAFE_SUGGESTIONS = (Fix("run defence fix --unsafe"),)


def formatting_verdict(original: str, formatted: str) -> Verdict:
    """Return a finding at the formatter's first change, with the fix, or clean if it made none."""
    if original == formatted:
        return Clean()
    from pytest_defence.differences import hunks

    pairs = enumerate(zip(original, formatted, strict=False))
    differences = (offset for offset, (old, new) in pairs if old != new)
    start = next(differences, min(len(original), len(formatted)))
    if original[:start].endswith("\r"):  # No position lies inside a CRLF.
        start -= 1
    begin, end = position(original, start), position(original, len(original))
    fix = Fix(RUN_FIX, (Edit(*begin, *end, formatted[start:]),))
    diff = hunks(split_lines(original), split_lines(formatted), 1)
    diagnostic = Diagnostic("the file is not formatted", *begin, code=UNFORMATTED, fix=fix)
    return Finding((diagnostic,), diff="\n".join(diff) or None)


def changed(adapter: Adapter) -> Diagnostic:
    """Return the diagnostic for a file that this tool would change."""
    fix = Fix(RUN_FIX)
    if adapter.formatter:
        return Diagnostic("the file is not formatted", code=UNFORMATTED, fix=fix)
    message = f"{adapter.name} would change the file"
    if adapter.guesses:
        return Diagnostic(message, code=adapter.name, suggestions=UNSAFE_SUGGESTIONS)
    return Diagnostic(message, code=adapter.name, fix=fix)


def is_rewrite(diagnostic: Diagnostic, adapter: Adapter) -> bool:
    """Return whether one diagnostic stands for all that a tool would change in its file."""
    is_change = diagnostic.msg == f"{adapter.name} would change the file"
    return is_change or diagnostic.code == UNFORMATTED


def change_verdict(batch: Batch, file: str, patch: Patch) -> Finding:
    """Return the finding for a file whose copy the tool rewrote."""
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

    A file outside the batch may have no item, so the batch's first file takes its finding.
    """
    merged = dict(verdicts)
    for file, revision in sorted(revisions.items(), key=lambda item: not batch.has(item[0])):
        is_in_batch = batch.has(file)
        holder = file if is_in_batch else batch.files[0]
        earlier = merged[holder]
        if isinstance(earlier, NoVerdict):
            continue
        name = "the file" if is_in_batch else file
        diagnostic = _described(batch.adapter, name, revision, exit_code)
        located = _at_first_change(diagnostic, file, revision.old.data, revision.new.data)
        diff = located.diff
        if is_in_batch:
            (diagnostic,) = located.diagnostics
        elif diff:
            diff = f"--- {file}\n{diff}"
        earlier_diff = earlier.diff if isinstance(earlier, Finding) else None
        diff = "\n".join(filter(None, (earlier_diff, diff))) or None
        merged[holder] = Finding((*diagnostics_of(earlier), diagnostic), diff=diff)
    return merged


def _described(adapter: Adapter, name: str, revision: Revision, exit_code: int) -> Diagnostic:
    old, new = revision
    if old.kind == "absent":
        verb = "create"
    elif new.kind == "absent":
        verb = "remove"
    elif old.reads_as(new):
        verb = "change the mode of"
    else:
        verb = "change"
    message = f"{adapter.name} would {verb} {name}"
    if not adapter.rewrites:
        advice = (
            'If that is its fix, set output = "rewrite". If it is a by-product, ignore it in git'
        )
        return Diagnostic(f"{message}, though it was only to check. {advice}", code=adapter.name)
    if adapter.guesses or why_unsafe(revision, exit_code):
        return Diagnostic(message, code=adapter.name, suggestions=UNSAFE_SUGGESTIONS)
    return Diagnostic(message, code=adapter.name, fix=Fix(RUN_FIX))


def _at_first_change(diagnostic: Diagnostic, file: str, old: bytes, new: bytes) -> Finding:
    """Return a finding that places a diagnostic at the first change, and shows the diff."""
    before, after = decode(old, "replace"), decode(new, "replace")
    verdict = None if "\0" in before + after else formatting_verdict(before, after)
    if not isinstance(verdict, Finding):  # It is not text, or the change is to its encoding.
        return Finding((diagnostic,))
    first = verdict.diagnostics[0]
    # The diff may go into another file's verdict, where these secrets are not known.
    diff = verdict.diff and secrets_in(before, file).redact(verdict.diff)
    return Finding((replace(diagnostic, line=first.line, col=first.col),), diff=diff)
