"""Summarises a run, in the same words for a terminal, a pipe and pytest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_defence.engine.run import Gap, GapKind, Run
from pytest_defence.model import NOT_CHECKED, Clean, Diagnostic, Fixed, Result
from pytest_defence.reports.text import MAX_SHOWN, Paint, abbreviate_names, headline, inert, plain
from pytest_defence.text import flatten, plural

GAP_LABELS: dict[GapKind, str] = {
    "no_verdict": "NOT CHECKED",
    "unreached": "NOT CHECKED",
    "excused": "NOT CHECKED (as the record expects)",
    "unavailable": "skipped",
    "left_out": "skipped",
}
_GAP_STYLES: dict[GapKind, str] = {"no_verdict": "red", "left_out": "dim"}
_IDENTIFIERS_NAMED = 5
_PRUNE = (
    "Fixing has mended findings that the record accepts. Run `defence record prune` to drop them "
    "from its baselines; a full sweep names any exception that is now stale."
)


def not_checked(run: Run, paint: Paint = plain) -> list[str]:
    """List each cause of a missing verdict once, with the files that it affects."""
    return list(_gaps([gap for gap in run.gaps() if gap.kind == "no_verdict"], run, paint))


def summary(run: Run, paint: Paint = plain) -> Iterator[str]:
    """Yield the notes, the skips, what was accepted or fixed, and a row for each validator."""
    yield from notes(run, paint)
    yield from _gaps([gap for gap in run.gaps() if not gap.fails], run, paint)
    yield from changes(run, paint)
    yield from _rows(run, paint)
    yield from _fixable(run)
    yield from nothing_matched(run)


def brief(run: Run, paint: Paint, verbose_command: str) -> Iterator[str]:
    """Yield what a run that passed must still say, and count the notes and skips that are not.

    A missing tool, a missing verdict, a warning and a fix are always said.
    """
    yield from notes(without_information(run), paint)
    gaps = run.gaps()
    yield from _gaps([gap for gap in gaps if not gap.fails and gap.kind != "left_out"], run, paint)
    yield from changes(run, paint)
    yield from (paint(line, "yellow") for line in idle(run))
    yield from nothing_matched(run)
    hidden = []
    if left_out := {file for gap in gaps if gap.kind == "left_out" for file in gap.files}:
        hidden.append(f"{plural(len(left_out), 'file')} that a validator leaves out")
    if count := sum(len(_information(result)) for result in run.eventful):
        hidden.append(plural(count, "note"))
    if hidden:
        yield paint(f"`{verbose_command}` shows {' and '.join(hidden)}.", "dim")


def without_information(run: Run) -> Run:
    """Return a run without the diagnostics that neither fail nor warn, such as mypy's notes."""
    if not any(map(_information, run.eventful)):
        return run
    results = []
    for result in run.results:
        if dropped := set(_information(result)):
            verdict = result.verdict
            if isinstance(verdict, Clean):
                kept = tuple(found for found in verdict.diagnostics if found not in dropped)
                verdict = replace(verdict, diagnostics=kept)
            other_notes = tuple(note for note in result.notes if note not in dropped)
            result = result._replace(verdict=verdict, notes=other_notes)
        results.append(result)
    return replace(run, results=results)


def _information(result: Result) -> list[Diagnostic]:
    diagnostics = result.notes
    if isinstance(result.verdict, Clean) and not result.waived:  # A waived one was a finding.
        diagnostics += result.verdict.diagnostics
    return [d for d in diagnostics if d.severity == "info" and d.code != NOT_CHECKED]


def closing_line(run: Run, paint: Paint = plain) -> str:
    """Give the counts in the form that scripts read, where every skip is "not checked"."""
    counts = run.counts()
    line = (
        f"{plural(counts.checked, 'file')} checked, {counts.with_findings:,} with findings, "
        f"{counts.not_checked:,} not checked, {counts.unmatched:,} matched by no validator; "
        f"{plural(counts.deselected, 'pair')} deselected"
    )
    if run.unreached:
        line += f", {run.unreached:,} not reached"
    return paint(line, "red" if run.failed else "green")


def page_counts(run: Run) -> str:
    """Give the counts for a page, with what validators chose to leave out counted apart."""
    counts = run.counts()
    parts = [
        f"{plural(counts.checked, 'file')} checked",
        f"{counts.with_findings:,} with findings",
        f"{counts.not_checked - counts.left_out:,} not checked",
    ]
    others = (
        (counts.left_out, f"{counts.left_out:,} left out"),
        (counts.unmatched, f"{counts.unmatched:,} matched by no validator"),
        (counts.deselected, f"{plural(counts.deselected, 'pair')} deselected"),
        (run.unreached, f"{plural(run.unreached, 'pair')} not reached"),
    )
    return ", ".join([*parts, *(words for count, words in others if count)])


