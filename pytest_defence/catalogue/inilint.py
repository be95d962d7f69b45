"""INI. It has no standard, so only what its readers agree is wrong counts as a finding."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_defence.adapters.parser import (
    DUPLICATE_KEY,
    ENCODING,
    SYNTAX,
    Parser,
    duplicate,
    extensions,
    problem,
    verdict_of,
)
from pytest_defence.model import Diagnostic, Verdict
from pytest_defence.text import decode, split_lines

# Keys that build a list by repeating: PHP's arrays and extensions, and Unreal's `+Key`.
_REPEATABLE_KEY = r"(?:zend_)?extension|.*\[\]|[-+.!].*"
_REPEATABLE_SECTIONS = ("uwsgi", "mysqld", "mariadb")
# PHP's quoted values may span lines. One that closes mid-line is likelier a stray quote.
_QUOTED_VALUE = re.compile(r'(?m)^([ \t]*[\w.\[\]-]+[ \t]*=[ \t]*)"[^"]*"(?=[ \t\r]*(?:;|$))')


class IniLint(Parser):
    name = "inilint"
    match = (*extensions("ini"), "setup.cfg", ".coveragerc", ".flake8")
    summary = "INI files must have whole section headers, and no section or key twice."

    def parse(self, data: bytes, file: str) -> Verdict:
        text = decode(data, "replace")  # The format has no encoding of its own.
        if "\0" in text:
            return problem(
                "null bytes: binary, or UTF-16 with no byte order mark", 1, code=ENCODING
            )
        return verdict_of(_problems(text))


def _problems(text: str) -> Iterator[Diagnostic]:
    sections: set[str] = set()
    section = ""
    keys: dict[str, int] = {}
    for number, col, entry in _entries(text):
        if entry.startswith("["):
            section, closed, _ = entry[1:].rpartition("]")
            keys = {}
            if not closed:
                yield Diagnostic("the section header has no closing ]", number, col, SYNTAX)
            elif section in sections:
                yield Diagnostic(f"duplicate section [{section}]", number, col, DUPLICATE_KEY)
            sections.add(section)
        elif entry.startswith("="):
            yield Diagnostic("a value with no key", number, col, SYNTAX)
        elif (key := _key(entry)) and section not in _REPEATABLE_SECTIONS:
            if key in keys and not re.fullmatch(_REPEATABLE_KEY, key):
                yield duplicate(key, number, col, keys[key])
            keys.setdefault(key, number)


def _key(entry: str) -> str | None:
    """What precedes ``=``, or a ``:`` that is not part of a name such as ``//host/:token``."""
    found = re.match(r"([^=]*?)(?:=|:(?:\s|$))|([\w.-]+):(?!//)", entry)
    return (found[1] or found[2] or "").strip() if found else None


def _entries(text: str) -> Iterator[tuple[int, int, str]]:
    """Each header and key line, without comments and the indented lines that continue a value."""
    value_indent: int | None = None
    for number, line in enumerate(split_lines(_QUOTED_VALUE.sub(_on_one_line, text)), 1):
        entry = line.strip()
        indent = len(line) - len(line.lstrip())
        if not entry or entry[0] in "#;" or (value_indent is not None and indent > value_indent):
            continue
        value_indent = None if entry[0] == "[" else indent
        yield number, indent + 1, entry


def _on_one_line(value: re.Match[str]) -> str:
    """Empty a quoted value, keeping its line ends so that later lines keep their numbers."""
    return value[1] + re.sub(r"[^\r\n]+", " ", value[0])
