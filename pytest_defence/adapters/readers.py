"""Reads a tool's output as a recipe describes it: by a pattern, or as JSON, SARIF or a diff."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.sarif import read_sarif
from pytest_defence.config.table import Table
from pytest_defence.errors import ToolFault, suggest
from pytest_defence.model import POSSIBLE_FIX, Diagnostic, Fix, Severity
from pytest_defence.payload import SEVERITIES
from pytest_defence.system.process import Completed
from pytest_defence.text import Unit, position, split_lines

Format = Literal["regex", "json", "jsonl", "sarif", "diff"]
Meaning = Literal["finding", "opened", "skipped", "unread", "fault", "nothing"]
Stream = Literal["stdout", "stderr", "both"]
Scopes = Sequence[Any]
"""A pattern's groups, or a JSON entry and all that encloses it, innermost first."""
_Place = tuple[object, ...]
"""The keys and indexes that lead to a JSON entry."""

_PLACES = ("line", "col", "end_line", "end_col", "offset")
_FIELDS = ("file", *_PLACES, "code", "severity", "msg", "see_also", "fixable", "unsafe")
_OPTIONS = ("format", "stream", "pattern", "each", "where", "means", "halts", "severities")
_COUNTING = ("columns", "first_line", "first_column")
_PLACEHOLDER = re.compile(r"\{([^{}\s]+)\}")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DIFF_HEADER = re.compile(r"^--- (?P<file>[^\t\n]+).*\n\+\+\+ .*\n", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n")
_ODD_LINE_END = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
_MILDER: dict[str, Severity] = {
    **dict.fromkeys(("w", "warn", "warning"), "warning"),
    **dict.fromkeys(("i", "info", "information", "note", "notice", "hint", "style"), "info"),
}


class Reader(NamedTuple):
    """One ``[[read]]`` table: a kind of thing that the tool says."""

    format: Format
    stream: Stream
    pattern: re.Pattern[str] | None
    each: Sequence[str]
    where: Mapping[str, re.Pattern[str]]
    fields: Mapping[str, str]
    """Templates, in which ``{name}`` is a group of the pattern or a path in the JSON."""
    means: Meaning
    halts: bool
    severities: Mapping[str, Severity]
    columns: Unit | None
    first_line: int
    first_column: int


class Remark(NamedTuple):
    """One thing that the tool said."""

    means: Meaning
    diagnostic: Diagnostic
    diff: str | None = None
    halts: bool = False
    scopes: Scopes = ()

    def look_up(self, path: str) -> str:
        """Return what ``{path}`` would be in one of its reader's templates."""
        return _look_up(path, self.scopes)


def reader_from(table: Table, per_file: bool = False) -> Reader:
    """Load a ``[[read]]`` table. A command that runs ``per_file`` need not name its file."""
    table.allow({*_OPTIONS, *_COUNTING, *_FIELDS})
    format: Format = table.choice("format", get_args(Format)) or "regex"
    pattern = table.regex("pattern", re.MULTILINE)
    if format == "regex" and pattern is None:
        table.fail("pattern", "is required, unless format names another reader")
    if pattern and format not in ("regex", "diff"):
        table.fail("pattern", f"is not used with the {format} format")
    if ("each" in table.data) != format.startswith("json"):
        table.fail("each", "is the path to the entries of a json or jsonl report, and only that")
    if format == "diff" and pattern is None:
        pattern = _DIFF_HEADER
    fields = _templates(table, pattern)
    means: Meaning = table.choice("means", get_args(Meaning)) or "finding"
    if means == "finding" and format not in ("sarif", "diff") and "msg" not in fields:
        table.fail("msg", "is required, as a key or as a group of the pattern")
    if means == "opened" and "file" not in fields and not per_file:
        table.fail("file", "is required, as a key or as a group of the pattern")
    where, severities = table.table("where"), table.table("severities")
    default_stream: Stream = "both" if format == "regex" else "stdout"
    return Reader(
        format=format,
        stream=table.choice("stream", get_args(Stream)) or default_stream,
        pattern=pattern,
        each=[step for step in (table.string("each") or "").split(".") if step],
        where={path: regex for path in where.data if (regex := where.regex(path))},
        fields=fields,
        means=means,
        halts=bool(table.flag("halts")),
        severities={
            word.lower(): severities.choice(word, SEVERITIES) or "error" for word in severities.data
        },
        columns=table.choice("columns", get_args(Unit)),
        first_line=int(table.number("first_line", 1, zero=True)),
        first_column=int(table.number("first_column", 1, zero=True)),
    )


def _templates(table: Table, pattern: re.Pattern[str] | None) -> dict[str, str]:
    """Return each field's template. A group that is named as a field is that field's default."""
    templates = {name: table.string(name) or "" for name in _FIELDS if name in table.data}
    if pattern is None:
        return templates
    groups = list(pattern.groupindex)
    for key, template in templates.items():
        for name in _PLACEHOLDER.findall(template):
            if name not in groups:
                table.fail(key, f"the pattern has no group {name!r}. {suggest(name, groups)}")
    return {name: f"{{{name}}}" for name in groups if name in _FIELDS} | templates


class Output:
    """The output of one run. What one reader has taken from it, no later one sees."""

    def __init__(
        self,
        batch: Batch,
        done: Completed,
        report: re.Pattern[str] | None,
        path_of: Callable[[str], str],
    ) -> None:
        self._batch, self._done, self._path_of = batch, done, path_of
        self._unread = {
            "stdout": _COLOUR.sub("", done.stdout),
            "stderr": _COLOUR.sub("", done.stderr),
        }
        self._documents: dict[str, Any] = {}
        self._taken: set[_Place] = set()
        if report:
            self._take_report(report)

    def remarks(self, readers: Sequence[Reader]) -> Iterator[Remark]:
        """Yield all that the readers find, in their order."""
        for reader in readers:
            for stream in ("stdout", "stderr") if reader.stream == "both" else (reader.stream,):
                if reader.format == "sarif":
                    yield from self._read_sarif(reader, stream)
                elif reader.pattern is None:
                    yield from self._read_json(reader, stream)
                elif reader.format == "diff":
                    yield from self._read_diffs(reader, reader.pattern, stream)
                else:
                    yield from self._read_matches(reader, reader.pattern, stream)

    def _take_report(self, start_pattern: re.Pattern[str]) -> None:
        """Parse the JSON that starts at the last match, and leave the text around it."""
        text = self._unread["stdout"]
        start = max((match.start() for match in start_pattern.finditer(text)), default=len(text))
        try:
            self._documents["stdout"], end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            tool = self._batch.adapter.tool
            raise ToolFault(f"{tool} gave no JSON report. It {self._done.describe()}") from None
        self._unread["stdout"] = text[:start] + text[end:]

    def _read_sarif(self, reader: Reader, stream: str) -> Iterator[Remark]:
        done = self._done._replace(stdout=self._unread[stream])
        for found in read_sarif(self._batch, done, reader.columns):
            severity = reader.severities.get(found.severity, found.severity)
            diagnostic = _with_fixes(replace(found, severity=severity), reader.fields)
            yield Remark(reader.means, diagnostic, halts=reader.halts)

    def _read_json(self, reader: Reader, stream: str) -> Iterator[Remark]:
        if stream not in self._documents:
            self._documents[stream] = self._parse(reader, self._unread[stream])
        for place, scopes in _entries(self._documents[stream], reader.each, (stream,), []):
            if place not in self._taken and _is_wanted(reader, scopes):
                self._taken.add(place)
                yield self._remark(reader, scopes)

    def _parse(self, reader: Reader, text: str) -> Any:
        if reader.format == "jsonl":
            lines = [line for line in split_lines(text) if line.startswith("{")]
            return [self._batch.json(self._done, line) for line in lines]
        return self._batch.json(self._done, text) if text.strip() else None

    def _read_matches(
        self, reader: Reader, pattern: re.Pattern[str], stream: str
    ) -> Iterator[Remark]:
        matches = []

        def take(match: re.Match[str]) -> str:
            groups = match.groupdict()
            if not _is_wanted(reader, [groups]):
                return match[0]
            matches.append(groups)
            return "\n" if match[0].endswith("\n") else ""

        self._unread[stream] = pattern.sub(take, self._unread[stream])
        return (self._remark(reader, [groups]) for groups in matches)

    def _read_diffs(self, reader: Reader, pattern: re.Pattern[str], stream: str) -> list[Remark]:
        """Return each file's part of a unified diff, placed at its first change."""
        text = re.sub(r"\r(?!\n)", "\n", self._unread[stream])  # It may end lines as a file does.
        remarks, rest, end = [], [], 0
        while header := pattern.search(text, end):
            rest.append(text[end : header.start()])
            end, line = _measure_hunks(text, header.end())
            if _ODD_LINE_END.search(text, header.end(), end):  # Its lines cannot be counted.
                following = pattern.search(text, header.end())
                end = min(end, following.start()) if following else end
            if end == header.start():
                name = self._batch.settings.name
                raise ToolFault(f"{name}'s recipe has a diff header that is empty")
            remark = self._remark(reader, [header.groupdict()])
            diagnostic = replace(remark.diagnostic, line=line)
            remarks.append(remark._replace(diagnostic=diagnostic, diff=text[header.end() : end]))
        self._unread[stream] = "".join([*rest, text[end:]])
        return remarks

    def _remark(self, reader: Reader, scopes: Scopes) -> Remark:
        fields = {
            name: _PLACEHOLDER.sub(lambda placeholder: _look_up(placeholder[1], scopes), template)
            for name, template in reader.fields.items()
        }
        file = self._file(reader, fields.get("file"))
        line, col = self._position(reader, file, fields.get("line"), fields.get("col"))
        offset = number_in(fields.get("offset"), 0)
        if file and offset:
            before = self._batch.read(file)[: offset - 1].decode("utf-8-sig", "replace")
            line, col = position(before, len(before))
        last_line = fields.get("end_line")
        if not last_line and fields.get("end_col"):
            last_line = fields.get("line")
        end_line, end_col = self._position(reader, file, last_line, fields.get("end_col"))
        level = fields.get("severity", "").lower()
        diagnostic = Diagnostic(
            msg=fields.get("msg", "").strip(),
            line=line,
            col=col,
            code=fields.get("code") or self._batch.settings.name,
            severity=reader.severities.get(level) or severity_of(level),
            file=file,
            end_line=end_line,
            end_col=end_col,
            see_also=fields.get("see_also") or None,
        )
        return Remark(reader.means, _with_fixes(diagnostic, fields), None, reader.halts, scopes)

    def _file(self, reader: Reader, printed: str | None) -> str | None:
        batch = self._batch
        if not printed:
            return batch.files[0] if len(batch.files) == 1 else None
        path = self._path_of(printed)
        if reader.means in ("finding", "unread"):
            return batch.locate(path)
        return batch.find(path) or printed

    def _position(
        self, reader: Reader, file: str | None, row: str | None, column: str | None
    ) -> tuple[int | None, int | None]:
        line, col = number_in(row, reader.first_line), number_in(column, reader.first_column)
        if line is None:
            return None, None
        if reader.columns and file and col:
            col = self._batch.column(file, line, col, reader.columns)
        return line, col


def severity_of(word: str | None) -> Severity:
    """Return the severity that a tool's word stands for. An unknown one is an error."""
    return _MILDER.get((word or "").lower(), "error")


def number_in(text: str | None, first: int = 1) -> int | None:
    """Return a position that counts from 1, given one that counts from ``first``."""
    if not (text and text.isdecimal() and len(text) < 10):
        return None
    return int(text) + 1 - first or None


def _entries(
    value: Any, steps: Sequence[str], place: _Place, scopes: Scopes
) -> Iterator[tuple[_Place, Scopes]]:
    """Yield each entry that lies at a path in a JSON value."""
    if value is None:
        return
    if not steps:
        yield place, [{".": value}, value, *scopes]
        return
    step, rest = steps[0], steps[1:]
    if step != "*":
        if isinstance(value, dict):
            yield from _entries(value.get(step), rest, (*place, step), [value, *scopes])
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _entries(inner, rest, (*place, key), [{"@": key}, *scopes])
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _entries(inner, rest, (*place, index), scopes)


def _look_up(path: str, scopes: Scopes) -> str:
    """Return the text of the value at a dotted path, from the first scope that has its start."""
    first, *rest = ["."] if path == "." else path.split(".")
    holders = (scope for scope in scopes if isinstance(scope, dict) and first in scope)
    value = next(holders, {}).get(first)
    for step in rest:
        if isinstance(value, list):
            value = dict(enumerate(value))
        key = int(step) if step.isdecimal() else step
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def _is_wanted(reader: Reader, scopes: Scopes) -> bool:
    return all(regex.fullmatch(_look_up(path, scopes)) for path, regex in reader.where.items())


def _with_fixes(diagnostic: Diagnostic, fields: Mapping[str, str]) -> Diagnostic:
    """Mark what can fix a diagnostic. The recipe words that, or drops it if it has no command."""
    unsafe = _fix_from(fields.get("unsafe", ""))
    fix = _fix_from(fields.get("fixable", "true"))
    return replace(diagnostic, fix=fix, suggestions=(unsafe,) if unsafe else ())


def _fix_from(field: str) -> Fix | None:
    if field == "maybe":
        return POSSIBLE_FIX
    return None if field in ("", "false", "0", "[]", "{}") else Fix("")


def _measure_hunks(text: str, offset: int) -> tuple[int, int | None]:
    """Return where the hunks that start at an offset end, and the first line that they change.

    Their lines are counted, since a line of the source can look like a header.
    """
    first_change = None
    while hunk := _HUNK.match(text, offset):
        offset, line = hunk.end(), int(hunk[1])
        old_left, new_left = int(hunk[2] or 1), int(hunk[3] or 1)
        while offset < len(text) and (old_left > 0 or new_left > 0 or text[offset] == "\\"):
            mark = text[offset]
            if first_change is None and mark in "+-":
                first_change = max(line, 1)
            if mark not in "+\\":
                old_left -= 1
                line += 1
            if mark not in "-\\":
                new_left -= 1
            offset = text.find("\n", offset) + 1 or len(text)
    return offset, first_change
