"""Turns what is known about each file of a call into a reply that fits its budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, NamedTuple

from pytest_defence.agents.server.budget import Stream, cut, share_out, size
from pytest_defence.agents.server.diagnostics import Entry, Json, Positions
from pytest_defence.agents.server.offers import compatible
from pytest_defence.agents.server.options import RESPONSE_BYTES
from pytest_defence.edits.impact import Impact
from pytest_defence.model import (
    Diagnostic,
    Finding,
    NoVerdict,
    Pair,
    Result,
    Severity,
    Skipped,
    diagnostics_of,
)
from pytest_defence.reports import impact as impact_report
from pytest_defence.text import tidy

Reason = Literal[
    "outside_project",
    "unsupported_type",
    "ignored",
    "too_large",
    "timed_out",
    "internal_error",
    "deleted",
]
Sources = Callable[[str], Positions]
_LISTS: dict[str, Severity] = {"errors": "error", "warnings": "warning", "infos": "info"}
_PRIORITY = ("errors", "impact", "warnings", "infos")
_MOST_WITH_FIXES = 300
_TRUNCATED_BYTES = 45  # For each pair of counts in `truncated`.


@dataclass(frozen=True)
class Answer:
    """What is known about one file. With a ``reason`` it was not checked; see ``advice``."""

    results: Sequence[Result] = ()
    blockers: Sequence[str] = ()
    """The validators whose findings forbid the write."""
    fresh: Mapping[str, Sequence[Diagnostic]] = field(default_factory=dict)
    """The diagnostics that the change adds, by each validator for which that is known."""
    impact: Impact = field(default=Impact("not_applicable"))
    reason: Reason | None = None
    advice: str = ""
    stated_under: int | None = None
    """The earlier file of the call whose result has what ``impact`` would repeat."""


class _Detail(NamedTuple):
    """How much a reply says besides its diagnostics."""

    text_bytes: int
    """The most bytes for a path, or for one reason."""
    max_unchecked: int
    """The most entries of ``not_checked``."""
    is_bare: bool = False
    """Whether the reply is cut down to each file's status and the fields that always fit."""


_DETAILS = (_Detail(1100, 1000), _Detail(300, 10), _Detail(120, 2), _Detail(60, 0))
_BARE = _Detail(40, 0, is_bare=True)


def render(answers: Sequence[Answer], paths: Sequence[str] | None, sources: Sources) -> Json:
    """Return the fullest reply that fits. Without ``paths`` it is the one file's result alone."""
    for detail in _DETAILS:
        reply = _reply(answers, paths, sources, detail)
        if size(reply) <= RESPONSE_BYTES:
            return reply
    return _reply(answers, paths, sources, _BARE)


