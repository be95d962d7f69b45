"""The patterns in a jit-context index, which awk must be able to match.

awk drops an escape that it does not know, and says nothing. So patterns are read here first, for
the strictest awk, and only then compiled by the installed one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.text import split_lines

DEAD_PATTERN = "defence.dead-pattern"

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|[A-Z]+")
_INSTEAD = {"s": "[[:space:]]", "d": "[0-9]", "w": "[[:alnum:]_]"}
_COMPILE = '{ print "next"; fflush(); matched = ("" ~ $0) }'
_CANARY = "[a"


class _Pattern(NamedTuple):
    text: str
    line: int
    col: int
    lowercased: bool
    """Whether the hook lowercases what it matches this against."""


class JitIndex(Adapter):
    name = "jit-index"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _check(batch, file) for file in batch.files}


def _check(batch: Batch, file: str) -> Verdict:
    rows = [line.split("\t") for line in split_lines(batch.text(file))]
    if not any(len(row) in (2, 6) for row in rows):
        return Skipped("it is not a jit-context index: no row has two fields or six")
    patterns = list(_patterns(rows))
    diagnostics = [diagnostic for pattern in patterns for diagnostic in _dead_parts(pattern)]
    try:
        diagnostics += list(_malformed(batch, patterns))
    except NotInstalled as absence:
        if not diagnostics:  # Half a check can fail a file, but cannot pass it.
            return Skipped(str(absence), unavailable=True)
    return verdict_of(sorted(diagnostics, key=lambda diagnostic: (diagnostic.line, diagnostic.col)))


def _patterns(rows: Sequence[Sequence[str]]) -> Iterator[_Pattern]:
    for number, row in enumerate(rows, 1):
        if len(row) == 2:
            yield _Pattern(row[0], number, 1, lowercased=False)
        elif len(row) == 6 and row[1].startswith("~"):
            yield _Pattern(row[1][1:], number, len(row[0]) + 3, lowercased=True)


def _dead_parts(pattern: _Pattern) -> Iterator[Diagnostic]:
    def dead(offset: int, msg: str) -> Diagnostic:
        return Diagnostic(msg, pattern.line, pattern.col + offset, DEAD_PATTERN)

    for escape in re.finditer(r"\\(.)", pattern.text):
        char = escape[1]
        if char == "b":
            yield dead(escape.start(), "to awk, \\b is a backspace and not a word boundary")
        elif char.isascii() and char.isalnum() and char not in "afnrtv01234567":
            advice = f". Write {_INSTEAD[char]}" if char in _INSTEAD else ""
            yield dead(escape.start(), f"awk reads \\{char} as a plain {char}{advice}")
    if not pattern.lowercased:
        return
    for token in _TOKEN.finditer(pattern.text):
        if token[0].isalpha():
            yield dead(token.start(), f"{token[0]} cannot match: the command is lowercased first")


def _malformed(batch: Batch, patterns: Sequence[_Pattern]) -> Iterator[Diagnostic]:
    """awk dies at the first pattern that it cannot compile. The last is always such a one."""
    while True:
        lines = "".join(f"{text}\n" for text in (*(pattern.text for pattern in patterns), _CANARY))
        done = batch.run(*batch.settings.args, _COMPILE, ok=None, stdin=lines.encode())
        reached = split_lines(done.stdout).count("next")
        if not (done.code and reached):
            raise ToolFault(f"awk did not compile the patterns. It {done.describe()}")
        if reached > len(patterns):
            return
        bad, patterns = patterns[reached - 1], patterns[reached:]
        cause = done.stderr.strip().partition("\n")[0]
        msg = f"awk cannot compile the pattern, which silences every rule in the file: {cause}"
        yield Diagnostic(msg, bad.line, bad.col, DEAD_PATTERN)
