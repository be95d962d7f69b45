"""Writes a guarded edit's receipt, as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.edits.impact import Impact
from pytest_defence.edits.receipt import FileReceipt, Receipt
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.model import Finding, NoVerdict, Skipped
from pytest_defence.payload import Payload, to_error
from pytest_defence.reports import impact as impact_report
from pytest_defence.reports.text import Paint, describe, plain
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten, plural

if TYPE_CHECKING:
    from pytest_defence.edits.undo import Undone

Shown = Callable[[str], str]


def shown_from(root: Path, cwd: Path) -> Shown:
    """Return a function that spells a project-relative name as the user would type it."""
    return lambda name: flatten(relpath(root / name, cwd))


def as_text(receipt: Receipt, cwd: Path, paint: Paint = plain) -> Iterator[str]:
    """Yield a block for each file, and a last line that alone tells whether the edit landed."""
    shown = shown_from(receipt.root, cwd)
    sources = {file.moved_from for file in receipt.files}
    for file in receipt.files:
        name = shown(file.path)
        if file.undone:
            label = "rolled back" if file.undone.is_as_before else "NOT RESTORED"
            yield f"{paint(label, 'red')}: {name} {describe_undone(file.undone)}"
        elif file.moved_from:
            yield f"moved {shown(file.moved_from)} to {name}"
        elif file.change != "deleted" or file.path not in sources:
            yield f"{file.change} {name}"
        yield from details(file, shown, paint, receipt.impact)
        if file.change in ("created", "edited") and not (file.comparisons or file.undone):
            yield "  no validator applies to it"
        if file.left_on_disk:
            yield f"{paint('left on disk', 'yellow')}: {name} is new and has findings"
    if receipt.impact and receipt.impact.status != "not_applicable":
        yield from impact_report.lines(receipt.impact, shown, paint)
    yield paint(_closing_line(receipt), "green" if receipt.ok else "red")


def details(
    file: FileReceipt, shown: Shown, paint: Paint = plain, impact: Impact | None = None
) -> Iterator[str]:
    """Yield what the formatters did, a row for each validator, the new findings, and advice.

    Findings in other files that ``impact`` reports are left out.
    """
    for name, changed, failure in file.formatted:
        if failure:
            yield f"  {paint('not formatted', 'yellow')} by {flatten(name)}: {failure}"
        elif changed:
            yield f"  formatted by {flatten(name)}"
    width = max((len(comparison.validator) for comparison in file.comparisons), default=0)
    for comparison in file.comparisons:
        yield f"  {comparison.validator:<{width}}  {_row(comparison, file, paint)}"
    for comparison in file.comparisons:
        verdict = comparison.after.verdict
        unlisted, diff = 0, None
        if isinstance(verdict, Finding):
            unlisted = verdict.unlisted if comparison.regressed else 0
            diff = verdict.diff if comparison.new else None
        new = impact.unreported(comparison.validator, comparison.new) if impact else comparison.new
        only_new = comparison.after._replace(verdict=Finding(new, unlisted, diff=diff))
        yield from describe(only_new, shown, paint, comparison.by)
    yield from (f"advice: {line}" for line in file.advice)


def describe_undone(undone: Undone) -> str:
    """Describe how a file was undone, in words that follow its name."""
    if undone.outcome == "conflict":
        old = _copies(" Its old content is in", undone.kept)
        return f"was changed by someone else, and is left as it is.{old}"
    if undone.outcome == "failed":
        return f"could not be put back ({undone.error}). Mend that, then run `defence recover`"
    words = {"restored": "is restored", "removed": "is removed", "untouched": "is as it was"}
    return words[undone.outcome] + _copies(". What it held is kept in", undone.kept)


def _copies(words: str, paths: Sequence[Path]) -> str:
    return f"{words} {' and '.join(flatten(str(path)) for path in paths)}" if paths else ""


def _row(comparison: Change, file: FileReceipt, paint: Paint) -> str:
    verdict = comparison.after.verdict
    if isinstance(verdict, Skipped):
        return f"{paint('skipped', 'yellow')}: {flatten(verdict.reason)}"
    if isinstance(verdict, NoVerdict):
        excuse = " (accepted in the record)" if comparison.after.excused else ""
        return f"{paint('NOT CHECKED', 'red')}: {flatten(verdict.reason)}{excuse}"
    before, after = comparison.counts
    if before is None:
        return f"? -> {after}  ({'new file' if file.is_new else 'not measured before'})"
    if gained := _gained(comparison):
        return f"{before} -> {after}  ({gained:,} new)"
    if after and not comparison.regressed:
        return f"{before} -> {after}  (none new)"
    return f"{before} -> {after}"


def _gained(comparison: Change) -> int:
    """Count the new findings that are in the file itself."""
    notes = set(comparison.after.notes)
    return sum(diagnostic not in notes for diagnostic in comparison.new)


def _has_new_findings(file: FileReceipt) -> bool:
    """Tell whether a file is worse than its earlier version. A new file has none."""
    return any(
        (comparison.before or file.moved_from) and (_gained(comparison) or comparison.regressed)
        for comparison in file.comparisons
    )


def _closing_line(receipt: Receipt) -> str:
    states = [file.state for file in receipt.files]
    if receipt.undone_because:
        if stuck := states.count("not_restored"):
            return f"did not land: {receipt.undone_because}; {plural(stuck, 'file')} NOT RESTORED"
        undone = states.count("rolled_back")
        disk = f"{plural(undone, 'file')} rolled back" if undone else "no file was changed"
        return f"did not land: {receipt.undone_because}; {disk}"
    counts = {
        "with new findings": sum(map(_has_new_findings, receipt.files)),
        "left on disk": sum(file.left_on_disk for file in receipt.files),
        "NOT CHECKED": states.count("not_checked"),
    }
    extras = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
    if receipt.impact and receipt.impact.breaks:
        extras += f"; {plural(len(receipt.impact.files), 'other file')} gained findings"
    return f"landed: {plural(len(states) - states.count('unchanged'), 'file')} changed{extras}"


def as_json(receipt: Receipt) -> str:
    document = {
        "version": 1,
        "landed": receipt.landed,
        "ok": receipt.ok,
        "undone_because": receipt.undone_because,
        "files": [_file_entry(file) for file in receipt.files],
        "impact": receipt.impact and impact_report.document(receipt.impact),
    }
    return json.dumps(document, default=str) + "\n"


def _file_entry(file: FileReceipt) -> Payload:
    from pytest_defence.reports.json import MAX_LISTED, entry

    undone = file.undone
    return {
        "file": file.path,
        "change": file.change,
        "moved_from": file.moved_from,
        "state": file.state,
        "validators": [
            {
                "validator": comparison.validator,
                "before": comparison.counts[0],
                "after": comparison.counts[1],
                "regressed": comparison.regressed,
                "new": [to_error(diagnostic) for diagnostic in comparison.new[:MAX_LISTED]],
                "result": entry(comparison.after),
            }
            for comparison in file.comparisons
        ],
        "formatters": [row._asdict() | {"kept": []} for row in file.formatted],
        "advice": file.advice,
        "undo": undone and {"outcome": undone.outcome, "kept": undone.kept, "error": undone.error},
    }
