"""GitHub Actions workflow commands, which become annotations on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_defence.engine.run import Run
from pytest_defence.model import Diagnostic, Finding, Result, Status, diagnostics_of
from pytest_defence.reports.text import MAX_SHOWN
from pytest_defence.system.git import repository_prefix
from pytest_defence.text import flatten, plural

_UNCHECKED: dict[Status, tuple[str, str]] = {
    "no_verdict": ("error", "NOT CHECKED"),
    "skipped": ("notice", "skipped"),
}


def render(run: Run) -> str:
    prefix = repository_prefix(run.plan.tree.root)
    lines = [line for result in run.results for line in _annotations(result, prefix)]
    for status, (level, label) in _UNCHECKED.items():
        for (validator, reason), files in run.causes(status).items():
            message = f"{label} by {validator}, {plural(len(files), 'file')}: {reason}"
            lines.append(
                _command(level, message, file=prefix + files[0], title=f"{validator}: {label}")
            )
    return "".join(f"{line}\n" for line in lines)


def _annotations(result: Result, prefix: str) -> Iterator[str]:
    (path, validator), verdict = result.pair, result.verdict
    listed = diagnostics_of(verdict)[:MAX_SHOWN]
    for said in listed:
        # The level follows the verdict, so that whatever is red here has failed the run.
        passing = "notice" if said.severity == "info" else "warning"
        level = "error" if isinstance(verdict, Finding) else passing
        yield _annotation(level, said, prefix + (said.file or path), validator)
    for note in result.notes[:MAX_SHOWN]:
        yield _annotation("notice", note, f"{prefix}{note.file}", validator)
    if isinstance(verdict, Finding) and verdict.count > len(listed):
        yield _command("error", f"{validator} reported {verdict.count} in all", file=prefix + path)


def _annotation(level: str, said: Diagnostic, file: str, validator: str) -> str:
    one_line = said.line and said.end_line in (None, said.line)  # GitHub allows columns only then.
    return _command(
        level,
        f"{said.code or validator} {said.msg}",
        file=file,
        line=said.line,
        endLine=said.line and said.end_line and max(said.line, said.end_line),
        col=one_line and said.col,
        endColumn=one_line and said.col and said.end_col,
        title=f"{validator} ({said.code})" if said.code else validator,
    )


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (f"{key}={_escape(str(value), ':,')}" for key, value in properties.items() if value)
    return f"::{level} {','.join(pairs)}::{_escape(message)}"


def _escape(text: str, also: str = "") -> str:
    return flatten(re.sub(f"[%\r\n{also}]", lambda char: f"%{ord(char[0]):02X}", text))
