"""What is known about each file of a call, and how that becomes a response within its budget."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from pytest_defence.agents.server.diagnostics import Entry, Json, Positions
from pytest_defence.agents.server.options import RESPONSE_BYTES
from pytest_defence.edits.impact import Impact
from pytest_defence.model import (
    Diagnostic,
    Finding,
    NoVerdict,
    Result,
    Severity,
    Skipped,
    diagnostics_of,
)
from pytest_defence.reports import impact as impact_report
from pytest_defence.text import tidy

Reason = Literal[
    "outside_project", "unsupported_type", "ignored", "too_large", "timed_out", "internal_error"
]
_LISTS: dict[str, Severity] = {"errors": "error", "warnings": "warning", "infos": "info"}
_PRIORITY = ("errors", "impact", "warnings", "infos")
_TRUNCATED_BYTES = 45  # For each pair of counts in `truncated`.
_SHORTEST_MESSAGE = 80


@dataclass
class Stream:
    """One list, of which a contiguous head is returned."""

    rest: Iterator[Json]
    total: int
    guaranteed: bool = False
    """Its first entry is returned even when there is no room."""
    head: list[Json] = field(default_factory=list)


def dumps(value: object) -> str:
    """Compact JSON that can always be sent: a lone surrogate becomes a question mark."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()


def size(value: object) -> int:
    return len(dumps(value).encode()) + 1


def share_out(tiers: Iterable[list[Stream]], room: int) -> None:
    """Fill each stream's head. An earlier tier is served first; within one, streams take turns."""
    largest = max(room, 0) // 2
    for streams in tiers:
        owed = [stream for stream in streams if stream.guaranteed]
        share = largest // max(1, len(owed))
        for stream in owed:
            stream.head.append(_shortened(next(stream.rest), share))
            room -= size(stream.head[0])
        waiting = deque(streams)
        while waiting:
            stream = waiting.popleft()
            entry = next(stream.rest, None)
            if entry and (cost := size(entry := _shortened(entry, largest))) <= room:
                room -= cost
                stream.head.append(entry)
                waiting.append(stream)


def _shortened(entry: Json, most: int) -> Json:
    """A huge fix must not hide its diagnostic, and half a fix is worse than none."""
    if size(entry) <= most:
        return entry
    bare = {key: value for key, value in entry.items() if key not in ("fix", "suggestions")}
    excess = max(0, size(bare) - most)
    message = bare["message"]
    return bare | {"message": tidy(message, max(_SHORTEST_MESSAGE, len(message) - excess))}


@dataclass(frozen=True)
class Answer:
    """About one file. With a ``reason``, it was not checked and ``advice`` says what to do."""

    results: Sequence[Result] = ()
    blockers: Sequence[str] = ()
    """The validators whose findings forbid the write."""
    impact: Impact = field(default=Impact("not_applicable"))
    reason: Reason | None = None
    advice: str = ""


def render(
    answers: Sequence[Answer], sources: Callable[[str], Positions], spent: int
) -> list[Json]:
    """Each file's result, within what is left of the budget after ``spent`` bytes."""
    streams = [_streams(answer, sources) for answer in answers]
    words = max(60, min(1000, RESPONSE_BYTES // 8 // len(answers)))
    results = [_outline(*each, words) for each in zip(answers, streams, strict=True)]
    busy = [sum(bool(stream.total) for stream in each.values()) for each in streams]
    spent += size(results) + sum(_TRUNCATED_BYTES * (count + 1) for count in busy if count)
    share_out(([each[name] for each in streams] for name in _PRIORITY), RESPONSE_BYTES - spent)
    return [_filled(*each) for each in zip(results, streams, strict=True)]


def _streams(answer: Answer, sources: Callable[[str], Positions]) -> dict[str, Stream]:
    entries = sorted((e for each in answer.results for e in _graded(each)), key=lambda e: e.order)
    streams = {}
    for name, severity in _LISTS.items():
        own = [entry for entry in entries if entry.said.severity == severity]
        streams[name] = Stream((entry.to_json(sources) for entry in own), len(own))
    errors = streams["errors"]
    errors.guaranteed = bool(answer.blockers)
    errors.total += sum(
        r.verdict.unlisted for r in answer.results if isinstance(r.verdict, Finding)
    )
    gained = [
        Entry(*each.pair, said)
        for each in answer.impact.breaks
        for said in diagnostics_of(each.verdict)
    ]
    gained.sort(key=lambda entry: entry.order)
    # Each is costed as if it opened a file's list, which is the most that it can take.
    placed = (e.to_json(sources) | {"diagnostics_of_file": e.file} for e in gained)
    return streams | {"impact": Stream(placed, len(gained))}


def _graded(result: Result) -> Iterator[Entry]:
    """The verdict outranks a tool's severities: a finding has an error, and a pass has none."""
    verdict = result.verdict
    said = diagnostics_of(verdict)
    regrade: dict[Severity, Severity] = {"error": "warning"}
    if isinstance(verdict, Finding):
        said = said or (Diagnostic("the file was refused, and no reason was given"),)
        worst = next(each for each in _LISTS.values() if any(d.severity == each for d in said))
        regrade = {worst: "error"}
    for each in said:
        yield Entry(*result.pair, replace(each, severity=regrade.get(each.severity, each.severity)))


def _outline(answer: Answer, streams: dict[str, Stream], words: int) -> Json:
    """A result with its lists still empty. ``words`` bounds each reason that a tool gave."""
    found = "error" if streams["errors"].total else "warning" if streams["warnings"].total else "ok"
    missing = [
        {"validator": pair.validator, "status": v.status, "reason": tidy(v.reason, words)}
        for pair, v, *_ in answer.results
        if isinstance(v, Skipped | NoVerdict)
    ]
    reason = answer.impact.reason
    optional = {"not_applicable_reason": answer.reason, "not_checked": missing}
    return {
        "status": "not_applicable" if answer.reason else found,
        "must_fix_before_write": bool(answer.blockers),
        **{name: [] for name in _LISTS},
        "impact": impact_report.outline(
            replace(answer.impact, reason=reason and tidy(reason, words))
        ),
        "next_step": _next_step(answer, found, [each["validator"] for each in missing]),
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
    if missing and not answer.reason:
        steps.append(f"NOT CHECKED by {', '.join(missing)}.")
    if answer.impact.status in ("computed", "unavailable"):
        steps.append(impact_report.sentence(answer.impact))
    return " ".join(steps)


def _filled(result: Json, streams: dict[str, Stream]) -> Json:
    result |= {name: streams[name].head for name in _LISTS}
    by_file = groupby(streams["impact"].head, lambda entry: entry.pop("diagnostics_of_file"))
    if breaks := [{"file": file, "diagnostics": list(said)} for file, said in by_file]:
        result["impact"]["breaks"] = breaks
    cut = {name: _counts(each) for name, each in streams.items() if len(each.head) < each.total}
    return result | ({"truncated": _counts(*streams.values()) | cut} if cut else {})


def _counts(*streams: Stream) -> Json:
    return {
        "returned": sum(len(stream.head) for stream in streams),
        "total": sum(stream.total for stream in streams),
    }
