"""Reading ``defence-record.toml``, the only place where a finding can be accepted."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import CLEAN, problem
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import NOT_CHECKED, Verdict
from pytest_defence.record.baseline import Entry, read_entries
from pytest_defence.record.justification import objection
from pytest_defence.text import split_lines
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs

INVALID = "defence.invalid-record"


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision:
    hazard: str
    scope: str
    expires: datetime.date | None
    """The last day on which it applies."""
    line: int | None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.date.today()


@dataclass(frozen=True, eq=False, kw_only=True)
class ExceptionEntry(Decision):
    """An ``[[exception]]``."""

    id: str
    paths: Globs
    validator: str | None

    def covers(self, path: str, validator: str) -> bool:
        return self.validator in (None, validator) and self.paths.matches(path)


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline(Decision):
    file: str
    entries: frozenset[Entry] = frozenset()


@dataclass(frozen=True)
class Record:
    exceptions: Sequence[ExceptionEntry] = ()
    baselines: Sequence[Baseline] = ()


class RecordCheck(BuiltIn):
    """Only reads the file. What is stale is added once the other verdicts are in."""

    name = "record"
    summary = "Each exception and baseline entry must still match a finding."
    bookkeeping = True
    rolls_back = True  # With a broken record, not even the edit that would mend it can start.

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return [RECORD_FILE] if RECORD_FILE in files else []

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        try:
            parse_record(Path(RECORD_FILE), batch.text(RECORD_FILE))
        except UsageError as error:
            why = str(error).removeprefix(f"{RECORD_FILE}: ")
            return {RECORD_FILE: problem(why, None, code=INVALID)}
        return {RECORD_FILE: CLEAN}


def load_record(tree: Tree, validators: Mapping[str, Validator]) -> Record:
    """The record with its baselines read, and each rule's id as a validator taken for ``rules``."""
    root = tree.root
    path = root / RECORD_FILE
    record = parse_record(path, read_text(path, tree))
    exceptions = []
    for number, each in enumerate(record.exceptions, 1):
        if each.validator and each.validator not in validators:
            raise UsageError(
                f"{path}: exception[{number}].validator: no validator called {each.validator!r} "
                f"is turned on. {suggest(each.validator, validators)}"
            )
        exceptions.append(
            replace(each, validator=each.validator and validators[each.validator].family)
        )
    baselines = [
        replace(each, entries=read_entries(root / each.file, tree)) for each in record.baselines
    ]
    return Record(exceptions, baselines)


def parse_record(path: Path, text: str) -> Record:
    top = parse_toml(path, text)
    top.allow(("version", "exception", "baseline"))
    if top.data.get("version", 1) != 1:
        top.fail("version", "only 1 is known. If a newer pytest-defence wrote this, upgrade.")
    return Record(
        [_exception(*each) for each in _tables(top, "exception", text)],
        [_baseline(*each) for each in _tables(top, "baseline", text)],
    )


def _tables(top: Table, key: str, text: str) -> Iterator[tuple[Table, int | None]]:
    """Each table of an array, and the line of its header."""
    tables = top.data.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        top.fail(key, f"must be written [[{key}]]")
    header = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
    lines = (number for number, line in enumerate(split_lines(text), 1) if header.match(line))
    for number, data in enumerate(tables, 1):
        yield Table(data, top.source, f"{top.prefix}{key}[{number}]."), next(lines, None)


def _exception(table: Table, line: int | None) -> ExceptionEntry:
    table.allow(("id", "paths", "validator", "hazard", "scope", "expires"))
    identifier, validator = table.string("id"), table.string("validator")
    if not identifier:
        table.fail("id", "is required: the identifier exactly as a finding prints it")
    if not any(table.strings("paths")):
        table.fail("paths", "is required: the files in which the finding is accepted")
    if identifier == NOT_CHECKED and not validator:
        table.fail("validator", f"is required with {NOT_CHECKED}")
    hazard, scope = _justification(table)
    return ExceptionEntry(
        id=identifier,
        paths=table.globs("paths", "match"),
        validator=validator,
        hazard=hazard,
        scope=scope,
        expires=_expires(table),
        line=line,
    )


def _baseline(table: Table, line: int | None) -> Baseline:
    table.allow(("file", "hazard", "scope", "expires"))
    file = os.path.normpath(table.string("file") or ".")
    if file.split("/")[0] in ("", ".", "..") or "\0" in file:
        table.fail("file", "must name a file inside the project")
    hazard, scope = _justification(table)
    return Baseline(file=file, hazard=hazard, scope=scope, expires=_expires(table), line=line)


def _justification(table: Table) -> tuple[str, str]:
    hazard, scope = table.string("hazard") or "", table.string("scope") or ""
    if complaint := objection(hazard, scope):
        table.fail(*complaint)
    return hazard, scope


def _expires(table: Table) -> datetime.date | None:
    value = table.data.get("expires")
    if value is not None and type(value) is not datetime.date:
        table.fail("expires", f"must be a date without quotes, such as 2030-06-30, not {value!r}")
    return value
