"""What a hook says to an agent. Every word costs it attention, so there is only news."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.edits.receipt import FileReceipt, Receipt
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.reports import impact as impact_report
from pytest_defence.reports.receipt import details, shown_from
from pytest_defence.reports.text import plain
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten, plural, tidy

if TYPE_CHECKING:
    from pytest_defence.agents.hooks.turn import Outcome

MOST_CHARACTERS = 8000
"""Claude Code puts a text of over 10,000 in a file, where the model may not look."""
SENT_BACK = "defence checked all that this turn changed."


def objections(proposals: Iterable[Receipt], cwd: Path) -> str:
    heading = "defence blocked this edit, which would break {}. Nothing was written."
    return _bounded(_about_files(proposals, cwd, heading, lambda each: each.rolls_back))


def doubts(proposals: Iterable[Receipt], cwd: Path) -> str:
    heading = "defence allows this edit of {}:"
    return _bounded(_about_files(proposals, cwd, heading, lambda each: each.not_checked))


def _about_files(
    receipts: Iterable[Receipt], cwd: Path, heading: str, matters: Callable[[Change], bool]
) -> Iterator[str]:
    for receipt in receipts:
        shown = shown_from(receipt.root, cwd)
        for file in receipt.files:
            if any(map(matters, file.comparisons)):
                yield "\n".join([heading.format(shown(file.path)), *details(file, shown)])


def news(receipts: Iterable[Receipt], cwd: Path) -> str:
    return _bounded(block for each in receipts for block in _news(each, cwd))


def _news(receipt: Receipt, cwd: Path) -> Iterator[str]:
    """The files that it broke are named first, so that no cut can lose them."""
    shown, impact = shown_from(receipt.root, cwd), receipt.impact

    def is_news(change: Change) -> bool:
        new = impact.untold(change.validator, change.new) if impact else change.new
        return bool(new or change.regressed or change.not_checked)

    if impact and impact.breaks:
        yield f"defence: other files have gained findings: {_some(map(shown, impact.files))}"
    for file in receipt.files:
        if (rows := tuple(filter(is_news, file.comparisons))) or file.advice:
            lines = details(replace(file, comparisons=rows), shown, impact=impact)
            yield "\n".join([f"defence checked the edit of {shown(file.path)}:", *lines])
    if impact and (impact.breaks or impact.is_faulty):
        yield "\n".join(impact_report.lines(impact, shown, plain))


def summary(outcome: Outcome, cwd: Path) -> list[str]:
    """A sentence for each way in which a turn has not ended well."""

    def named(paths: Iterable[Path]) -> str:
        return _some(flatten(relpath(each, cwd)) for each in dict.fromkeys(paths))

    sentences = []
    if broken := outcome.broken:
        files = plural(len(broken), "file")
        sentences.append(f"It leaves {files} with new findings or NOT CHECKED: {named(broken)}")
    if outcome.uncompared:
        why = "had no verdict before the turn, so their findings may be old"
        sentences.append(f"These other files {why}: {named(outcome.uncompared)}")
    for error in list(dict.fromkeys(outcome.errors))[:3]:
        sentences.append(f"Some of it was NOT CHECKED: {tidy(error, 500)}")
    return sentences


def sending_back(outcome: Outcome, cwd: Path) -> str:
    blocks = [SENT_BACK, *summary(outcome, cwd)]
    for root, change in (each for some in outcome.broken.values() for each in some):
        shown, path = shown_from(root, cwd), change.after.pair.path
        lines = details(FileReceipt(path, "edited", (change,)), shown)
        blocks.append("\n".join([f"{shown(path)}:", *lines]))
    return _bounded(blocks)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    kept = _within(listed, MOST_CHARACTERS // 3)
    return ", ".join(kept) + (f" and {len(listed) - len(kept):,} more" if kept != listed else "")


def _bounded(blocks: Iterable[str]) -> str:
    """Two projects may say the same of one file, which is then said once."""
    lines = [line for block in dict.fromkeys(blocks) for line in block.split("\n")]
    kept = _within(lines, MOST_CHARACTERS)
    rest = f"[{plural(len(lines) - len(kept), 'more line')}. For all of it, run: defence check]"
    return "\n".join(kept if len(kept) == len(lines) else [*kept, rest])


def _within(texts: Sequence[str], room: int) -> list[str]:
    totals = takewhile(room.__ge__, accumulate(len(each) + 2 for each in texts))
    return list(texts[: len(list(totals))])
