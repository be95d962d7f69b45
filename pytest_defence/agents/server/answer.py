"""What is known about each file of a call, and how that becomes a reply within its budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, NamedTuple

from pytest_defence.agents.server.budget import Stream, cut, share_out, size
from pytest_defence.agents.server.diagnostics import Entry, Json, Positions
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
_TRUNCATED_BYTES = 45  # For each pair of counts in `truncated`.


@dataclass(frozen=True)
class Answer:
    """About one file. With a ``reason``, it was not checked and ``advice`` says what to do."""

    results: Sequence[Result] = ()
    blockers: Sequence[str] = ()
    """The validators whose findings forbid the write."""
    fresh: Mapping[str, Sequence[Diagnostic]] = field(default_factory=dict)
    """What the change brings, by each validator for which that is known."""
    impact: Impact = field(default=Impact("not_applicable"))
    reason: Reason | None = None
    advice: str = ""
    stated_under: int | None = None
    """The earlier file of the call whose result has what ``impact`` would repeat."""


class _Detail(NamedTuple):
    """How much a reply says besides its diagnostics."""

    words: int
    """The bytes for a path, or for one reason."""
    missing: int
    """The entries of ``not_checked``."""
    is_bare: bool = False
    """It is down to each file's status, and what always fits."""


_DETAILS = (_Detail(1100, 1000), _Detail(300, 10), _Detail(120, 2), _Detail(60, 0))
_BARE = _Detail(40, 0, is_bare=True)


def render(answers: Sequence[Answer], paths: Sequence[str] | None, sources: Sources) -> Json:
    """The fullest reply that fits. Without ``paths`` it is the one file's result alone."""
    for detail in _DETAILS:
        if size(reply := _reply(answers, paths, sources, detail)) <= RESPONSE_BYTES:
            return reply
    return _reply(answers, paths, sources, _BARE)


