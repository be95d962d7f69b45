"""Reads ``defence-record.toml``, the only place where a finding can be accepted."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import CLEAN, problem
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.engine.comparison.identity import identities
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import (
    NOT_CHECKED,
    Diagnostic,
    Justification,
    Pair,
    Result,
    Verdict,
    is_bare_pass,
)
from pytest_defence.record.baseline import Entry, read_entries
from pytest_defence.record.justification import objection
from pytest_defence.system.paths import normpath
from pytest_defence.text import split_lines
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs

NARROWING = "defence.narrowing"
INVALID = "defence.invalid-record"
NOTES: Mapping[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "calibration": (("subject", "ruling"), ()),
    "convention": (("subject", "ruling"), ()),
    "deferred": (("defect",), ("class", "where")),
    "undetectable": (("defect", "tried"), ("where",)),
}
"""The tables that accept no finding, each with its required keys and its optional ones."""
_NOTICE = datetime.timedelta(weeks=2)
_COMMON_KEYS = ("hazard", "scope", "expires", "default_owner")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decision:
    hazard: str
    scope: str
    expires: datetime.date | None
    """The last day on which it applies."""
    default_owner: str | None
    """Who decided in the absence of an owner, and why no one better placed could."""
    line: int | None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.date.today()

    @property
    def justification(self) -> Justification:
        last_day = self.expires.isoformat() if self.expires else None
        return Justification(self.hazard, self.scope, last_day)

    @property
    def expires_soon(self) -> bool:
        today = datetime.date.today()
        return self.expires is not None and today <= self.expires < today + _NOTICE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExceptionEntry(Decision):
    """An ``[[exception]]``."""

    id: str
    paths: Globs
    validator: str | None
    message: str | None
    """If given, the exact message that a finding must have to be accepted."""

    def covers(self, path: str, validator: str) -> bool:
        return self.validator in (None, validator) and self.paths.matches(path)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Baseline(Decision):
    file: str
    entries: frozenset[Entry] = frozenset()


class Record(NamedTuple):
    exceptions: Sequence[ExceptionEntry] = ()
    baselines: Sequence[Baseline] = ()
    owner: str | None = None
    notes: Mapping[str, Sequence[Mapping[str, object]]] = {}
    """The notes by their kind, which is one of ``NOTES``."""

    def notices(self) -> Iterator[str]:
        """Yield a warning for each exception and baseline that is in its last two weeks."""
        subjects: dict[Decision, str] = {}
        for exception in self.exceptions:
            paths = ", ".join(exception.paths.patterns)
            subjects[exception] = f"the exception for {exception.id} in {paths}"
        for baseline in self.baselines:
            subjects[baseline] = f"the baseline {baseline.file}"
        for decision, subject in subjects.items():
            if decision.expires_soon:
                yield f"{subject} expires on {decision.expires}. After that its findings fail"

    def bears_on(self, results: Sequence[Result]) -> bool:
        """Tell whether it could alter any of these results, as it cannot in a clean commit."""
        if any(exception.id == NOT_CHECKED for exception in self.exceptions):
            return True
        return not all(
            is_bare_pass(result.verdict) and result.pair.path != RECORD_FILE for result in results
        )

    def accepting(self, pair: Pair, diagnostic: Diagnostic) -> Decision | None:
        """Return the decision in force, if any, on a finding that is about a whole file."""
        entry = Entry(*pair, str(diagnostic.code), *identities([diagnostic], ""))
        decisions: list[Decision] = [
            exception
            for exception in self.exceptions
            if exception.id == diagnostic.code
            and exception.message in (None, diagnostic.msg)
            and exception.covers(*pair)
        ]
        decisions += (baseline for baseline in self.baselines if entry in baseline.entries)
        return next((decision for decision in decisions if not decision.expired), None)


class RecordCheck(BuiltIn):
    """Checks that the record parses. ``Acceptance`` adds stale entries after the other verdicts."""

    name = "record"
    summary = "Each exception and baseline entry must still match a finding."
    bookkeeping = True
    rolls_back = True  # With a broken record, not even the edit that would fix it can start.

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return [RECORD_FILE] if RECORD_FILE in files else []

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        try:
            parse_record(Path(RECORD_FILE), batch.text(RECORD_FILE))
        except UsageError as error:
            message = str(error).removeprefix(f"{RECORD_FILE}: ")
            return {RECORD_FILE: problem(message, None, code=INVALID)}
        return {RECORD_FILE: CLEAN}


def load_record(tree: Tree, validators: Mapping[str, Validator]) -> Record:
    """Load the record and its baselines. A rule's id as a ``validator`` becomes ``rules``."""
    root = tree.root
    path = root / RECORD_FILE
    record = parse_record(path, read_text(path, tree))
    exceptions = []
    for number, exception in enumerate(record.exceptions, 1):
        if exception.validator and exception.validator not in validators:
            raise UsageError(
                f"{path}: exception[{number}].validator: no validator called "
                f"{exception.validator!r} is turned on. {suggest(exception.validator, validators)}"
            )
        family = exception.validator and validators[exception.validator].family
        exceptions.append(replace(exception, validator=family))
    baselines = [
        replace(baseline, entries=read_entries(root / baseline.file, tree))
        for baseline in record.baselines
    ]
    return record._replace(exceptions=exceptions, baselines=baselines)


