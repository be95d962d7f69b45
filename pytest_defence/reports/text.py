"""Results as a compiler would print them. No line here can be forged by a tool or a file name."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence

from pytest_defence.engine.run import Run
from pytest_defence.model import Clean, Diagnostic, Finding, Fixed, Result, Status, diagnostics_of
from pytest_defence.text import flatten, plural, split_lines, tidy

MAX_SHOWN = 50
"""Diagnostics for one pair, and causes, warnings or notes for one run."""
_FILES_NAMED = 3
_IDENTIFIERS_NAMED = 5
_WORDS: dict[Status, str] = {
    "clean": "clean",
    "finding": "with findings",
    "skipped": "skipped",
    "no_verdict": "NOT CHECKED",
}
_ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_PRUNE = (
    "Fixing has mended findings that the record accepts. Run `defence record prune` to drop them "
    "from its baselines; a full sweep names any exception that is now stale."
)

Paint = Callable[[str, str], str]


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_ANSI[style]}m{text}\x1b[0m"


def headline(said: Diagnostic, path: str, validator: str, paint: Paint = plain) -> str:
    """``path:line:col: IDENTIFIER message``. A tool that has no identifiers lends its name."""
    place = ":".join(str(part) for part in (path, said.line, said.line and said.col) if part)
    code = paint(flatten(said.code or validator), "red" if said.severity == "error" else "yellow")
    severity = "" if said.severity == "error" else f" ({said.severity})"
    return f"{paint(place, 'bold')}: {code} {flatten(said.msg)}{severity}"


def describe(result: Result, shown: Callable[[str], str], paint: Paint = plain) -> list[str]:
    """The lines for a result's diagnostics: a bounded number of them, and the true total."""
    verdict = result.verdict
    if not isinstance(verdict, Clean | Finding):
        return []
    lines = []
    listed = verdict.diagnostics[:MAX_SHOWN]
    explained: set[str | None] = {None}
    for said in listed:
        path = shown(said.file or result.pair.path)
        lines.append(headline(said, path, result.pair.validator, paint))
        lines += [paint(f"    {flatten(line)}", "dim") for line in said.source_context]
        for fix in filter(None, (said.fix, *said.suggestions[:3])):
            lines += [f"    help: {tidy(fix.description)}"] if fix.description else []
        if isinstance(verdict, Finding) and said.code not in explained:
            explained.add(said.code)
            lines.append(paint(f"    docs: {_route_to_docs(said)}", "dim"))
    total = verdict.count if isinstance(verdict, Finding) else len(verdict.diagnostics)
    if total > len(listed):
        where = f"{shown(result.pair.path)}: {result.pair.validator}"
        lines.append(f"{where} reported {total} in all; {total - len(listed)} are not shown")
    if isinstance(verdict, Finding) and verdict.diff:
        lines += [f"    {flatten(line)}" for line in split_lines(verdict.diff)]
    return lines


def _route_to_docs(said: Diagnostic) -> str:
    code = flatten(said.code or "")
    command = shlex.join(["defence", "explain", *["--"] * code.startswith("-"), code])
    return f"{command}  ({flatten(said.see_also)})" if said.see_also else command


def not_checked(run: Run, paint: Paint = plain) -> list[str]:
    """Each cause of a missing verdict, once, with the files that it struck."""
    return list(_causes(run.causes("no_verdict"), paint("NOT CHECKED", "red"), run))


def summary(run: Run, paint: Paint = plain) -> Iterator[str]:
    """Warnings, notes, skips, a row for each validator, and the closing counts."""
    warned = [result for result in run.having("clean") if diagnostics_of(result.verdict)]
    for result in warned[:MAX_SHOWN]:
        yield from describe(result, run.shown, paint)
    if len(warned) > MAX_SHOWN:
        yield f"and {plural(len(warned) - MAX_SHOWN, 'more passing pair')} with warnings"
    yield from _notes(run, paint)
    yield from _causes(run.causes("skipped"), paint("skipped", "yellow"), run)
    yield from _accepted(run, paint)
    if run.fixes:
        yield from fixes(run.fixes.files, run, paint)
        yield from [_PRUNE] * run.outran_the_record
    yield from _rows(run)
    yield from _mendable(run)
    if not (run.plan.pairs or run.plan.deselected):
        yield f"No validator matches {run.plan.scope}, so nothing was checked."
    yield paint(_counts(run), "red" if run.failed else "green")


