"""Writes Markdown for a job summary or a comment on a pull request.

Whatever came from a file or a tool is inside code, where it is no link, mention or markup.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pytest_defence.engine.run import Gap, Run
from pytest_defence.model import Clean, Finding, Result, diagnostics_of
from pytest_defence.reports import summary, text
from pytest_defence.system.git import repository_prefix
from pytest_defence.text import flatten, plural

_MAX_BYTES = 65_000
"""GitHub takes a comment of 65,536 characters, and a step's summary of 1 MiB."""
_SECTION_BYTES = 7_000
_FILE_BYTES = 8_000
_LINE_CHARACTERS = 600
_COLUMNS = ("Clean", "Findings", "Not checked", "Left out")


def render(run: Run) -> str:
    """Render the page. Each section has a share of the room, and the findings take the rest."""
    prefix, gaps = repository_prefix(run.plan.tree.root), run.gaps()
    missed = [gap for gap in gaps if gap.kind != "left_out"]
    left_out = [gap for gap in gaps if gap.kind == "left_out"]
    remarks = [*summary.nothing_matched(run), *summary.idle(run)]
    remarks += [*summary.changes(run), *summary.notes(run)]
    head = [f"## {_title(run)}", f"{summary.page_counts(run)}."]
    if missed:
        head += ["### Not checked", _causes(missed, prefix)]
    if run.results:
        head.append(_validators(run, gaps))
    tail = []
    if remarks:
        tail.append(_fenced(_fitted([*map(_truncate, remarks)], _SECTION_BYTES, "line")))
    if left_out:
        heading = f"Left out by a validator: {plural(len(left_out), 'cause')}"
        tail.append(f"<details><summary>{heading}</summary>")
        tail += [_causes(left_out, prefix), "</details>"]
    room = _MAX_BYTES - _size([*head, *tail])
    return "\n\n".join([*head, *_findings(run, prefix, room), *tail]) + "\n"


def _title(run: Run) -> str:
    if run.failed:
        return "❌ defence: failed"
    counts = run.counts()
    if run.unreached or counts.not_checked > counts.left_out:
        return "⚠️ defence: passed, but not everything was checked"
    return "✅ defence: passed" if run.having("clean") else "⚠️ defence: nothing was checked"


def _causes(gaps: Sequence[Gap], prefix: str) -> str:
    def lines(gap: Gap) -> str:
        names = text.abbreviate_names(
            (flatten(prefix + file) for file in gap.files), len(gap.files)
        )
        words = summary.cause(summary.GAP_LABELS[gap.kind], gap.validator, gap.reason, gap.files)
        return f"{_truncate(text.inert(words))}\n    {_truncate(text.inert(names))}"

    return _fenced(_fitted(list(map(lines, gaps)), _SECTION_BYTES, "cause"))


def _validators(run: Run, gaps: Sequence[Gap]) -> str:
    rows, assumed = [], run.assumed
    for name, count in run.by_validator().items():
        validator_gaps = [gap for gap in gaps if gap.validator == name]
        left_out = sum(len(gap.files) for gap in validator_gaps if gap.kind == "left_out")
        missed = sum(len(gap.files) for gap in validator_gaps) - left_out
        cells = [
            f"{n:,}" if n else "" for n in (count["clean"], count["finding"], missed, left_out)
        ]
        if assumed[name]:
            cells[0] += f" ({assumed[name]:,} assumed)"
        rows.append(_row(_code(name).replace("|", r"\|"), *cells))
    top = [_row("Validator", *_COLUMNS), _row(":--", *["--:"] * len(_COLUMNS))]
    return "\n".join([*top, *_fitted(rows, _SECTION_BYTES, "validator")])


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _findings(run: Run, prefix: str, room: int) -> list[str]:
    """Render the findings with their source if all fit, else a line each. Failures come first."""
    with_warnings = [result for result in run.having("clean") if diagnostics_of(result.verdict)]
    heading = "### Findings" if run.having("finding") else "### Warnings"
    failing = {result.pair.path for result in run.having("finding")}
    results = [*run.having("finding"), *with_warnings]
    results.sort(key=lambda result: (result.pair.path not in failing, result.pair.path))
    files = [list(group) for _, group in groupby(results, key=lambda result: result.pair.path)]
    for version in (files, ([*map(_without_source, group)] for group in files)):
        blocks = list(_within((_file(group, run, prefix) for group in version), room - 200))
        if len(blocks) == len(files):
            return [heading, *blocks] if blocks else []
    rest = plural(len(files) - len(blocks), "more file")
    return [heading, *blocks, f"There is no room here for the findings in {rest}."]


def _without_source(result: Result) -> Result:
    verdict = result.verdict
    assert isinstance(verdict, Clean | Finding)
    diagnostics = (
        replace(d, source_context=(), fix=None, suggestions=()) for d in verdict.diagnostics
    )
    if isinstance(verdict, Finding):
        verdict = replace(verdict, diff=None)
    return result._replace(verdict=replace(verdict, diagnostics=tuple(diagnostics)))


def _file(results: Sequence[Result], run: Run, prefix: str) -> str:
    lines = [
        _truncate(line)
        for result in results
        for line in text.describe(
            result, lambda file: flatten(prefix + file), validator=run.plan.validator(result.pair)
        )
    ]
    return _fenced(_fitted(lines, _FILE_BYTES, "line"))


def _fitted(parts: Sequence[str], room: int, noun: str) -> list[str]:
    """Keep the parts that fit in ``room`` bytes, and add a line that counts the rest."""
    kept = list(_within(parts, room))
    rest = len(parts) - len(kept)
    return [*kept, f"and {plural(rest, f'more {noun}')}"] if rest else kept


def _within(parts: Iterable[str], room: int) -> Iterator[str]:
    for part in parts:
        room -= _size([part])
        if room < 0:
            return
        yield part


def _size(parts: Iterable[str]) -> int:
    return sum(len(part.encode(errors="backslashreplace")) + 2 for part in parts)


def _truncate(line: str) -> str:
    return line if len(line) <= _LINE_CHARACTERS else f"{line[: _LINE_CHARACTERS - 1]}…"


def _fenced(lines: Sequence[str]) -> str:
    body = "\n".join(lines)
    fence = _backticks(body, at_least=3)
    return f"{fence}text\n{body}\n{fence}"


def _code(words: str) -> str:
    words = _truncate(flatten(words))
    ticks = _backticks(words, at_least=1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"


def _backticks(around: str, at_least: int) -> str:
    """Return a run of backticks that is longer than any in the text that it will enclose."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", around))])