def parse_record(path: Path, text: str) -> Record:
    top = parse_toml(path, text)
    top.allow(("version", "owner", "exception", "baseline", *NOTES))
    if top.data.get("version", 1) != 1:
        top.fail("version", "only 1 is known. If a newer pytest-defence wrote this, upgrade.")
    return Record(
        [_exception(table, line) for table, line in _tables(top, "exception", text)],
        [_baseline(table, line) for table, line in _tables(top, "baseline", text)],
        _nonblank(top, "owner"),
        {kind: [_note(row, *keys) for row in top.rows(kind)] for kind, keys in NOTES.items()},
    )


def _tables(top: Table, key: str, text: str) -> Iterator[tuple[Table, int | None]]:
    """Yield each table of an array, with the line number of its header."""
    tables = top.data.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        top.fail(key, f"must be written [[{key}]]")
    header = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
    lines = (number for number, line in enumerate(split_lines(text), 1) if header.match(line))
    for number, data in enumerate(tables, 1):
        yield Table(data, top.source, f"{top.prefix}{key}[{number}]."), next(lines, None)


def _exception(table: Table, line: int | None) -> ExceptionEntry:
    table.allow(("id", "paths", "validator", "message", *_COMMON_KEYS))
    identifier, validator = table.string("id"), table.string("validator")
    if not identifier:
        table.fail("id", "is required: the identifier exactly as a finding prints it")
    if not any(table.strings("paths")):
        table.fail("paths", "is required: the files in which the finding is accepted")
    if identifier == NOT_CHECKED and not validator:
        table.fail("validator", f"is required with {NOT_CHECKED}")
    if identifier == NARROWING and not table.string("message"):
        table.fail("message", f"is required with {NARROWING}: the finding's own words")
    return ExceptionEntry(
        id=identifier,
        paths=table.globs("paths", "match"),
        validator=validator,
        message=_nonblank(table, "message"),
        line=line,
        **_common_fields(table),
    )


def _baseline(table: Table, line: int | None) -> Baseline:
    table.allow(("file", *_COMMON_KEYS))
    file = normpath(table.string("file") or ".")
    if file.split("/")[0] in ("", ".", "..") or "\0" in file:
        table.fail("file", "must name a file inside the project")
    return Baseline(file=file, line=line, **_common_fields(table))


def _common_fields(table: Table) -> dict[str, Any]:
    """Read and check the keys that exceptions and baselines have in common."""
    hazard, scope = table.string("hazard") or "", table.string("scope") or ""
    if complaint := objection(hazard, scope):
        table.fail(*complaint)
    values = (hazard, scope, _expires(table), _nonblank(table, "default_owner"))
    return dict(zip(_COMMON_KEYS, values, strict=True))


def _note(table: Table, required: Sequence[str], optional: Sequence[str]) -> dict[str, object]:
    table.allow((*required, *optional))
    note: dict[str, object] = {}
    for key in (*required, *optional):
        if key == "tried":
            note[key] = tried = [attempt for attempt in table.strings(key) if attempt.strip()]
            if len(set(tried)) < 2:
                table.fail(key, "must name at least two ways in which a rule was attempted")
        else:
            note[key] = _nonblank(table, key)
        if key in required and not note[key]:
            table.fail(key, "is required")
    return note


def _nonblank(table: Table, key: str) -> str | None:
    if (text := table.string(key)) is not None and not text.strip():
        table.fail(key, "cannot be empty")
    return text


def _expires(table: Table) -> datetime.date | None:
    value = table.data.get("expires")
    if value is not None and type(value) is not datetime.date:
        table.fail("expires", f"must be a date without quotes, such as 2030-06-30, not {value!r}")
    return value
