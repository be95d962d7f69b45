"""GitLab's Code Quality report. It has only issues, so each cause of a gap is one too."""

from __future__ import annotations

import json

from pytest_defence.engine.run import Run
from pytest_defence.model import NOT_CHECKED
from pytest_defence.reports.entries import Entry, entries, fingerprint, gap_entry
from pytest_defence.system.git import repository_prefix
from pytest_defence.system.paths import normpath
from pytest_defence.text import flatten


def render(run: Run) -> str:
    prefix = repository_prefix(run.plan.tree.root)
    issues = [
        _issue(gap_entry(gap, NOT_CHECKED), "critical" if gap.fails else "info", prefix)
        for gap in run.gaps()
    ]
    for entry in (each for each in entries(run) if not each.accepted):
        passing = "info" if entry.said.severity == "info" else "minor"
        issues.append(_issue(entry, "major" if entry.fails else passing, prefix))
    for result in run.results:
        for note in result.notes:
            mark = fingerprint(result.pair.validator, note.line, note.col, note.code, note.msg)
            issues.append(_issue(Entry(result.pair, note, mark), "info", prefix))
    return json.dumps(issues) + "\n"


def _issue(entry: Entry, severity: str, prefix: str) -> dict[str, object]:
    said = entry.said
    return {
        "description": said.msg if said.code == NOT_CHECKED else f"{entry.identifier} {said.msg}",
        "check_name": entry.identifier,
        # GitLab merges the reports of a pipeline's jobs, and shows one of each fingerprint.
        "fingerprint": fingerprint(prefix, entry.file, entry.fingerprint),
        "severity": severity,
        "location": {
            "path": flatten(normpath(prefix + entry.file)),
            "lines": {"begin": said.line or 1},
        },
    }
