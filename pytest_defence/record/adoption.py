"""Writing baselines: ``adopt`` adds one, and ``prune`` can only shrink them."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Collection, Iterable
from itertools import count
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
    """The findings, among results that the record has not been applied to, that it leaves."""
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
    names = (f"defence-baseline{f'-{n}' if n > 1 else ''}.jsonl" for n in count(1))
    file = next(name for name in names if not os.path.lexists(root / name))
    fields = {"file": file, "hazard": hazard, "scope": scope}
    lines = ["[[baseline]]", *(f"{key} = {_quoted(value)}" for key, value in fields.items())]
    lines += [f"expires = {expires}"] if expires else []
    before = decode(read_if_present(root / RECORD_FILE))
    newline = "\r\n" if "\r\n" in before else "\n"
    kept = [before.rstrip("\r\n"), ""] if before.strip() else []
    text = newline.join([*kept, *lines, ""])
    parse_record(root / RECORD_FILE, text)
    write_file(root / file, render(entries))  # First: the record must never name no file.
    write_file(root / RECORD_FILE, text.encode())
    return file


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
            if (current := set(map(acceptance.matching.current, kept))) != saved:
                write_file(root / baseline.file, render(current))
    return dropped


def _quoted(text: str) -> str:
    """JSON's string syntax is TOML's, except for the delete character and lone surrogates."""
    whole = text.encode(errors="replace").decode()
    return json.dumps(whole, ensure_ascii=False).replace("\x7f", "\\u007f")
