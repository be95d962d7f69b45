"""Lays out a run for a person at a terminal: findings by file, and what to run next."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_defence.engine.run import Run
from pytest_defence.model import Clean, Diagnostic, Finding, Result
from pytest_defence.reports import text
from pytest_defence.reports.text import MAX_SHOWN, Paint
from pytest_defence.text import flatten, plural, split_lines

_FILES_WITH_ONE_MESSAGE = 10
_FILES_WITH_ONE_IDENTIFIER = 50
"""Past these numbers of files, the findings have one cause and are shown once."""
_FILES_WITH_SOURCE = 20
_LONGEST_SELECTION = 60
_DIFF_STYLES = {"+": "green", "-": "red"}


class _Entry(NamedTuple):
    diagnostic: Diagnostic
    result: Result

    @property
    def file(self) -> str:
        return self.diagnostic.file or self.result.pair.path

    @property
    def kind(self) -> tuple[str, ...]:
        diagnostic, result = self
        code = diagnostic.code or ""
        return result.pair.validator, result.verdict.status, code, diagnostic.severity

    @property
    def wording(self) -> tuple[str, ...]:
        return *self.kind, self.diagnostic.msg


def findings(run: Run, paint: Paint) -> Iterator[list[str]]:
    """Yield a block of lines for each file, and then one for each finding that many share."""
    results = [
        r for r in run.having("clean", "finding") if r.verdict.status == "finding" or _entries(r)
    ]
    entries = [entry for result in results for entry in _entries(result)]
    common = _widespread(entries, lambda entry: entry.kind, _FILES_WITH_ONE_IDENTIFIER)
    rest = (entry for entry in entries if entry.kind not in common)
    common |= _widespread(rest, lambda entry: entry.wording, _FILES_WITH_ONE_MESSAGE)
    by_file: dict[str, list[_Entry]] = {}
    for result in results:
        specific = [e for e in _entries(result) if e.kind not in common and e.wording not in common]
        unlisted = result.verdict.unlisted if isinstance(result.verdict, Finding) else 0
        kept = specific[:MAX_SHOWN]
        if hidden := len(specific) - len(kept) + unlisted:
            kept.append(_Entry(Diagnostic(f"and {hidden:,} more, which are not shown"), result))
        for entry in kept:
            by_file.setdefault(entry.file, []).append(entry)
    documented: set[str] = set()
    in_full = len(by_file) <= _FILES_WITH_SOURCE
    for file, group in by_file.items():
        yield [paint(run.shown(file), "bold"), *_file_lines(group, run, paint, documented, in_full)]
    for group in sorted(common.values(), key=len):
        yield list(_widespread_lines(group, run, paint, documented))
    if common or not in_full:
        yield [paint("Name a file to see each of its findings with the source.", "dim")]


def _widespread(
    entries: Iterable[_Entry], key: Callable[[_Entry], tuple[str, ...]], files: int
) -> dict[tuple[str, ...], list[_Entry]]:
    alike: dict[tuple[str, ...], list[_Entry]] = {}
    for entry in entries:
        alike.setdefault(key(entry), []).append(entry)
    return {
        shared: group
        for shared, group in alike.items()
        if len({entry.file for entry in group}) > files
    }


def _entries(result: Result) -> list[_Entry]:
    if not isinstance(result.verdict, Clean | Finding):
        return []
    return [_Entry(diagnostic, result) for diagnostic in result.verdict.diagnostics]


def _file_lines(
    group: list[_Entry], run: Run, paint: Paint, documented: set[str], in_full: bool
) -> Iterator[str]:
    """Yield one file's diagnostics in the order of its lines, from whichever validator."""
    group.sort(key=lambda entry: (entry.diagnostic.line or 2**31, entry.diagnostic.col or 0))
    places = [text.place(entry.diagnostic, "") for entry in group]
    width = max(map(len, places))
    indent = " " * (width + 4 if width else 4)
    last = {entry.result.pair: entry for entry in group}
    for place, entry in zip(places, group, strict=True):
        margin = paint(place.rjust(width), "dim") + "  " if width else ""
        yield f"  {margin}{_message(entry, paint)}"
        if not in_full:
            continue
        diagnostic, result = entry
        verdict = result.verdict
        diff = verdict.diff if isinstance(verdict, Finding) and last[result.pair] is entry else None
        if diff:
            below = [_paint_diff(flatten(line), paint) for line in split_lines(diff)]
        else:
            below = [_paint_source(flatten(line), paint) for line in diagnostic.source_context]
        below += [f"{paint('help:', 'cyan')} {hint}" for hint in text.advice(diagnostic)]
        yield from (indent + line for line in (*below, *_docs(entry, run, paint, documented)))


