"""Lists findings for an agent: each once, on a line, and the fixable ones on one line together."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator

from pytest_defence.engine.comparison.compare import Change, fails_to_parse
from pytest_defence.model import POSSIBLE_FIX, Diagnostic, Finding, NoVerdict, Skipped
from pytest_defence.reports import text
from pytest_defence.reports.receipt import Shown
from pytest_defence.text import flatten, split_lines

_MOST_NAMED = 10


def is_unavailable(change: Change) -> bool:
    """Tell whether a validator's tool could not be run, which outside a gate is only a skip."""
    return isinstance(change.after.verdict, Skipped) and change.after.verdict.unavailable


class Listing:
    """The findings of one message, in which no file repeats what was said of another."""

    def __init__(self) -> None:
        self._listed: set[tuple[str, int | None, int | None, str]] = set()
        self._fixable_files: dict[str, None] = {}
        self._fixable_codes: dict[str, None] = {}
        self._has_documented_code = False

    def lines(self, changes: Iterable[Change], shown: Shown) -> list[str]:
        """Return the lines for one file's changes."""
        lines: list[str] = []
        first_at: dict[str, tuple[int, str]] = {}
        """For each exact place, the index of its line and the validator that reported there."""
        for change in _with_one_parse_failure(changes):
            file, name = shown(change.after.pair.path), change.validator
            listed = [
                found for found in change.new if not self._is_left_to_fix(found, change, file)
            ]
            for found in listed[: text.MAX_SHOWN]:
                path = shown(found.file) if found.file else file
                if (key := (path, found.line, found.col, found.msg)) in self._listed:
                    continue
                self._listed.add(key)
                if text.explain_command(found.code, name, change.by):
                    self._has_documented_code = True
                place = text.place(found, path)
                index, first = first_at.setdefault(place, (len(lines), name))
                if found.line and found.col and first != name:
                    lines[index] += f" (also {flatten(' '.join(filter(None, (name, found.code))))})"
                    continue
                lines.append(text.headline(found, path, name))
                lines += (f"    help: {hint}" for hint in text.advice(found)[:1])
            lines += _remarks(change, file, len(listed))
        return list(map(text.inert, lines))

    def closing_lines(self) -> Iterator[str]:
        """Yield what ``defence fix`` would mend, and where the identifiers are documented."""
        if files := list(self._fixable_files):
            paths = map(text.argument, files if len(files) <= _MOST_NAMED else ())
            command = shlex.join(["defence", "fix", *paths])
            yield f"`{command}` would mend: {', '.join(self._fixable_codes)}"
        if self._has_documented_code:
            yield "`defence explain ID` documents an identifier."

    def _is_left_to_fix(self, diagnostic: Diagnostic, change: Change, file: str) -> bool:
        """Set a finding aside for the closing line, if ``defence fix`` is known to mend it."""
        if not (change.by and isinstance(change.after.verdict, Finding)):
            return False
        if change.by.fix_for(diagnostic) in (None, POSSIBLE_FIX):
            return False
        self._fixable_files[file] = None
        self._fixable_codes[flatten(diagnostic.code or change.validator)] = None
        return True


def _with_one_parse_failure(changes: Iterable[Change]) -> Iterator[Change]:
    """Leave out the tools that repeat, in their own words, that the file does not parse."""
    has_said_so = False
    for change in changes:
        is_parse_failure = bool(change.by and fails_to_parse(change.by, change.after))
        if not (is_parse_failure and has_said_so):
            yield change
        has_said_so = has_said_so or (is_parse_failure and bool(change.new))


def _remarks(change: Change, file: str, listed: int) -> Iterator[str]:
    """Yield what a verdict holds besides its diagnostics."""
    verdict = change.after.verdict
    if isinstance(verdict, NoVerdict | Skipped):
        if change.not_checked or is_unavailable(change):
            yield f"{file}: NOT CHECKED by {change.validator}: {flatten(verdict.reason)}"
        return
    unshown = max(0, listed - text.MAX_SHOWN)
    if isinstance(verdict, Finding) and change.regressed:
        unshown += verdict.unlisted
    if unshown:
        yield f"{file}: {change.validator} reported {unshown:,} more, which are not shown"
    if isinstance(verdict, Finding) and verdict.diff and listed:
        yield from (f"    {flatten(line)}" for line in split_lines(verdict.diff))
