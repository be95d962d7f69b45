"""Chooses the fixes of a reply, so that a client can apply them all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_defence.agents.server.diagnostics import Entry, Positions
from pytest_defence.model import Edit


def compatible(entries: Iterable[Entry], sources: Callable[[str], Positions]) -> Iterator[Entry]:
    """Yield each entry, without a fix that clashes with an earlier one or a repeated suggestion."""
    taken: dict[str, list[Edit]] = defaultdict(list)
    suggested: set[tuple[str, tuple[Edit, ...]]] = set()
    for entry in entries:
        diagnostic = entry.diagnostic
        file, fix = diagnostic.file or entry.file, diagnostic.fix
        if fix and _clash(fix.edits, taken[file], sources(file)):
            fix = None
        if fix:
            taken[file] += fix.edits
        suggestions = tuple(
            suggestion
            for suggestion in diagnostic.suggestions
            if (file, suggestion.edits) not in suggested
        )
        suggested.update((file, offer.edits) for offer in suggestions if offer.edits)
        yield entry._replace(diagnostic=replace(diagnostic, fix=fix, suggestions=suggestions))


def _clash(edits: Sequence[Edit], others: Sequence[Edit], source: Positions) -> bool:
    def removes_nested_line(edit: Edit) -> bool:
        return not edit.new_text and edit.end_line > edit.line and source.is_indented(edit.line)

    # Each may leave a statement in its block only because the other has not been made.
    if any(map(removes_nested_line, edits)) and any(map(removes_nested_line, others)):
        return True
    return any(_overlap(edit, other) for edit in edits for other in others)


def _overlap(first: Edit, second: Edit) -> bool:
    """Tell whether edits overlap or touch. Those that touch have no one order to be made in."""
    latest_start = max((first.line, first.col), (second.line, second.col))
    earliest_end = min((first.end_line, first.end_col), (second.end_line, second.end_col))
    return latest_start <= earliest_end
