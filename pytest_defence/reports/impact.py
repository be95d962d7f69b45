"""What a change breaks elsewhere, in words and as JSON. Neither ever reads as a clearance."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from pytest_defence.edits.impact import Impact
from pytest_defence.model import diagnostics_of
from pytest_defence.payload import to_error
from pytest_defence.reports import text
from pytest_defence.text import flatten, plural


def sentence(impact: Impact) -> str:
    if impact.status == "not_applicable":
        return "No program-scoped validator covers other files, so none was compared."
    if impact.status != "computed":
        return "The effect on other files is unknown."
    if impact.breaks:
        broken = plural(len(impact.files), "other file")
        found = f"The change adds findings to {broken}."
    else:
        found = "No new finding was seen in other files, which does not show that none is affected."
    missed = impact.total - impact.compared
    return f"{found} {plural(missed, 'file')} could not be compared." if missed else found


def lines(impact: Impact, shown: Callable[[str], str], paint: text.Paint) -> Iterator[str]:
    yield f"{paint('impact:', 'bold')} {sentence(impact)}"
    if impact.reason:
        yield f"    {flatten(impact.reason)}"
    for result in impact.breaks[: text.MAX_SHOWN]:
        yield from text.describe(result, shown, paint)
    if rest := impact.breaks[text.MAX_SHOWN :]:
        yield f"and {plural(len(rest), 'more pair')} with new findings"
        yield text.inert(f"    {', '.join(dict.fromkeys(shown(each.pair.path) for each in rest))}")


def outline(impact: Impact) -> dict[str, Any]:
    """All of the JSON object but ``breaks``, whose diagnostics each door spells its own way."""
    found: dict[str, Any] = {"status": impact.status}
    if impact.status == "computed" and impact.compared < impact.total:
        found["unchecked_dependants"] = {"returned": impact.compared, "total": impact.total}
    return found | ({"reason": impact.reason} if impact.reason else {})


def document(impact: Impact) -> dict[str, Any]:
    by_file: dict[str, list[dict[str, Any]]] = {}
    for pair, verdict, *_ in impact.breaks:
        said = ({"tool": pair.validator, **to_error(each)} for each in diagnostics_of(verdict))
        by_file.setdefault(pair.path, []).extend(said)
    breaks = [{"file": file, "diagnostics": said} for file, said in by_file.items()]
    return outline(impact) | ({"breaks": breaks} if breaks else {})
