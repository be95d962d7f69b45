"""Findings as a compiler would print them. No line here can be forged by a tool or a file name."""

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
"""Diagnostics for one pair, and causes, warnings or notes for one run."""
_FILES_NAMED = 3
_ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

Paint = Callable[[str, str], str]


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_ANSI[style]}m{text}\x1b[0m"


def inert(line: str) -> str:
    """Spell out what CI would obey: ``::`` after any indent, and ``##[word`` anywhere."""
    if "::" in line:
        line = re.sub(r"^((?:\s|\x1b\[\d+m)*):(?=:)", r"\1\\x3a", line)
    return re.sub(r"#(?=#(?:vso)?\[[A-Za-z])", r"\\x23", line) if "##" in line else line


def headline(said: Diagnostic, path: str, validator: str, paint: Paint = plain) -> str:
    """``path:line:col: IDENTIFIER message``."""
    return f"{paint(place(said, path), 'bold')}: {message(said, validator, paint)}"


def place(said: Diagnostic, path: str) -> str:
    return ":".join(str(part) for part in (path, said.line, said.line and said.col) if part)


def message(said: Diagnostic, validator: str, paint: Paint = plain) -> str:
    """``IDENTIFIER message``. A tool that has no identifiers lends its name."""
    code = paint(flatten(said.code or validator), "red" if said.severity == "error" else "yellow")
    severity = "" if said.severity == "error" else f" ({said.severity})"
    return f"{code} {flatten(said.msg)}{severity}"


def advice(said: Diagnostic) -> list[str]:
    fixes = filter(None, (said.fix, *said.suggestions[:3]))
    return [tidy(fix.description) for fix in fixes if fix.description]


def describe(
    result: Result,
    shown: Callable[[str], str],
    paint: Paint = plain,
    validator: Validator | None = None,
) -> list[str]:
    """The lines for a result's diagnostics: a bounded number of them, and the true total.

    Without its ``validator``, a tool's own identifiers are not known to be documented offline.
    """
    verdict = result.verdict
    if not isinstance(verdict, Clean | Finding):
        return []
    lines, name = [], result.pair.validator
    listed = verdict.diagnostics[:MAX_SHOWN]
    explained: set[str | None] = {None}
    for said in listed:
        lines.append(headline(said, shown(said.file or result.pair.path), name, paint))
        lines += [paint(f"    {flatten(line)}", "dim") for line in said.source_context]
        lines += [f"    help: {each}" for each in advice(said)]
        if isinstance(verdict, Finding) and said.code not in explained:
            explained.add(said.code)
            if route := route_to_docs(said, name, validator):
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
    warned = [result for result in run.having("clean") if diagnostics_of(result.verdict)]
    for result in warned[:MAX_SHOWN]:
        yield from describe(result, run.shown, paint)
    if len(warned) > MAX_SHOWN:
        yield f"and {plural(len(warned) - MAX_SHOWN, 'more passing pair')} with warnings"


def route_to_docs(said: Diagnostic, name: str, validator: Validator | None) -> str:
    """The command that documents its identifier, a link, both, or nothing."""
    command, link = explain_command(said.code, name, validator), link_to_docs(said, validator)
    return f"{command}  ({link})" if command and link else command or link


def link_to_docs(said: Diagnostic, validator: Validator | None) -> str:
    docs = (validator and said.code and validator.settings.docs) or ""
    own = docs.replace("{code}", str(said.code)) if "://" in docs else ""
    return flatten(said.see_also or own)


@lru_cache(1024)
def explain_command(code: str | None, name: str, validator: Validator | None) -> str:
    """``defence explain CODE``, if that would find a page."""
    is_ours = code and (code.startswith("defence.") or code in (name, "invalid-syntax"))
    if code and (is_ours or name == "rules" or (validator and _documents(validator, code))):
        return shlex.join(["defence", "explain", *["--"] * code.startswith("-"), flatten(code)])
    return ""


def _documents(validator: Validator, code: str) -> bool:
    from pytest_defence.reports.explain import explains

    return explains(validator, code)


def a_few(names: Iterable[str], total: int) -> str:
    """``a, b, c and 12 more``."""
    more = f" and {total - _FILES_NAMED:,} more" if total > _FILES_NAMED else ""
    return ", ".join(islice(names, _FILES_NAMED)) + more


def argument(shown: str, validator: str | None = None) -> str:
    """The word that selects a file or a pair, and that nothing takes for an option."""
    if shown.startswith("./::"):  # That would be read as the directory, and a validator.
        shown = inert(shown[2:])
    return "./" * shown.startswith(("-", "@")) + shown + (f"::{validator}" if validator else "")


def next_line(command: str, why: str, paint: Paint = plain) -> str:
    comment = paint(f"  # {why}", "dim") if why else ""
    return inert(f"{paint('next:', 'bold')} {paint(command, 'cyan')}{comment}")