def notes(run: Run, paint: Paint = plain) -> Iterator[str]:
    """Yield what tools said of files outside the run, and our own warnings."""
    noted = [(note, result.pair.validator) for result in run.eventful for note in result.notes]
    noted.sort(key=lambda entry: (str(entry[0].file), entry[0].line or 0, entry[0].msg))
    for note, validator in noted[:MAX_SHOWN]:
        yield inert(f"note: {headline(note, run.shown(str(note.file)), validator, paint)}")
    if len(noted) > MAX_SHOWN:
        yield f"and {plural(len(noted) - MAX_SHOWN, 'more note')} about other files"
    for warning in run.plan.warnings:
        yield inert(f"warning: {warning}")


def changes(run: Run, paint: Paint = plain) -> Iterator[str]:
    """Yield what the record accepted, what was waived, and what fixing did."""
    if accepted := run.accepted:
        commonest = accepted.most_common(_IDENTIFIERS_NAMED)
        named = ", ".join(f"{flatten(code)} ({count:,})" for code, count in commonest)
        if len(accepted) > len(commonest):
            named += ", ..."
        yield inert(f"{plural(accepted.total(), 'finding')} accepted by the record: {named}")
    if run.waived:
        request = run.plan.request
        old = sum(r.waived for r in run.eventful if not run.plan.validator(r.pair).settings.warn)
        holder = "a parent of the merge" if request.parents else "the merge base"
        if old:
            yield f"{plural(old, 'finding')} that {holder} has too, shown as warnings"
        if run.waived > old:
            yield f"{plural(run.waived - old, 'finding')} shown as warnings, which do not fail"
    if run.fixes:
        yield from fixes(run.fixes.files, run, paint)
    if run.fixed_accepted_findings:
        yield _PRUNE


def fixes(files: Sequence[Fixed], run: Run, paint: Paint = plain) -> Iterator[str]:
    """Yield the files that were fixed, by fixer, and then each cause of a fix that was refused."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for path, fixers, refusal in sorted(files, key=lambda file: bool(file.refusal)):
        label = paint("NOT FIXED", "yellow") if refusal else paint("fixed", "green")
        groups.setdefault((label, " and ".join(fixers), refusal or ""), []).append(path)
    return _causes([(*heading, paths) for heading, paths in groups.items()], run)


def nothing_matched(run: Run) -> Iterator[str]:
    if not (run.plan.pairs or run.plan.deselected):
        yield f"No validator matches {run.plan.scope}, so nothing was checked."


def idle(run: Run) -> list[str]:
    """Name each configured validator that matches no file, for a report that has no rows."""
    return [inert(f"{flatten(name)} matches no file") for name in run.plan.idle]


def cause(label: str, validator: str, reason: str, files: Sequence[str]) -> str:
    return f"{label} by {validator}, {plural(len(files), 'file')}: {flatten(reason)}".rstrip()


def _gaps(gaps: Sequence[Gap], run: Run, paint: Paint) -> Iterator[str]:
    causes = []
    for kind, validator, reason, files in gaps:
        label = paint(GAP_LABELS[kind], _GAP_STYLES.get(kind, "yellow"))
        causes.append((label, validator, reason, files))
    return _causes(causes, run)


def _causes(causes: Sequence[tuple[str, str, str, list[str]]], run: Run) -> Iterator[str]:
    for label, validator, reason, files in causes[:MAX_SHOWN]:
        yield inert(cause(label, validator, reason, files))
        yield inert(f"    {abbreviate_names(map(run.shown, files), len(files))}")
    if len(causes) > MAX_SHOWN:
        yield f"and {plural(len(causes) - MAX_SHOWN, 'more cause')}"


def _rows(run: Run, paint: Paint) -> Iterator[str]:
    counts, assumed = run.by_validator(), run.assumed
    unused = [inert(flatten(name)) for name in run.plan.idle]
    width = max(map(len, [*counts, *unused]), default=0)
    for name, count in counts.items():
        clean = paint(f"{count['clean']:,} clean", "green")
        if assumed[name]:
            clean += paint(f" ({assumed[name]:,} assumed from the exit status)", "dim")
        if limit := run.plan.validators[name].adapter.clean_means:
            clean += paint(f" ({limit})", "dim")
        cells = (
            (count["clean"], clean),
            (count["finding"], paint(f"{count['finding']:,} with findings", "red")),
            (count["skipped"], paint(f"{count['skipped']:,} skipped", "yellow")),
            (count["no_verdict"], paint(f"{count['no_verdict']:,} NOT CHECKED", "red")),
        )
        yield f"{name:<{width}}  {', '.join(words for number, words in cells if number)}"
    for name in unused:
        yield f"{name:<{width}}  {paint('matches no file', 'yellow')}"


def _fixable(run: Run) -> Iterator[str]:
    if run.fixes is not None:
        return
    certain, possible = run.fixable
    if certain:
        more = f", and perhaps {possible:,} more" if possible else ""
        yield f"`defence fix` would mend {plural(certain, 'finding')}{more}."
    elif possible:
        yield f"`defence fix` may mend {plural(possible, 'finding')}."