def _reply(
    answers: Sequence[Answer], paths: Sequence[str] | None, sources: Sources, detail: _Detail
) -> Json:
    told = list(_once(answers))
    streams = [_streams(answer, sources, detail) for answer in told]
    results = [_outline(*each, detail) for each in zip(answers, told, streams, strict=True)]
    reply = results[0]
    if paths:
        named = zip((cut(each, detail.words) for each in paths), results, strict=True)
        files = [{"file_path": path, "result": result} for path, result in named]
        reply = {"must_fix_before_write": any(each.blockers for each in answers), "files": files}
    busy = [sum(bool(stream.total) for stream in each.values()) for each in streams]
    room = RESPONSE_BYTES - sum(_TRUNCATED_BYTES * (count + 1) for count in busy if count)
    for answer, result in zip(told, results, strict=True):
        if answer.impact.breaks and not detail.is_bare:
            _name_broken(result["impact"], answer.impact, (room - size(reply)) // 2)
    share_out(([each[name] for each in streams] for name in _PRIORITY), room - size(reply))
    for result, own in zip(results, streams, strict=True):
        _fill(result, own, detail)
    return reply


def _once(answers: Sequence[Answer]) -> Iterator[Answer]:
    """Each with only what no earlier one says of other files."""
    first: dict[Pair, int] = {}
    for index, answer in enumerate(answers):
        breaks = answer.impact.breaks
        places = [first.setdefault(each.pair, index) for each in breaks]
        own = [each for each, place in zip(breaks, places, strict=True) if place == index]
        under = min((each for each in places if each != index), default=None)
        yield replace(answer, impact=replace(answer.impact, breaks=own), stated_under=under)


def _streams(answer: Answer, sources: Sources, detail: _Detail) -> dict[str, Stream]:
    graded = (_graded(each, answer.fresh.get(each.pair.validator)) for each in answer.results)
    entries = sorted((entry for some in graded for entry in some), key=lambda entry: entry.order)
    streams = {}
    for name, severity in _LISTS.items():
        own = [entry for entry in entries if entry.said.severity == severity]
        streams[name] = Stream((entry.to_json(sources) for entry in own), len(own))
    errors = streams["errors"]
    errors.guaranteed = bool(answer.blockers) and not detail.is_bare
    errors.total += sum(
        r.verdict.unlisted for r in answer.results if isinstance(r.verdict, Finding)
    )
    gained = [
        Entry(*each.pair, said, new=True)
        for each in answer.impact.breaks
        for said in diagnostics_of(each.verdict)
    ]
    gained.sort(key=lambda entry: entry.order)
    # The file's name is costed with each, in case there was no room to name it beforehand.
    placed = (e.to_json(sources) | {"diagnostics_of_file": e.file} for e in gained)
    return streams | {"impact": Stream(placed, len(gained))}


def _graded(result: Result, fresh: Sequence[Diagnostic] | None) -> Iterator[Entry]:
    """The verdict outranks a tool's severities: a finding has an error, and a pass has none."""
    verdict = result.verdict
    said = diagnostics_of(verdict)
    new = None if fresh is None or not said else set(fresh)
    regrade: dict[Severity, Severity] = {"error": "warning"}
    if isinstance(verdict, Finding):
        said = said or (Diagnostic("the file was refused, and no reason was given"),)
        worst = next(each for each in _LISTS.values() if any(d.severity == each for d in said))
        regrade = {worst: "error"}
    for each in said:
        graded = replace(each, severity=regrade.get(each.severity, each.severity))
        yield Entry(*result.pair, graded, None if new is None else each in new)


def _outline(whole: Answer, answer: Answer, streams: dict[str, Stream], detail: _Detail) -> Json:
    """A result with its lists still empty. ``whole`` has the impact that ``answer`` may not."""
    found = "error" if streams["errors"].total else "warning" if streams["warnings"].total else "ok"
    missing = [
        {"validator": name, "status": v.status, "reason": cut(tidy(v.reason), detail.words)}
        for (_, name), v, *_ in answer.results
        if isinstance(v, Skipped | NoVerdict)
    ]
    reason = answer.impact.reason and cut(tidy(answer.impact.reason), detail.words)
    impact = impact_report.outline(replace(answer.impact, reason=reason))
    if detail.is_bare:
        impact = {"status": impact["status"]}
    impact |= {} if answer.stated_under is None else {"stated_under": answer.stated_under}
    step = _next_step(whole, found, [each["validator"] for each in missing])
    optional: Json = {
        "not_applicable_reason": answer.reason,
        "not_checked": missing[: detail.missing],
    }
    if len(missing) > detail.missing:
        optional["truncated"] = {"not_checked": {"returned": detail.missing, "total": len(missing)}}
    return {
        "status": "not_applicable" if answer.reason else found,
        "must_fix_before_write": bool(answer.blockers),
        **{name: [] for name in _LISTS},
        "impact": impact,
        "next_step": cut(step, detail.words * (1 if detail.is_bare else 2)),
        **{key: value for key, value in optional.items() if value},
    }


def _next_step(answer: Answer, found: str, missing: Sequence[str]) -> str:
    if answer.reason:
        steps = [f"NOT CHECKED: {answer.advice}"]
    elif answer.blockers:
        steps = [f"Do not write this. Fix the errors from {', '.join(answer.blockers)} first."]
    elif found == "error":
        steps = ["Fix the errors: they do not block the write, but fail the project's checks."]
    elif found == "warning":
        steps = ["Nothing blocks the write. Read the warnings."]
    else:
        steps = ["The validators that ran found nothing to fix."]
    faulty = [each.pair.validator for each in answer.results if isinstance(each.verdict, Finding)]
    if faulty and all(answer.fresh.get(each) == () for each in faulty):
        steps.append("The saved file has those errors too.")
    if missing and not answer.reason:
        steps.append(f"NOT CHECKED by {', '.join(missing)}.")
    if answer.impact.status in ("computed", "unavailable"):
        steps.append(impact_report.sentence(answer.impact))
    return " ".join(steps)


def _name_broken(outline: Json, impact: Impact, room: int) -> None:
    """To know which files broke matters more than any one diagnostic."""
    named = [{"file": file, "diagnostics": []} for file in impact.files]
    outline["breaks"] = named[: sum(spent <= room for spent in accumulate(map(size, named)))]


def _fill(result: Json, streams: dict[str, Stream], detail: _Detail) -> None:
    result |= {name: streams[name].head for name in _LISTS}
    by_file = {each["file"]: each["diagnostics"] for each in result["impact"].pop("breaks", ())}
    for entry in streams["impact"].head:
        by_file.setdefault(entry.pop("diagnostics_of_file"), []).append(entry)
    if by_file:
        result["impact"]["breaks"] = [{"file": f, "diagnostics": d} for f, d in by_file.items()]
    lists = {name: _counts(each) for name, each in streams.items() if len(each.head) < each.total}
    if lists or "truncated" in result:
        lists = result.get("truncated", {}) | ({} if detail.is_bare else lists)
        result["truncated"] = _counts(*streams.values()) | lists


def _counts(*streams: Stream) -> Json:
    return {
        "returned": sum(len(stream.head) for stream in streams),
        "total": sum(stream.total for stream in streams),
    }
