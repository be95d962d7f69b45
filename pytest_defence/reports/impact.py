"""Reports what a change breaks elsewhere, as text or JSON, and never calls it safe."""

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
        yield text.inert(
            f"    {', '.join(dict.fromkeys(shown(result.pair.path) for result in rest))}"
        )


def outline(impact: Impact) -> dict[str, Any]:
    """Return the JSON object without ``breaks``, which each caller formats in its own way."""
    found: dict[str, Any] = {"status": impact.status}
    if impact.status == "computed" and impact.compared < impact.total:
        found["unchecked_dependants"] = {"returned": impact.compared, "total": impact.total}
    if impact.reason:
        found["reason"] = impact.reason
    return found


def document(impact: Impact) -> dict[str, Any]:
    by_file: dict[str, list[dict[str, Any]]] = {}
    for pair, verdict, *_ in impact.breaks:
        errors = by_file.setdefault(pair.path, [])
        errors += ({"tool": pair.validator, **to_error(d)} for d in diagnostics_of(verdict))
    found = outline(impact)
    if by_file:
        found["breaks"] = [
            {"file": file, "diagnostics": errors} for file, errors in by_file.items()
        ]
    return found
