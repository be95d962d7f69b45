"""Prints findings as a compiler would. No line here can be forged by a tool or a file name."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice

from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Clean, Diagnostic, Finding, Result, diagnostics_of
from pytest_defence.text import flatten, plural, split_lines, tidy

MAX_SHOWN = 50
"""The most diagnostics shown for one pair, and causes, warnings or notes for one run."""
_FILES_NAMED = 3
_ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

Paint = Callable[[str, str], str]


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_ANSI[style]}m{text}\x1b[0m"


def inert(line: str) -> str:
    """Escape what CI would obey: ``::`` after any indent, and ``##[word`` anywhere."""
    if "::" in line:
        line = re.sub(r"^((?:\s|\x1b\[\d+m)*):(?=:)", r"\1\\x3a", line)
    if "##" in line:
        line = re.sub(r"#(?=#(?:vso)?\[[A-Za-z])", r"\\x23", line)
    return line


def headline(diagnostic: Diagnostic, path: str, validator: str, paint: Paint = plain) -> str:
    """Format a diagnostic as ``path:line:col: IDENTIFIER message``."""
    return f"{paint(place(diagnostic, path), 'bold')}: {message(diagnostic, validator, paint)}"


def place(diagnostic: Diagnostic, path: str) -> str:
    column = diagnostic.col if diagnostic.line else None
    return ":".join(str(part) for part in (path, diagnostic.line, column) if part)


def message(diagnostic: Diagnostic, validator: str, paint: Paint = plain) -> str:
    """Format ``IDENTIFIER message``, with the validator's name if there is no identifier."""
    is_error = diagnostic.severity == "error"
    code = paint(flatten(diagnostic.code or validator), "red" if is_error else "yellow")
    severity = "" if is_error else f" ({diagnostic.severity})"
    return f"{code} {flatten(diagnostic.msg)}{severity}"


def advice(diagnostic: Diagnostic) -> list[str]:
    fixes = filter(None, (diagnostic.fix, *diagnostic.suggestions[:3]))
    return [tidy(fix.description) for fix in fixes if fix.description]


def describe(
    result: Result,
    shown: Callable[[str], str],
    paint: Paint = plain,
    validator: Validator | None = None,
) -> list[str]:
    """Return the lines for a result's diagnostics: a bounded number, and the true total.

    Without its ``validator``, a tool's own identifiers are not known to be documented offline.
    """
    verdict = result.verdict
    if not isinstance(verdict, Clean | Finding):
        return []
    lines, name = [], result.pair.validator
    listed = verdict.diagnostics[:MAX_SHOWN]
    explained: set[str | None] = {None}
    for diagnostic in listed:
        lines.append(headline(diagnostic, shown(diagnostic.file or result.pair.path), name, paint))
        lines += [paint(f"    {flatten(line)}", "dim") for line in diagnostic.source_context]
        lines += [f"    help: {hint}" for hint in advice(diagnostic)]
        if isinstance(verdict, Finding) and diagnostic.code not in explained:
            explained.add(diagnostic.code)
            if route := route_to_docs(diagnostic, name, validator):
                lines.append(paint(f"    docs: {route}", "dim"))
    total = verdict.count if isinstance(verdict, Finding) else len(verdict.diagnostics)
    if total > len(listed):
        where = f"{shown(result.pair.path)}: {name}"
        lines.append(f"{where} reported {total} in all; {total - len(listed)} are not shown")
    if isinstance(verdict, Finding) and verdict.diff:
        lines += [f"    {flatten(line)}" for line in split_lines(verdict.diff)]
    return list(map(inert, lines))


def warnings(run: Run, paint: Paint = plain) -> Iterator[str]:
    """Yield the diagnostics of the pairs that passed."""
    passed = (result for result in run.eventful if result.verdict.status == "clean")
    warned = [result for result in passed if diagnostics_of(result.verdict)]
    for result in warned[:MAX_SHOWN]:
        yield from describe(result, run.shown, paint)
    if len(warned) > MAX_SHOWN:
        yield f"and {plural(len(warned) - MAX_SHOWN, 'more passing pair')} with warnings"


def route_to_docs(diagnostic: Diagnostic, name: str, validator: Validator | None) -> str:
    """Return the command that documents a diagnostic's identifier, a link, both, or nothing."""
    command, link = (
        explain_command(diagnostic.code, name, validator),
        link_to_docs(diagnostic, validator),
    )
    return f"{command}  ({link})" if command and link else command or link


def link_to_docs(diagnostic: Diagnostic, validator: Validator | None) -> str:
    if diagnostic.see_also:
        return flatten(diagnostic.see_also)
    docs = validator.settings.docs if validator else None
    if docs and diagnostic.code and "://" in docs:
        return flatten(docs.replace("{code}", diagnostic.code))
    return ""


@lru_cache(1024)
def explain_command(code: str | None, name: str, validator: Validator | None) -> str:
    """Return ``defence explain CODE``, if that would find a page."""
    if not code:
        return ""
    is_ours = code.startswith("defence.") or code in (name, "invalid-syntax")
    if is_ours or name == "rules" or (validator and _documents(validator, code)):
        separator = ["--"] if code.startswith("-") else []
        return shlex.join(["defence", "explain", *separator, flatten(code)])
    return ""


def _documents(validator: Validator, code: str) -> bool:
    from pytest_defence.reports.explain import explains

    return explains(validator, code)


def abbreviate_names(names: Iterable[str], total: int) -> str:
    """Join the first names and count the rest, as in ``a, b, c and 12 more``."""
    more = f" and {total - _FILES_NAMED:,} more" if total > _FILES_NAMED else ""
    return ", ".join(islice(names, _FILES_NAMED)) + more


def argument(shown: str, validator: str | None = None) -> str:
    """Return the argument that selects a file or a pair, and that nothing takes for an option."""
    if shown.startswith("./::"):  # That would be read as the directory, and a validator.
        shown = inert(shown[2:])
    if shown.startswith(("-", "@")):
        shown = f"./{shown}"
    return f"{shown}::{validator}" if validator else shown


def next_line(command: str, reason: str, paint: Paint = plain) -> str:
    comment = paint(f"  # {reason}", "dim") if reason else ""
    return inert(f"{paint('next:', 'bold')} {paint(command, 'cyan')}{comment}")
