"""Writes SARIF as GitHub's code scanning takes it.

GitHub reads neither suppressions nor notifications. So accepted findings are left out, and what
could not be checked becomes results, which go first.
"""

from __future__ import annotations

import gzip
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from pytest_defence.engine.run import Run
from pytest_defence.model import NOT_CHECKED, Diagnostic
from pytest_defence.reports import sarif
from pytest_defence.reports.entries import Entry, entries, fingerprint, gap_entry, idle_entries
from pytest_defence.system.git import repository_prefix
from pytest_defence.system.paths import normpath
from pytest_defence.text import plural, split_lines

_MAX_RESULTS = 25_000
_MAX_GZIPPED = 9_000_000  # Of 10 MB. The action that uploads it adds a hash to each result.
_MAX_LOCATIONS = 10


def render(run: Run) -> str:
    gaps = [gap for gap in run.gaps() if gap.fails or gap.kind == "unavailable"]
    found = [entry for entry in entries(run) if not entry.accepted]
    found.sort(key=lambda entry: not entry.fails)
    listed = [*(gap_entry(gap, NOT_CHECKED) for gap in gaps), *idle_entries(run), *found]
    room = _MAX_RESULTS
    while True:
        text = _document(run, listed, room)
        if len(text) <= _MAX_GZIPPED or len(gzip.compress(text.encode(), 6)) <= _MAX_GZIPPED:
            return text
        room = min(room, max(len(listed), 1000)) // 2


def _document(run: Run, listed: Sequence[Entry], room: int) -> str:
    if len(listed) > room:
        listed = [_overflow(listed[room - 1 :]), *listed[: room - 1]]
    tree, prefix = run.plan.tree, repository_prefix(run.plan.tree.root)
    lines_of = lru_cache(8)(lambda file: split_lines(tree.text_if_any(file)))
    real_name = lru_cache(8)(tree.real_name)  # GitHub cannot show a result in a link.
    results = [
        sarif.result(_for_github(entry, lines_of), normpath(prefix + real_name(entry.file)))
        for entry in listed
    ]
    notifications = [
        notification | {"locations": notification["locations"][:_MAX_LOCATIONS]}
        for notification in sarif.notifications(run, prefix)
    ]
    return sarif.document(run, sarif.rules(run, listed), results, notifications[:room])


def _overflow(dropped: Sequence[Entry]) -> Entry:
    message = (
        f"This report lacks {plural(len(dropped), 'result')}, which GitHub has no room for. "
        "The first is in this file. The json and sarif reports have them."
    )
    diagnostic = Diagnostic(message, code=NOT_CHECKED, file=dropped[0].file)
    return Entry(dropped[0].pair, diagnostic, fingerprint("overflow"))


def _for_github(entry: Entry, lines_of: Callable[[str], list[str]]) -> Entry:
    """Give an entry a complete region, and break up any text that GitHub would make a link of."""
    diagnostic = entry.diagnostic
    line, col = 1, 1
    if diagnostic.line:
        line, col = diagnostic.line, diagnostic.col or 1
    end = (diagnostic.end_line or line, diagnostic.end_col or 0)
    if not (diagnostic.line and diagnostic.end_col) or end < (line, col):
        last = max(line, end[0]) if diagnostic.line else line
        text = "".join(lines_of(entry.file)[last - 1 : last])
        end = last, max(len(text) + 1, col if last == line else 1)
    message = diagnostic.msg.replace("](", "] (") or entry.identifier
    diagnostic = replace(
        diagnostic, msg=message, line=line, col=col, end_line=end[0], end_col=end[1]
    )
    return entry._replace(diagnostic=diagnostic)