def fixes(files: Sequence[Fixed], run: Run, paint: Paint = plain) -> Iterator[str]:
    """The files that were fixed, by fixer, and each cause of a fix that was not made."""
    made: dict[tuple[str, str], list[str]] = {}
    refused: dict[tuple[str, str], list[str]] = {}
    for path, fixers, refusal in files:
        cause = " and ".join(fixers), refusal or ""
        (refused if refusal else made).setdefault(cause, []).append(path)
    yield from _causes(made, paint("fixed", "green"), run)
    yield from _causes(refused, paint("NOT FIXED", "yellow"), run)


def _mendable(run: Run) -> Iterator[str]:
    sure, unsure = (0, 0) if run.fixes is not None else run.mendable
    if sure:
        more = f", and perhaps {unsure:,} more" if unsure else ""
        yield f"`defence fix` would mend {plural(sure, 'finding')}{more}."
    elif unsure:
        yield f"`defence fix` may mend {plural(unsure, 'finding')}."


def _notes(run: Run, paint: Paint) -> Iterator[str]:
    notes = [(r.pair.validator, note) for r in run.results if r.notes for note in r.notes]
    notes.sort(key=lambda each: (str(each[1].file), each[1].line or 0, each[1].msg))
    for validator, note in notes[:MAX_SHOWN]:
        yield f"note: {headline(note, run.shown(str(note.file)), validator, paint)}"
    if len(notes) > MAX_SHOWN:
        yield f"and {plural(len(notes) - MAX_SHOWN, 'more note')} about other files"
    yield from (f"warning: {warning}" for warning in run.plan.warnings)


def _accepted(run: Run, paint: Paint) -> Iterator[str]:
    label = paint("NOT CHECKED (as the record expects)", "yellow")
    yield from _causes(run.causes("no_verdict", excused=True), label, run)
    if accepted := run.accepted:
        commonest = accepted.most_common(_IDENTIFIERS_NAMED)
        named = ", ".join(f"{flatten(code)} ({count:,})" for code, count in commonest)
        more = ", ..." if len(accepted) > len(commonest) else ""
        yield f"{plural(accepted.total(), 'finding')} accepted by the record: {named}{more}"


def _causes(causes: Mapping[tuple[str, str], Sequence[str]], label: str, run: Run) -> Iterator[str]:
    for (validator, reason), files in list(causes.items())[:MAX_SHOWN]:
        more = f" and {len(files) - _FILES_NAMED:,} more" if len(files) > _FILES_NAMED else ""
        yield f"{label} by {validator}, {plural(len(files), 'file')}: {flatten(reason)}".rstrip()
        yield f"    {', '.join(map(run.shown, files[:_FILES_NAMED]))}{more}"
    if len(causes) > MAX_SHOWN:
        yield f"and {plural(len(causes) - MAX_SHOWN, 'more cause')}"


def _rows(run: Run) -> Iterator[str]:
    counts = run.by_validator()
    width, assumed = max(map(len, counts), default=0), run.assumed
    for name, count in counts.items():
        cells = [f"{count[status]:,} {word}" for status, word in _WORDS.items() if count[status]]
        limit = run.plan.validators[name].adapter.clean_means
        if assumed[name]:
            cells[0] += f" ({assumed[name]:,} assumed from the exit status)"
        if limit and count["clean"]:
            cells[0] += f" ({limit})"
        yield f"{name:<{width}}  {', '.join(cells)}"


def _counts(run: Run) -> str:
    counts = run.counts()
    line = (
        f"{plural(counts.checked, 'file')} checked, {counts.with_findings:,} with findings, "
        f"{counts.not_checked:,} not checked, {counts.unmatched:,} matched by no validator; "
        f"{plural(counts.deselected, 'pair')} deselected"
    )
    return line + (f", {run.unreached:,} not reached" if run.unreached else "")
