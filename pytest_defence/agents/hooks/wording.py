"""Writes what a hook says to an agent. Every word costs attention, so it reports only news."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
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
    return _bounded(_about_files(proposals, cwd, heading, lambda change: change.rolls_back))


def doubts(proposals: Iterable[Receipt], cwd: Path) -> str:
    heading = "defence allows this edit of {}:"
    return _bounded(_about_files(proposals, cwd, heading, lambda change: change.not_checked))


def _about_files(
    receipts: Iterable[Receipt], cwd: Path, heading: str, matters: Callable[[Change], bool]
) -> Iterator[str]:
    for receipt in receipts:
        shown = shown_from(receipt.root, cwd)
        for file in receipt.files:
            if any(map(matters, file.comparisons)):
                yield "\n".join([heading.format(shown(file.path)), *details(file, shown)])


def news(receipts: Iterable[Receipt], cwd: Path) -> str:
    return _bounded(block for receipt in receipts for block in _news(receipt, cwd))


def _news(receipt: Receipt, cwd: Path) -> Iterator[str]:
    """Yield a receipt's news. The files that the edit broke come first, so no cut loses them."""
    shown, impact = shown_from(receipt.root, cwd), receipt.impact

    def is_news(change: Change) -> bool:
        new = impact.unreported(change.validator, change.new) if impact else change.new
        return bool(new or change.regressed or change.not_checked)

    if impact and impact.breaks:
        yield f"defence: other files have gained findings: {_list_names(map(shown, impact.files))}"
    for file in receipt.files:
        rows = tuple(filter(is_news, file.comparisons))
        if rows or file.advice:
            lines = details(replace(file, comparisons=rows), shown, impact=impact)
            yield "\n".join([f"defence checked the edit of {shown(file.path)}:", *lines])
    if impact and (impact.breaks or impact.is_faulty):
        yield "\n".join(impact_report.lines(impact, shown, plain))


def summary(outcome: Outcome, cwd: Path) -> list[str]:
    """Return a sentence for each way in which a turn has not ended well."""

    def named(paths: Iterable[Path]) -> str:
        return _list_names(flatten(relpath(path, cwd)) for path in dict.fromkeys(paths))

    sentences = []
    if broken := outcome.broken:
        files = plural(len(broken), "file")
        sentences.append(f"It leaves {files} with new findings or NOT CHECKED: {named(broken)}")
    if outcome.uncompared:
        remark = "had no verdict before the turn, so their findings may be old"
        sentences.append(f"These other files {remark}: {named(outcome.uncompared)}")
    for error in list(dict.fromkeys(outcome.errors))[:3]:
        sentences.append(f"Some of it was NOT CHECKED: {tidy(error, 500)}")
    return sentences


def send_back_reason(outcome: Outcome, cwd: Path) -> str:
    blocks = [SENT_BACK, *summary(outcome, cwd)]
    for root, change in chain.from_iterable(outcome.broken.values()):
        shown, path = shown_from(root, cwd), change.after.pair.path
        lines = details(FileReceipt(path, "edited", (change,)), shown)
        blocks.append("\n".join([f"{shown(path)}:", *lines]))
    return _bounded(blocks)


def _list_names(names: Iterable[str]) -> str:
    listed = list(names)
    kept = _first_that_fit(listed, MOST_CHARACTERS // 3)
    more = f" and {len(listed) - len(kept):,} more" if kept != listed else ""
    return ", ".join(kept) + more


def _bounded(blocks: Iterable[str]) -> str:
    """Join blocks within the size limit. A block that two projects both gave appears once."""
    lines = [line for block in dict.fromkeys(blocks) for line in block.split("\n")]
    kept = _first_that_fit(lines, MOST_CHARACTERS)
    rest = f"[{plural(len(lines) - len(kept), 'more line')}. For all of it, run: defence check]"
    return "\n".join(kept if len(kept) == len(lines) else [*kept, rest])


def _first_that_fit(texts: Sequence[str], room: int) -> list[str]:
    """Return as many of the first texts as fit, with two characters for each separator."""
    kept = []
    for text in texts:
        room -= len(text) + 2
        if room < 0:
            break
        kept.append(text)
    return kept
