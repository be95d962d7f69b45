"""Writes what a hook says to an agent. Every word costs attention, so it reports only news."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.agents.hooks.findings import Listing, is_unavailable
from pytest_defence.edits.impact import Impact
from pytest_defence.edits.receipt import Receipt
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.model import diagnostics_of
from pytest_defence.reports.receipt import details, shown_from
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten, plural, split_lines, tidy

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
    listing = Listing()
    blocks = [block for receipt in receipts for block in _news(receipt, cwd, listing)]
    return _bounded([*blocks, *listing.closing_lines()])


def unavailable_in(receipts: Iterable[Receipt]) -> list[str]:
    """Return the validators whose tools could not be run on a write."""
    files = (file for receipt in receipts for file in receipt.files)
    changes = (change for file in files for change in file.comparisons)
    return [change.validator for change in changes if is_unavailable(change)]


def _news(receipt: Receipt, cwd: Path, listing: Listing) -> Iterator[str]:
    """Yield a receipt's news. The files that the edit broke come first, so no cut loses them."""
    shown = shown_from(receipt.root, cwd)
    impact = receipt.impact or Impact("not_applicable")
    if impact.breaks:
        yield f"defence: other files have gained findings: {_list_names(map(shown, impact.files))}"
    for file in receipt.files:
        changes = [
            replace(change, new=impact.unreported(change.validator, change.new))
            for change in file.comparisons
        ]
        lines = listing.lines(changes, shown)
        if not file.is_new and any(change.new and not change.before for change in changes):
            lines.append("Its earlier findings are not known, so some of these may be old.")
        lines += (f"advice: {line}" for line in file.advice)
        if lines or any(change.new or change.regressed for change in changes):
            yield "\n".join([f"defence checked the edit of {shown(file.path)}:", *lines])
    for path in impact.files:
        results = (result for result in impact.breaks if result.pair.path == path)
        gains = [Change(None, result, diagnostics_of(result.verdict), True) for result in results]
        yield "\n".join(listing.lines(gains, shown))
    if impact.reason and (impact.is_faulty or not unavailable_in([receipt])):
        yield f"defence: the effect on other files was NOT CHECKED: {flatten(impact.reason)}"


def interruption(unjudged: Iterable[Path], cwd: Path) -> str:
    return (
        "defence: the last turn was interrupted, and NOT CHECKED. "
        f"The end of this one checks its changes too: {_list_paths(unjudged, cwd)}"
    )


def summary(outcome: Outcome, cwd: Path) -> list[str]:
    """Return a sentence for each way in which a turn has not ended well."""
    sentences = []
    if broken := outcome.broken:
        files, names = plural(len(broken), "file"), _list_paths(broken, cwd)
        sentences.append(f"It leaves {files} with new findings or NOT CHECKED: {names}")
    if outcome.weakened:
        weakened = _list_names((tidy(text, 400) for text in outcome.weakened), "; ")
        sentences.append(f"It WEAKENED the checks: {weakened}")
    if outcome.settings:
        names = _list_paths(sorted(outcome.settings), cwd)
        sentences.append(f"It changed the settings of the checks in {names}")
    if outcome.hidden:
        names = _list_paths(outcome.hidden, cwd)
        sentences.append(f"By the settings that it started with, there are new findings in {names}")
    if outcome.uncompared:
        remark = "had no verdict before the turn, so their findings may be old"
        sentences.append(f"These other files {remark}: {_list_paths(outcome.uncompared, cwd)}")
    for validator, reason in outcome.unavailable.items():
        sentences.append(f"It was NOT CHECKED by {validator}: {tidy(reason, 500)}")
    for error in list(dict.fromkeys(outcome.errors))[:3]:
        sentences.append(f"Some of it was NOT CHECKED: {tidy(error, 500)}")
    return sentences


def send_back_reason(outcome: Outcome, cwd: Path) -> str:
    blocks, listing = [SENT_BACK, *summary(outcome, cwd)], Listing()
    if outcome.weakened or outcome.hidden:
        blocks.append(
            "Undo any weakening that the user did not ask for, and tell them of the rest."
        )
    for changes in chain(outcome.broken.values(), outcome.hidden.values()):
        for root, rows in groupby(changes, key=lambda row: row[0]):
            lines = listing.lines((change for _, change in rows), shown_from(root, cwd))
            blocks.append("\n".join(lines))
    return _bounded([*blocks, *listing.closing_lines()])


def _list_paths(paths: Iterable[Path], cwd: Path) -> str:
    return _list_names(flatten(relpath(path, cwd)) for path in dict.fromkeys(paths))


def _list_names(names: Iterable[str], separator: str = ", ") -> str:
    listed = list(names)
    kept = _first_that_fit(listed, MOST_CHARACTERS // 3)
    more = f" and {len(listed) - len(kept):,} more" if kept != listed else ""
    return separator.join(kept) + more


def _bounded(blocks: Iterable[str]) -> str:
    """Join blocks within the size limit. A block that two projects both gave appears once."""
    lines = [line for block in dict.fromkeys(blocks) for line in split_lines(block)]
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
