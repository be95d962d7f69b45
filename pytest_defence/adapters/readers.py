"""Reading a tool's output as a recipe describes it: by a pattern, or as JSON, SARIF or a diff."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.sarif import read_sarif
from pytest_defence.config.table import Table
from pytest_defence.errors import ToolFault, suggest
from pytest_defence.model import PERHAPS, Diagnostic, Fix, Severity
from pytest_defence.payload import SEVERITIES
from pytest_defence.system.process import Completed
from pytest_defence.text import Unit, position, split_lines

Format = Literal["regex", "json", "jsonl", "sarif", "diff"]
Meaning = Literal["finding", "opened", "skipped", "unread", "fault", "nothing"]
Stream = Literal["stdout", "stderr", "both"]

_PLACES = ("line", "col", "end_line", "end_col", "offset")
_FIELDS = ("file", *_PLACES, "code", "severity", "msg", "see_also", "fixable", "unsafe")
_OPTIONS = ("format", "stream", "pattern", "each", "where", "means", "halts", "severities")
_COUNTING = ("columns", "first_line", "first_column")
_PLACEHOLDER = re.compile(r"\{([^{}\s]+)\}")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DIFF_HEADER = re.compile(r"^--- (?P<file>[^\t\n]+).*\n\+\+\+ .*\n", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n")
_MILDER: dict[str, Severity] = {
    **dict.fromkeys(("w", "warn", "warning"), "warning"),
    **dict.fromkeys(("i", "info", "information", "note", "notice", "hint", "style"), "info"),
}


@dataclass(frozen=True)
class Reader:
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


class Said(NamedTuple):
    reader: Reader
    diagnostic: Diagnostic
    diff: str | None = None


def reader_from(table: Table) -> Reader:
    table.allow({*_OPTIONS, *_COUNTING, *_FIELDS})
    format: Format = table.choice("format", get_args(Format)) or "regex"
    pattern = table.regex("pattern", re.MULTILINE)
    if format == "regex" and pattern is None:
        table.fail("pattern", "is required, unless format names another reader")
    if pattern and format not in ("regex", "diff"):
        table.fail("pattern", f"is not used with the {format} format")
    if ("each" in table.data) != format.startswith("json"):
        table.fail("each", "is the path to the entries of a json or jsonl report, and only that")
    pattern = pattern or (_DIFF_HEADER if format == "diff" else None)
    groups = list(pattern.groupindex) if pattern else []
    fields = {name: f"{{{name}}}" for name in groups if name in _FIELDS}
    fields |= {name: table.string(name) or "" for name in _FIELDS if name in table.data}
    for key, template in fields.items():
        for name in _PLACEHOLDER.findall(template) if pattern else ():
            if name not in groups:
                table.fail(key, f"the pattern has no group {name!r}. {suggest(name, groups)}")
    means: Meaning = table.choice("means", get_args(Meaning)) or "finding"
    if means == "finding" and format not in ("sarif", "diff") and "msg" not in fields:
        table.fail("msg", "is required, as a key or as a group of the pattern")
    if means == "opened" and "file" not in fields:
        table.fail("file", "is required, as a key or as a group of the pattern")
    where, severities = table.table("where"), table.table("severities")
    return Reader(
        format=format,
        stream=table.choice("stream", get_args(Stream))
        or ("both" if format == "regex" else "stdout"),
        pattern=pattern,
        each=[step for step in (table.string("each") or "").split(".") if step],
        where={name: each for name in where.data if (each := where.regex(name))},
        fields=fields,
        means=means,
        halts=bool(table.flag("halts")),
        severities={
            k.lower(): severities.choice(k, SEVERITIES) or "error" for k in severities.data
        },
        columns=table.choice("columns", get_args(Unit)),
        first_line=int(table.number("first_line", 1, zero=True)),
        first_column=int(table.number("first_column", 1, zero=True)),
    )


def read_output(readers: Sequence[Reader], batch: Batch, done: Completed) -> Iterator[Said]:
    """All that the readers find, in their order. What one has read, no later one sees."""
    streams = {"stdout": _COLOUR.sub("", done.stdout), "stderr": _COLOUR.sub("", done.stderr)}
    documents: dict[str, Any] = {}
    taken: set[tuple[object, ...]] = set()
    for reader in readers:
        for name in streams if reader.stream == "both" else [reader.stream]:
            text = streams[name]
            if reader.format == "sarif":
                said = read_sarif(batch, done._replace(stdout=text), reader.columns)
                yield from (Said(reader, _adjusted(reader, each)) for each in said)
            elif reader.format == "diff":
                changes, streams[name] = _diffs(reader, batch, text)
                yield from changes
            elif reader.pattern:
                matches, streams[name] = _matches(reader, reader.pattern, text)
                yield from (Said(reader, _diagnostic(reader, batch, [each])) for each in matches)
            else:
                if name not in documents:
                    documents[name] = _parsed(reader, batch, done, text)
                for place, scopes in _entries(documents[name], reader.each, (name,), []):
                    if place not in taken and _is_wanted(reader, scopes):
                        taken.add(place)
                        yield Said(reader, _diagnostic(reader, batch, scopes))


def severity_of(word: str | None) -> Severity:
    return _MILDER.get((word or "").lower(), "error")


def number_in(text: str | None, first: int = 1) -> int | None:
    """A 1-based position, from one that counts from ``first``."""
    counts = text and text.isdecimal() and len(text) < 10
    return int(str(text)) + 1 - first or None if counts else None


def _matches(reader: Reader, pattern: re.Pattern[str], text: str) -> tuple[list[Any], str]:
    """The groups of each match, and the text that is left."""
    found = []

    def take(match: re.Match[str]) -> str:
        if not _is_wanted(reader, [groups := match.groupdict()]):
            return match[0]
        found.append(groups)
        return "\n" if match[0].endswith("\n") else ""

    return found, pattern.sub(take, text)


def _parsed(reader: Reader, batch: Batch, done: Completed, text: str) -> Any:
    if reader.format == "jsonl":
        return [batch.json(done, line) for line in split_lines(text) if line.startswith("{")]
    return batch.json(done, text) if text.strip() else None


def _entries(
    value: Any, steps: Sequence[str], place: tuple[object, ...], scopes: list[Any]
) -> Iterator[tuple[tuple[object, ...], list[Any]]]:
    """What lies at a path, each with all that encloses it, innermost first."""
    if value is None:
        return
    if not steps:
        yield place, [{".": value}, value, *scopes]
    elif steps[0] != "*":
        inner = value.get(steps[0]) if isinstance(value, dict) else None
        yield from _entries(inner, steps[1:], (*place, steps[0]), [value, *scopes])
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            named = [{"@": key}] if isinstance(value, dict) else []
            yield from _entries(inner, steps[1:], (*place, key), [*named, *scopes])


def _look_up(path: str, scopes: Sequence[Any]) -> str:
    first, *rest = ["."] if path == "." else path.split(".")
    value = next((each[first] for each in scopes if isinstance(each, dict) and first in each), None)
    for step in rest:
        value = dict(enumerate(value)) if isinstance(value, list) else value
        key = int(step) if step.isdecimal() else step
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _is_wanted(reader: Reader, scopes: Sequence[Any]) -> bool:
    return all(each.fullmatch(_look_up(path, scopes)) for path, each in reader.where.items())


def _diagnostic(reader: Reader, batch: Batch, scopes: Sequence[Any]) -> Diagnostic:
    fields = {
        name: _PLACEHOLDER.sub(lambda named: _look_up(named[1], scopes), template)
        for name, template in reader.fields.items()
    }
    if not (named := fields.get("file")):
        file = batch.files[0] if len(batch.files) == 1 else None
    elif reader.means in ("finding", "unread"):
        file = batch.locate(named)
    else:
        file = batch.find(named) or named
    line, col = _place(reader, batch, file, fields.get("line"), fields.get("col"))
    if file and (offset := number_in(fields.get("offset"), 0)):
        before = batch.read(file)[: offset - 1].decode("utf-8-sig", "replace")
        line, col = position(before, len(before))
    last = fields.get("end_line") or (fields.get("line") if fields.get("end_col") else None)
    end_line, end_col = _place(reader, batch, file, last, fields.get("end_col"))
    word = fields.get("severity", "").lower()
    return Diagnostic(
        msg=fields.get("msg", "").strip(),
        line=line,
        col=col,
        code=fields.get("code") or batch.settings.name,
        severity=reader.severities.get(word) or severity_of(word),
        file=file,
        end_line=end_line,
        end_col=end_col,
        see_also=fields.get("see_also") or None,
        fix=_mend(fields.get("fixable", "true")),
        suggestions=tuple(filter(None, [_mend(fields.get("unsafe", ""))])),
    )


def _adjusted(reader: Reader, said: Diagnostic) -> Diagnostic:
    return replace(
        said,
        severity=reader.severities.get(said.severity, said.severity),
        fix=_mend(reader.fields.get("fixable", "true")),
        suggestions=tuple(filter(None, [_mend(reader.fields.get("unsafe", ""))])),
    )


def _mend(field: str) -> Fix | None:
    """The recipe puts it into words, or drops it if there is no command that fixes."""
    if field == "maybe":
        return PERHAPS
    return None if field in ("", "false", "0", "[]", "{}") else Fix("")


def _place(
    reader: Reader, batch: Batch, file: str | None, row: str | None, column: str | None
) -> tuple[int | None, int | None]:
    line, col = number_in(row, reader.first_line), number_in(column, reader.first_column)
    if reader.columns and file and line and col:
        return line, batch.column(file, line, col, reader.columns)
    return line, line and col


def _diffs(reader: Reader, batch: Batch, text: str) -> tuple[list[Said], str]:
    """Each file's part of a unified diff, placed at its first change, and the text that is left.

    Hunks are measured, since a line of the source can look like a header.
    """
    changes, rest, at = [], [], 0
    while reader.pattern and (header := reader.pattern.search(text, at)):
        rest.append(text[at : header.start()])
        at, first = header.end(), None
        while hunk := _HUNK.match(text, at):
            at, line = hunk.end(), int(hunk[1])
            old, new = (int(count or 1) for count in hunk.groups()[1:])
            while at < len(text) and (old > 0 or new > 0 or text[at] == "\\"):
                mark = text[at]
                first = first or (max(line, 1) if mark in "+-" else None)
                old, new = old - (mark not in "+\\"), new - (mark not in "-\\")
                line, at = line + (mark not in "+\\"), text.find("\n", at) + 1 or len(text)
        if at == header.start():
            raise ToolFault(f"{batch.settings.name}'s recipe has a diff header that is empty")
        said = replace(_diagnostic(reader, batch, [header.groupdict()]), line=first)
        changes.append(Said(reader, said, text[header.end() : at]))
    return changes, "".join([*rest, text[at:]])