def _paint_source(line: str, paint: Paint) -> str:
    if carets := re.fullmatch(r"( +\| +)(\^+)", line):
        return paint(carets[1], "dim") + paint(carets[2], "red")
    return paint(line, "dim")


def _paint_diff(line: str, paint: Paint) -> str:
    return paint(line, _DIFF_STYLES.get(line[:1], "dim"))


def _widespread_lines(
    group: Sequence[_Entry], run: Run, paint: Paint, documented: set[str]
) -> Iterator[str]:
    firsts: dict[str, Diagnostic] = {}
    for entry in group:
        firsts.setdefault(entry.file, entry.diagnostic)
    places = (text.place(diagnostic, run.shown(file)) for file, diagnostic in firsts.items())
    extent = plural(len(firsts), "file")
    if len(group) > len(firsts):
        extent = f"{len(group):,} times in {extent}"
    varied = ", such as" if len({entry.diagnostic.msg for entry in group}) > 1 else ""
    yield f"{paint(extent, 'bold')}{varied}: {_message(group[0], paint)}"
    yield f"    {text.abbreviate_names(places, len(firsts))}"
    yield from (f"    {line}" for line in _docs(group[0], run, paint, documented))


def _message(entry: _Entry, paint: Paint) -> str:
    name = entry.result.pair.validator
    source = paint(f"  [{name}]", "dim") if entry.diagnostic.code not in (None, name) else ""
    return text.message(entry.diagnostic, name, paint) + source


def _docs(entry: _Entry, run: Run, paint: Paint, documented: set[str]) -> Iterator[str]:
    """Yield the route to an identifier's documentation, unless it was already shown."""
    pair = entry.result.pair
    route = text.route_to_docs(entry.diagnostic, pair.validator, run.plan.validator(pair))
    if route and route not in documented:
        documented.add(route)
        yield paint(f"docs: {route}", "dim")


def next_step(
    run: Run, selection: Sequence[str] | None, *, is_brief: bool
) -> tuple[str, str] | None:
    """Choose the command that helps most, and say why.

    ``selection`` is the words that chose the pairs, if ``defence fix`` could be given the same.
    """
    gaps = run.gaps()
    if any(gap.kind != "left_out" and gap.reason.endswith("defence sync") for gap in gaps):
        return "defence sync", "installs the tools that are missing"
    if selection is not None and run.fixes is None and any(run.fixable):
        words = flatten(shlex.join(selection))
        if len(words) > _LONGEST_SELECTION:
            return "defence fix ...", "with the same arguments, it makes the safe fixes"
        return f"defence fix {words}".rstrip(), "makes the safe fixes"
    if run.unexcused:
        return "defence doctor", "shows what each validator runs, and tests it"
    if faulty := run.having("finding"):
        return _step_towards_a_fix(run, faulty, selection)
    if run.plan.unmatched and run.plan.full and not is_brief:
        return "defence list --unmatched", "names the files that nothing guards"
    return None


def _step_towards_a_fix(
    run: Run, faulty: Sequence[Result], selection: Sequence[str] | None
) -> tuple[str, str] | None:
    commands: Counter[str] = Counter()
    for result in faulty:
        name, validator = result.pair.validator, run.plan.validator(result.pair)
        for entry in _entries(result):
            if command := text.explain_command(entry.diagnostic.code, name, validator):
                commands[command] += 1
    if commands:
        command, count = commands.most_common(1)[0]
        return command, f"says how to mend {plural(count, 'finding')}"
    if selection is None:
        return None
    path, name = faulty[0].pair
    staged = [word for word in selection if word == "--staged"]
    words = ["defence", "check", *staged, text.argument(run.shown(path), name)]
    return shlex.join(words), "once you have mended it"