def _reply(
    answers: Sequence[Answer], paths: Sequence[str] | None, sources: Sources, detail: _Detail
) -> Json:
    trimmed = list(_without_repeated_breaks(answers))
    streams = [_streams(answer, sources, detail) for answer in trimmed]
    results = [
        _outline(whole, answer, lists, detail)
        for whole, answer, lists in zip(answers, trimmed, streams, strict=True)
    ]
    reply = results[0]
    if paths:
        files = [
            {"file_path": cut(path, detail.text_bytes), "result": result}
            for path, result in zip(paths, results, strict=True)
        ]
        is_blocked = any(answer.blockers for answer in answers)
        reply = {"must_fix_before_write": is_blocked, "files": files}
    room = RESPONSE_BYTES
    for lists in streams:
        if nonempty := sum(1 for stream in lists.values() if stream.total):
            room -= _TRUNCATED_BYTES * (nonempty + 1)
    for answer, result in zip(trimmed, results, strict=True):
        if answer.impact.breaks and not detail.is_bare:
            _name_broken(result["impact"], answer.impact, (room - size(reply)) // 2)
    tiers = [[lists[name] for lists in streams] for name in _PRIORITY]
    share_out(tiers, room - size(reply))
    for result, lists in zip(results, streams, strict=True):
        _fill(result, lists, detail)
    return reply


def _without_repeated_breaks(answers: Sequence[Answer]) -> Iterator[Answer]:
    """Yield each answer without the breaks in other files that an earlier answer reports."""
    first_index: dict[Pair, int] = {}
    for index, answer in enumerate(answers):
        breaks, earlier = [], []
        for result in answer.impact.breaks:
            first = first_index.setdefault(result.pair, index)
            if first == index:
                breaks.append(result)
            else:
                earlier.append(first)
        impact = replace(answer.impact, breaks=breaks)
        yield replace(answer, impact=impact, stated_under=min(earlier, default=None))


def _streams(answer: Answer, sources: Sources, detail: _Detail) -> dict[str, Stream]:
    """Return the lists of one file's result, by name, before any is cut to fit."""
    entries: list[Entry] = []
    for result in answer.results:
        entries += _graded(result, answer.fresh.get(result.pair.validator))
    entries.sort(key=lambda entry: entry.order)
    streams = {}
    # No reply has room for the rest, and comparing their fixes would take long.
    entries[:_MOST_WITH_FIXES] = compatible(entries[:_MOST_WITH_FIXES], sources)
    entries[_MOST_WITH_FIXES:] = map(_without_fixes, entries[_MOST_WITH_FIXES:])
    for name, severity in _LISTS.items():
        listed = [entry for entry in entries if entry.diagnostic.severity == severity]
        streams[name] = Stream((entry.to_json(sources) for entry in listed), len(listed))
    errors = streams["errors"]
    errors.guaranteed = bool(answer.blockers) and not detail.is_bare
    for result in answer.results:
        if isinstance(result.verdict, Finding):
            errors.total += result.verdict.unlisted
    gained = [
        Entry(*result.pair, diagnostic, new=True)
        for result in answer.impact.breaks
        for diagnostic in diagnostics_of(result.verdict)
    ]
    gained.sort(key=lambda entry: entry.order)
    # Each entry is charged for its file's name, in case there was no room to name it beforehand.
    offered = compatible(gained, sources)
    placed = (entry.to_json(sources) | {"diagnostics_of_file": entry.file} for entry in offered)
    return streams | {"impact": Stream(placed, len(gained))}


def _without_fixes(entry: Entry) -> Entry:
    return entry._replace(diagnostic=replace(entry.diagnostic, fix=None, suggestions=()))


def _graded(result: Result, fresh: Sequence[Diagnostic] | None) -> Iterator[Entry]:
    """Yield a result's entries, regraded so that a finding has an error and a pass has none."""
    verdict = result.verdict
    diagnostics = diagnostics_of(verdict)
    new = None if fresh is None or not diagnostics else set(fresh)
    regrade: dict[Severity, Severity] = {"error": "warning"}
    if isinstance(verdict, Finding):
        diagnostics = diagnostics or (Diagnostic("the file was refused, and no reason was given"),)
        severities = {diagnostic.severity for diagnostic in diagnostics}
        worst = next(severity for severity in _LISTS.values() if severity in severities)
        regrade = {worst: "error"}
    for diagnostic in diagnostics:
        graded = replace(diagnostic, severity=regrade.get(diagnostic.severity, diagnostic.severity))
        yield Entry(*result.pair, graded, None if new is None else diagnostic in new)


def _outline(whole: Answer, answer: Answer, streams: dict[str, Stream], detail: _Detail) -> Json:
    """Return a result with empty lists. ``whole`` is the answer with its repeated breaks."""
    status = "ok"
    if streams["errors"].total:
        status = "error"
    elif streams["warnings"].total or any(map(_could_not_run, answer.results)):
        status = "warning"
    limit = detail.text_bytes
    unchecked = [
        {"validator": name, "status": verdict.status, "reason": cut(tidy(verdict.reason), limit)}
        for (_, name), verdict, *_ in answer.results
        if isinstance(verdict, Skipped | NoVerdict)
    ]
    reason = answer.impact.reason and cut(tidy(answer.impact.reason), limit)
    impact = impact_report.outline(replace(answer.impact, reason=reason))
    if detail.is_bare:
        impact = {"status": impact["status"]}
    if answer.stated_under is not None:
        impact["stated_under"] = answer.stated_under
    step = _next_step(whole, status, [row["validator"] for row in unchecked])
    optional: Json = {
        "not_applicable_reason": answer.reason,
        "not_checked": unchecked[: detail.max_unchecked],
    }
    if len(unchecked) > detail.max_unchecked:
        counts = {"returned": detail.max_unchecked, "total": len(unchecked)}
        optional["truncated"] = {"not_checked": counts}
    return {
        "status": "not_applicable" if answer.reason else status,
        "must_fix_before_write": bool(answer.blockers),
        **{name: [] for name in _LISTS},
        "impact": impact,
        "next_step": cut(step, limit if detail.is_bare else 2 * limit),
        **{key: value for key, value in optional.items() if value},
    }


def _could_not_run(result: Result) -> bool:
    verdict = result.verdict
    return isinstance(verdict, NoVerdict) or (isinstance(verdict, Skipped) and verdict.unavailable)


def _next_step(answer: Answer, status: str, unchecked: Sequence[str]) -> str:
    if answer.reason:
        steps = [f"NOT CHECKED: {answer.advice}"]
    elif answer.blockers:
        steps = [f"Do not write this. Fix the errors from {', '.join(answer.blockers)} first."]
    elif status == "error":
        steps = ["Fix the errors: they do not block the write, but fail the project's checks."]
    elif any(map(_could_not_run, answer.results)):
        steps = ["This is no pass: a validator could not run, and not_checked says why."]
    elif status == "warning":
        steps = ["Nothing blocks the write. Read the warnings."]
    else:
        steps = ["The validators that ran found nothing to fix."]
    faulty = [
        pair.validator for pair, verdict, *_ in answer.results if isinstance(verdict, Finding)
    ]
    if faulty and all(answer.fresh.get(validator) == () for validator in faulty):
        steps.append("The saved file has those errors too.")
    if unchecked and not answer.reason:
        steps.append(f"NOT CHECKED by {', '.join(unchecked)}.")
    if answer.impact.status in ("computed", "unavailable"):
        steps.append(impact_report.sentence(answer.impact))
    return " ".join(steps)


def _name_broken(outline: Json, impact: Impact, room: int) -> None:
    """Name as many broken files as fit, since they matter more than any one diagnostic."""
    named = [{"file": file, "diagnostics": []} for file in impact.files]
    fitting = sum(1 for spent in accumulate(map(size, named)) if spent <= room)
    outline["breaks"] = named[:fitting]


def _fill(result: Json, streams: dict[str, Stream], detail: _Detail) -> None:
    """Put the entries that fit into a result, and count those that did not."""
    result |= {name: streams[name].head for name in _LISTS}
    by_file = {row["file"]: row["diagnostics"] for row in result["impact"].pop("breaks", ())}
    for entry in streams["impact"].head:
        by_file.setdefault(entry.pop("diagnostics_of_file"), []).append(entry)
    if by_file:
        result["impact"]["breaks"] = [
            {"file": file, "diagnostics": diagnostics} for file, diagnostics in by_file.items()
        ]
    truncated = {
        name: _counts(stream) for name, stream in streams.items() if len(stream.head) < stream.total
    }
    if truncated or "truncated" in result:
        result["truncated"] = _counts(*streams.values()) | result.get("truncated", {})
        if not detail.is_bare:
            result["truncated"] |= truncated


def _counts(*streams: Stream) -> Json:
    return {
        "returned": sum(len(stream.head) for stream in streams),
        "total": sum(stream.total for stream in streams),
    }
