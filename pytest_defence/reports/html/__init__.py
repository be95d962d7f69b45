"""One page that needs no network: the run as data, with the style and the script beside this.

The script only ever makes text of that data, and the page's policy allows no other script.
"""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from string import Template
from typing import Any

from pytest_defence import __version__
from pytest_defence.engine.run import Run
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Result, Skipped
from pytest_defence.reports import summary, text
from pytest_defence.reports.json import MAX_LISTED
from pytest_defence.text import flatten

_HERE = Path(__file__).parent

_Json = dict[str, Any]


def render(run: Run) -> str:
    page, style, script = (
        (_HERE / f"page.{kind}").read_text("ascii") for kind in ("html", "css", "js")
    )
    plain = [
        *summary.not_checked(run),
        *text.warnings(run),
        *summary.summary(run),
        summary.page_counts(run),
    ]
    return Template(page).substitute(
        title=_escaped(flatten(run.plan.tree.root.name)),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}",
        style=style,
        script=script,
        plain=_escaped("\n".join(plain)),
        data=json.dumps(_data(run), separators=(",", ":")).replace("<", r"\u003c"),
    )


def _escaped(words: str) -> str:
    return html.escape(words).encode("ascii", "xmlcharrefreplace").decode()


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _data(run: Run) -> _Json:
    """Pairs that ended alike share one of ``outcomes``, so a pair costs a few bytes."""
    outcomes: dict[tuple[str, str, str], int] = {}
    files: dict[str, list[int]] = {file: [] for file in run.plan.unmatched}
    for path, outcome in _outcomes(run):
        files.setdefault(path, []).append(outcomes.setdefault(outcome, len(outcomes)))
    return {
        "version": __version__,
        "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "failed": run.failed,
        "whole": run.plan.full,
        "deselected": run.plan.deselected,
        "remarks": [
            *summary.nothing_matched(run),
            *(f"warning: {each}" for each in run.plan.warnings),
            *(summary.fixes(run.fixes.files, run) if run.fixes else ()),
        ],
        "validators": list(_validators(run)),
        "outcomes": list(outcomes),
        "files": [[flatten(path), pairs] for path, pairs in sorted(files.items())],
        "findings": [each for result in run.results for each in _findings(result, run)],
    }


def _outcomes(run: Run) -> Iterator[tuple[str, tuple[str, str, str]]]:
    """For each pair, its file, and then its validator, its state and the evidence or the reason."""
    for result in run.results:
        (path, name), verdict = result.pair, result.verdict
        if isinstance(verdict, Skipped | NoVerdict):
            continue
        state = "accepted" if result.accepted else "clean"
        if isinstance(verdict, Finding):
            yield path, (name, "finding", "")
        else:
            yield path, (name, state, verdict.evidence)
    for kind, name, reason, paths in run.gaps():
        yield from ((path, (name, kind, reason)) for path in paths)


def _validators(run: Run) -> Iterator[_Json]:
    seconds: dict[str, float] = {}
    cached = Counter(result.pair.validator for result in run.results if result.cached)
    for result in run.results:
        seconds[result.pair.validator] = seconds.get(result.pair.validator, 0) + result.seconds
    selected = {pair.validator for pair in run.plan.pairs}
    for name, validator in run.plan.validators.items():
        if name in selected:
            yield {
                "name": name,
                "summary": validator.summary,
                "limit": validator.adapter.clean_means,
                "seconds": round(seconds.get(name, 0), 3),
                "cached": cached[name],
            }


def _findings(result: Result, run: Run) -> Iterator[_Json]:
    verdict = result.verdict
    said = verdict.diagnostics if isinstance(verdict, Clean | Finding) else ()
    kinds = {
        "finding" if isinstance(verdict, Finding) else "warning": said,
        "accepted": result.accepted,
        "note": result.notes,
    }
    for kind, all_of in kinds.items():
        unlisted = verdict.unlisted if isinstance(verdict, Finding) and kind == "finding" else 0
        listed = [_finding(each, kind, result, run) for each in all_of[:MAX_LISTED]]
        if listed and isinstance(verdict, Finding) and kind == "finding" and verdict.diff:
            listed[-1]["diff"] = verdict.diff
        yield from listed
        if rest := len(all_of) - len(listed) + unlisted:
            more = Diagnostic(f"and {rest:,} more, which are not listed")
            yield _finding(more, kind, result, run) | {"count": rest}


def _finding(said: Diagnostic, kind: str, result: Result, run: Run) -> _Json:
    (path, name), validator = result.pair, run.plan.validator(result.pair)
    found = {
        "kind": kind,
        "file": flatten(said.file or path),
        "via": said.file and flatten(path),
        "validator": name,
        "line": said.line,
        "col": said.line and said.col,
        "code": said.code or name,
        "msg": flatten(said.msg),
        "severity": said.severity != "error" and said.severity,
        "source": "\n".join(said.source_context),
        "withheld": said.context_unavailable,
        "help": text.advice(said),
        "link": text.link_to_docs(said, validator),
        "explain": text.explain_command(said.code, name, validator),
    }
    return {key: value for key, value in found.items() if value}
