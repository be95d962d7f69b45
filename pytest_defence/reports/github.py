"""Writes GitHub Actions workflow commands, which become annotations on a pull request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from pytest_defence.engine.run import Gap, Run
from pytest_defence.model import Diagnostic, Finding, Result, diagnostics_of
from pytest_defence.reports.summary import GAP_LABELS, cause, idle
from pytest_defence.reports.text import MAX_SHOWN
from pytest_defence.system.git import repository_prefix
from pytest_defence.text import flatten, plural

_MAX_ANNOTATIONS = 10
"""GitHub makes annotations of a step's first ten commands of each level, and only logs the rest."""


def render(run: Run) -> str:
    prefix, gaps = repository_prefix(run.plan.tree.root), run.gaps()
    lines = [_gap(gap, prefix) for gap in gaps if gap.kind != "left_out"]
    warnings = (*run.plan.warnings, *idle(run))
    lines += [_command("warning", warning, title="defence") for warning in warnings]
    lines += [line for result in run.results for line in _annotations(result, prefix)]
    lines += [_gap(gap, prefix) for gap in gaps if gap.kind == "left_out"]
    return "".join(f"{line}\n" for line in _with_overflow(lines))


def _gap(gap: Gap, prefix: str) -> str:
    level, label = "error" if gap.fails else "notice", GAP_LABELS[gap.kind]
    message = cause(label, gap.validator, gap.reason, gap.files)
    return _command(level, message, file=prefix + gap.files[0], title=f"{gap.validator}: {label}")


def _with_overflow(lines: list[str]) -> Iterator[str]:
    """Yield the commands. If GitHub would drop some, the last that it keeps says so."""
    levels = [line[2:].partition(" ")[0] for line in lines]
    totals, seen = Counter(levels), Counter[str]()
    for level, line in zip(levels, lines, strict=True):
        seen[level] += 1
        if seen[level] == _MAX_ANNOTATIONS < totals[level]:
            rest = plural(totals[level] - _MAX_ANNOTATIONS + 1, f"more {level}")
            yield _command(level, f"{rest} are in this step's log", title="defence")
        yield line


def _annotations(result: Result, prefix: str) -> Iterator[str]:
    (path, validator), verdict = result.pair, result.verdict
    listed = diagnostics_of(verdict)[:MAX_SHOWN]
    for diagnostic in listed:
        # The level follows the verdict, so that whatever is red here has failed the run.
        if result.fails_by(diagnostic):
            level = "error"
        elif diagnostic.severity == "info":
            level = "notice"
        else:
            level = "warning"
        yield _annotation(level, diagnostic, prefix + (diagnostic.file or path), validator)
    for note in result.notes[:MAX_SHOWN]:
        yield _annotation("notice", note, f"{prefix}{note.file}", validator)
    if isinstance(verdict, Finding) and verdict.count > len(listed):
        yield _command("error", f"{validator} reported {verdict.count} in all", file=prefix + path)


def _annotation(level: str, diagnostic: Diagnostic, file: str, validator: str) -> str:
    one_line = diagnostic.line and diagnostic.end_line in (
        None,
        diagnostic.line,
    )  # GitHub allows columns only then.
    return _command(
        level,
        f"{diagnostic.code or validator} {diagnostic.msg}",
        file=file,
        line=diagnostic.line,
        endLine=diagnostic.line
        and diagnostic.end_line
        and max(diagnostic.line, diagnostic.end_line),
        col=one_line and diagnostic.col,
        endColumn=one_line and diagnostic.col and diagnostic.end_col,
        title=f"{validator} ({diagnostic.code})" if diagnostic.code else validator,
    )


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (f"{key}={_escape(str(value), ':,')}" for key, value in properties.items() if value)
    return f"::{level} {','.join(pairs)}::{_escape(message)}"


def _escape(text: str, also: str = "") -> str:
    return flatten(re.sub(f"[%\r\n{also}]", lambda char: f"%{ord(char[0]):02X}", text))
