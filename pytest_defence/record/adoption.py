"""Writes baselines: ``adopt`` adds one, and ``prune`` can only shrink them."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.model import Finding, Result
from pytest_defence.record.acceptance import Acceptance
from pytest_defence.record.baseline import Entry, read_entries, render
from pytest_defence.record.decisions import parse_record
from pytest_defence.system.files import read_if_present
from pytest_defence.system.locks import locked
from pytest_defence.system.writing import write_file
from pytest_defence.text import decode
from pytest_defence.tree.disk import Disk

# These find faults in the defences themselves, each of which has a remedy of its own.
_NEVER_ADOPTED = ("proof", "record", "context")


def adoptable(acceptance: Acceptance, results: Iterable[Result]) -> set[Entry]:
    """Return an entry for each finding in these raw results that the record does not accept."""
    return {
        entry
        for result in results
        if isinstance(result.verdict, Finding) and result.pair.validator not in _NEVER_ADOPTED
        for entry in acceptance.unaccepted(result)
    }


def adopt(
    root: Path, entries: Collection[Entry], hazard: str, scope: str, expires: datetime.date | None
) -> str:
    """Write a new baseline and name it in the record, so each has its own justification."""
    with locked(root):
        return _adopt(root, entries, hazard, scope, expires)


def _adopt(
    root: Path, entries: Collection[Entry], hazard: str, scope: str, expires: datetime.date | None
) -> str:
    file = _unused_baseline_name(root)
    fields = {"file": file, "hazard": hazard, "scope": scope}
    lines = ["[[baseline]]", *(f"{key} = {_quoted(value)}" for key, value in fields.items())]
    if expires:
        lines.append(f"expires = {expires}")
    before = decode(read_if_present(root / RECORD_FILE))
    newline = "\r\n" if "\r\n" in before else "\n"
    kept = [before.rstrip("\r\n"), ""] if before.strip() else []
    text = newline.join([*kept, *lines, ""])
    parse_record(root / RECORD_FILE, text)
    write_file(root / file, render(entries))  # First: the record must never name no file.
    write_file(root / RECORD_FILE, text.encode())
    return file


def _unused_baseline_name(root: Path) -> str:
    name, number = "defence-baseline.jsonl", 1
    while os.path.lexists(root / name):
        number += 1
        name = f"defence-baseline-{number}.jsonl"
    return name


def prune(root: Path, acceptance: Acceptance) -> int:
    """Drop the entries that the run has shown to be stale, and return how many.

    The rest are rewritten as they would be adopted today, so they follow a renamed file.
    """
    dropped = 0
    with locked(root):
        for baseline in acceptance.record.baselines:
            saved = read_entries(root / baseline.file, Disk(root))  # Another may have pruned it.
            kept = saved.difference(acceptance.stale_entries(baseline))
            dropped += len(saved) - len(kept)
            current = set(map(acceptance.matching.current, kept))
            if current != saved:
                write_file(root / baseline.file, render(current))
    return dropped


def _quoted(text: str) -> str:
    """Quote a TOML string. Its syntax is JSON's, except for DEL and for lone surrogates."""
    whole = text.encode(errors="replace").decode()
    return json.dumps(whole, ensure_ascii=False).replace("\x7f", "\\u007f")
