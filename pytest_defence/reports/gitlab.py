"""Writes GitLab's Code Quality report. It has only issues, so each cause of a gap is one too."""

from __future__ import annotations

import json

from pytest_defence.engine.run import Run
from pytest_defence.model import NOT_CHECKED
from pytest_defence.reports.entries import Entry, entries, fingerprint, gap_entry, idle_entries
from pytest_defence.system.git import repository_prefix
from pytest_defence.system.paths import normpath
from pytest_defence.text import flatten


def render(run: Run) -> str:
    prefix = repository_prefix(run.plan.tree.root)
    issues = [
        _issue(gap_entry(gap, NOT_CHECKED), "critical" if gap.fails else "info", prefix)
        for gap in run.gaps()
    ]
    issues += [_issue(entry, "minor", prefix) for entry in idle_entries(run)]
    for entry in entries(run):
        if not entry.accepted:
            issues.append(_issue(entry, _severity(entry), prefix))
    for result in run.results:
        for note in result.notes:
            mark = fingerprint(result.pair.validator, note.line, note.col, note.code, note.msg)
            issues.append(_issue(Entry(result.pair, note, mark), "info", prefix))
    return json.dumps(issues) + "\n"


def _severity(entry: Entry) -> str:
    if entry.fails:
        return "major"
    return "info" if entry.diagnostic.severity == "info" else "minor"


def _issue(entry: Entry, severity: str, prefix: str) -> dict[str, object]:
    diagnostic = entry.diagnostic
    return {
        "description": diagnostic.msg
        if diagnostic.code == NOT_CHECKED
        else f"{entry.identifier} {diagnostic.msg}",
        "check_name": entry.identifier,
        # GitLab merges the reports of a pipeline's jobs, and shows one of each fingerprint.
        "fingerprint": fingerprint(prefix, entry.file, entry.fingerprint),
        "severity": severity,
        "location": {
            "path": flatten(normpath(prefix + entry.file)),
            "lines": {"begin": diagnostic.line or 1},
        },
    }
