"""One page that needs no network: the run as data, with the style and the script beside this.

The script only ever makes text of that data, and the page's policy allows no other script.
"""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from string import Template
from typing import Any

from pytest_defence import __version__
from pytest_defence.engine.plan import within
from pytest_defence.engine.run import Run
from pytest_defence.engine.settle import with_source
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Clean, Diagnostic, Finding, Justification, Pair, Result
from pytest_defence.reports import summary, text
from pytest_defence.reports.json import MAX_LISTED
from pytest_defence.text import flatten

_HERE = Path(__file__).parent

_SCRIPTS = ("dom", "run", "history", "files", "findings", "map", "page")
"""The parts of the one script, in order. They share a scope, and only the last one draws."""

_Json = dict[str, Any]


def render(run: Run) -> str:
    page, style = _asset("page.html"), _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    plain = [
        *summary.not_checked(run),
        *text.warnings(run),
        *summary.summary(run),
        summary.page_counts(run),
    ]
    if excluded := _excluded(run):
        plain.append(f"The config excludes {', '.join(excluded)}")
    return Template(page).substitute(
        title=_escaped(flatten(run.plan.tree.root.name)),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}",
        style=style,
        script=script,
        plain=_escaped("\n".join(plain)),
        data=json.dumps(_data(run), separators=(",", ":")).replace("<", r"\u003c"),
    )


def _asset(name: str) -> str:
    return (_HERE / name).read_text("ascii")


def _escaped(words: str) -> str:
    return html.escape(words).encode("ascii", "xmlcharrefreplace").decode()


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _data(run: Run) -> _Json:
    """Return the run as data. Pairs that ended alike share one of ``outcomes``, to save room."""
    rows, row_of = _validators(run)
    outcomes: dict[tuple[int, str, str], int] = {}
    files: dict[str, list[int]] = {file: [] for file in run.plan.unmatched}
    for pair, state, why in _outcomes(run):
        outcome = outcomes.setdefault((row_of[pair], state, why), len(outcomes))
        files.setdefault(pair.path, []).append(outcome)
    reasons = dict.fromkeys(reason for result in run.results for reason in result.justifications)
    numbered = {reason: number for number, reason in enumerate(reasons)}
    return {
        "version": __version__,
        "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "failed": run.failed,
        "whole": run.plan.full,
        "deselected": run.plan.deselected,
        "remarks": [
            *summary.nothing_matched(run),
            *summary.idle(run),
            *(f"warning: {warning}" for warning in run.plan.warnings),
            *(summary.fixes(run.fixes.files, run) if run.fixes else ()),
        ],
        "excluded": _excluded(run),
        "validators": rows,
        "outcomes": list(outcomes),
        "files": [[flatten(path), pairs] for path, pairs in sorted(files.items())],
        "justifications": [reason._asdict() for reason in reasons],
        "findings": [row for result in run.results for row in _findings(result, run, numbered)],
    }


def _excluded(run: Run) -> list[str]:
    """List the patterns whose files have no item, and so no cell."""
    patterns = []
    for prefix, part in run.plan.projects.items():
        place = f" (in {prefix})" if prefix else ""
        patterns += [flatten(pattern + place) for pattern in part.excluded]
    return patterns


def _outcomes(run: Run) -> Iterator[tuple[Pair, str, str]]:
    """Yield each pair with its state, and the evidence or the reason."""
    for result in run.results:
        if isinstance(result.verdict, Finding):
            yield result.pair, "finding", ""
        elif isinstance(result.verdict, Clean):
            yield result.pair, "accepted" if result.accepted else "clean", result.verdict.evidence
    for kind, name, reason, paths in run.gaps():
        yield from ((Pair(path, name), kind, reason) for path in paths)


def _validators(run: Run) -> tuple[list[_Json], dict[Pair, int]]:
    """Return the rows of the table of validators, and the number of each pair's row.

    Projects share a row if they give a name to the same tool, and leave out the same files.
    """
    rows: list[_Json] = []
    numbers: dict[tuple[object, ...], int] = {}
    row_of: dict[Pair, int] = {}
    for prefix, part in run.plan.split().items():
        selected = {pair.validator for pair in part.pairs}
        by_name = {}
        for name, validator in part.validators.items():
            if name not in selected:
                continue
            adapter, exclude = validator.adapter, validator.settings.exclude.patterns
            key = name, adapter.name, validator.settings.cmd, validator.summary, exclude
            by_name[name] = numbers.setdefault(key, len(rows))
            if by_name[name] == len(rows):
                rows.append(_empty_row(validator))
            rows[by_name[name]]["projects"].append(flatten(prefix or "./"))
        row_of |= {within(prefix, pair): by_name[pair.validator] for pair in part.pairs}
    for result in run.results:
        row = rows[row_of[result.pair]]
        row["seconds"] += result.seconds
        row["cached"] += result.cached
    return rows, row_of


def _empty_row(validator: Validator) -> _Json:
    return {
        "name": validator.name,
        "summary": validator.summary,
        "limit": validator.adapter.clean_means,
        "excluded": list(map(flatten, validator.settings.exclude.patterns)),
        "projects": [],
        "seconds": 0,
        "cached": 0,
    }


def _findings(result: Result, run: Run, numbered: Mapping[Justification, int]) -> Iterator[_Json]:
    """Yield a result's diagnostics. Those over the limit are counted, by identifier."""
    verdict = result.verdict
    kinds: dict[str, Sequence[Diagnostic]] = {}
    if isinstance(verdict, Clean | Finding):
        kinds["finding" if isinstance(verdict, Finding) else "warning"] = verdict.diagnostics
    kinds |= {"accepted": result.accepted, "note": result.notes}
    for kind, diagnostics in kinds.items():
        listed = diagnostics[:MAX_LISTED]
        if listed and kind != "note":  # No scanner of this run has vouched for a note's file.
            listed = with_source(listed, result.pair.path, run.plan.tree)
        rows = [_finding(diagnostic, kind, result, run) for diagnostic in listed]
        rest = Counter(diagnostic.code for diagnostic in diagnostics[MAX_LISTED:])
        if kind == "accepted":
            for row, reason in zip(rows, result.justifications, strict=False):
                row["justification"] = numbered[reason]
        elif kind == "finding" and isinstance(verdict, Finding):
            rest += Counter({None: verdict.unlisted})
            if rows and verdict.diff:
                rows[-1]["diff"] = verdict.diff
        yield from rows
        for code, count in rest.items():
            more = Diagnostic(f"and {count:,} more, which are not listed", code=code)
            yield _finding(more, kind, result, run) | {"count": count}


def _finding(diagnostic: Diagnostic, kind: str, result: Result, run: Run) -> _Json:
    (path, name), validator = result.pair, run.plan.validator(result.pair)
    found = {
        "kind": kind,
        "file": flatten(diagnostic.file or path),
        "via": diagnostic.file and flatten(path),
        "validator": name,
        "line": diagnostic.line,
        "col": diagnostic.line and diagnostic.col,
        "code": diagnostic.code or name,
        "msg": flatten(diagnostic.msg),
        "severity": diagnostic.severity != "error" and diagnostic.severity,
        "source": "\n".join(diagnostic.source_context),
        "withheld": diagnostic.context_unavailable,
        "help": text.advice(diagnostic),
        "link": text.link_to_docs(diagnostic, validator),
        "explain": text.explain_command(diagnostic.code, name, validator),
    }
    return {key: value for key, value in found.items() if value}
