"""INI. It has no standard, so a file with no known reader fails only where all readers agree."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_defence.adapters.parser import (
    DUPLICATE_KEY,
    ENCODING,
    SYNTAX,
    Parser,
    duplicate,
    problem,
    verdict_of,
)
from pytest_defence.model import Diagnostic, Verdict
from pytest_defence.text import byte_order_mark, decode, split_lines
from pytest_defence.tree.globs import Globs

_READ_BY_PYTHON = Globs(
    ("{tox,pytest,.pytest,mypy,.mypy,alembic,platformio}.ini", "{setup.cfg,.coveragerc,.flake8}")
)
# PHP's quoted values may span lines. One that closes mid-line is likelier a stray quote.
_QUOTED_VALUE = r'(?m)^([ \t]*[\w.\[\]-]+[ \t]*=[ \t]*)"[^"]*"(?=[ \t\r]*(?:;|$))'


class IniLint(Parser):
    name = "inilint"

    def parse(self, data: bytes, file: str) -> Verdict:
        dialect = "configparser" if _READ_BY_PYTHON.matches(file) else "lenient"
        return self.parse_as(dialect, data, file)

    def parse_as(self, dialect: str, data: bytes, file: str) -> Verdict:
        text = decode(data, "replace")  # The format has no encoding of its own.
        if "\0" in text:
            return problem(
                "null bytes: binary, or UTF-16 with no byte order mark", 1, code=ENCODING
            )
        if dialect == "lenient":
            entries = _entries(re.sub(_QUOTED_VALUE, _on_one_line, text))
            return verdict_of(filter(None, (_malformed(*entry) for entry in entries)))
        if byte_order_mark(data)[0] and not file.endswith("pytest.ini"):  # pytest reads past it.
            message = "configparser refuses a byte order mark (BOM). Save it as UTF-8 without one"
            return problem(message, 1, 1, ENCODING)
        return verdict_of(_refused_by_configparser(text))


def _malformed(number: int, col: int, entry: str) -> Diagnostic | None:
    if entry.startswith("[") and "]" not in entry:
        return Diagnostic("the section header has no closing ]", number, col, SYNTAX)
    return Diagnostic("a value with no key", number, col, SYNTAX) if entry[0] == "=" else None


def _refused_by_configparser(text: str) -> Iterator[Diagnostic]:
    """Yield all that configparser refuses, where it would stop at the first.

    Keys are compared as written, since some readers keep their case.
    """
    sections: dict[str, dict[str, int]] = {}
    keys: dict[str, int] | None = None
    for number, col, entry in _entries(text):
        if malformed := _malformed(number, col, entry):
            yield malformed
            keys = {} if entry[0] == "[" else keys
        elif header := re.match(r"\[(.+)\]", entry):
            if header[1] in sections and header[1] != "DEFAULT":
                yield Diagnostic(f"duplicate section {header[0]}", number, col, DUPLICATE_KEY)
                del sections[header[1]]
            keys = sections.setdefault(header[1], {})
        elif keys is None:
            yield Diagnostic("a line before the first [section] header", number, col, SYNTAX)
            keys = {}
        elif not (key := re.match(r"([^=:]+)[=:]", entry)):
            message = "neither `key = value` nor a header. Indent a line that continues a value"
            yield Diagnostic(message, number, col, SYNTAX)
        elif (first := keys.setdefault(key[1].rstrip(), number)) != number:
            yield duplicate(key[1].rstrip(), number, col, first)


def _entries(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each header and key line, without comments and continuation lines."""
    value_indent: int | None = None
    for number, line in enumerate(split_lines(text), 1):
        entry = line.strip()
        indent = len(line) - len(line.lstrip())
        if not entry or entry[0] in "#;" or (value_indent is not None and indent > value_indent):
            continue
        value_indent = None if entry[0] == "[" else indent
        yield number, indent + 1, entry


def _on_one_line(value: re.Match[str]) -> str:
    """Empty a quoted value, keeping its line ends so that later lines keep their numbers."""
    return value[1] + re.sub(r"[^\r\n]+", " ", value[0])
