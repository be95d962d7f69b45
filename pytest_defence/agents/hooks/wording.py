"""What a hook says to an agent. Every word costs it attention, so there is only news."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path

from pytest_defence.edits.impact import Impact
from pytest_defence.edits.receipt import FileReceipt, Receipt
from pytest_defence.engine.compare import Change
from pytest_defence.reports import impact as impact_report
from pytest_defence.reports.receipt import details, shown_from
from pytest_defence.reports.text import plain
from pytest_defence.text import plural

MOST_CHARACTERS = 8000
"""Claude Code puts a text of over 10,000 in a file, where the model may not look."""
SENT_BACK = "defence checked all that this turn changed."


def objections(receipt: Receipt, cwd: Path) -> Iterator[str]:
    shown = shown_from(receipt.root, cwd)
    for file in receipt.files:
        if any(each.rolls_back for each in file.comparisons):
            name = shown(file.path)
            yield f"defence blocked this edit, which would break {name}. Nothing was written."
            yield from details(file, shown)


def doubts(receipt: Receipt, cwd: Path) -> Iterator[str]:
    shown = shown_from(receipt.root, cwd)
    for file in receipt.files:
        if any(each.not_checked for each in file.comparisons):
            yield f"defence allows this edit of {shown(file.path)}:"
            yield from details(file, shown)


def _is_news(impact: Impact | None, change: Change) -> bool:
    new = impact.untold(change.validator, change.new) if impact else change.new
    return bool(new or change.regressed or change.not_checked)


def news(receipt: Receipt, cwd: Path) -> Iterator[str]:
    """The files that it broke are named first, so that no cut can lose them."""
    shown, impact = shown_from(receipt.root, cwd), receipt.impact
    if impact and impact.breaks:
        yield f"defence: other files have gained findings: {_some(map(shown, impact.files))}"
    for file in receipt.files:
        if (news := tuple(c for c in file.comparisons if _is_news(impact, c))) or file.advice:
            yield f"defence checked the edit of {shown(file.path)}:"
            yield from details(replace(file, comparisons=news), shown, impact=impact)
    if impact and (impact.breaks or impact.is_faulty):
        yield from impact_report.lines(impact, shown, plain)


def left_broken(changes: Iterable[tuple[Path, Change]], cwd: Path) -> list[str]:
    """A line that names the files, and then their findings."""
    by_file: dict[tuple[Path, str], list[Change]] = {}
    for root, each in changes:
        if each.regressed or each.not_checked:
            by_file.setdefault((root, each.after.pair.path), []).append(each)
    names, lines = [], []
    for (root, path), some in by_file.items():
        shown = shown_from(root, cwd)
        names.append(shown(path))
        lines += [f"{shown(path)}:", *details(FileReceipt(path, "edited", tuple(some)), shown)]
    heading = f"It leaves {plural(len(names), 'file')} with new findings or NOT CHECKED"
    return [f"{heading}: {_some(names)}", *lines] if names else []


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    kept = _within(listed, MOST_CHARACTERS // 3)
    return ", ".join(kept) + (f" and {len(listed) - len(kept):,} more" if kept != listed else "")


def bounded(lines: Sequence[str]) -> str:
    kept = _within(lines, MOST_CHARACTERS)
    rest = f"[{plural(len(lines) - len(kept), 'more line')}. For all of it, run: defence check]"
    return "\n".join(kept if len(kept) == len(lines) else [*kept, rest])


def _within(texts: Sequence[str], room: int) -> list[str]:
    totals = takewhile(room.__ge__, accumulate(len(each) + 2 for each in texts))
    return list(texts[: len(list(totals))])
