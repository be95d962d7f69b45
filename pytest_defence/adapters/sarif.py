"""Reads a tool's SARIF 2.1.0 log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Severity
from pytest_defence.system.paths import from_uri
from pytest_defence.system.process import Completed
from pytest_defence.text import Unit

_LEVELS: dict[str, Severity] = {"warning": "warning", "note": "info", "none": "info"}


def read_sarif(batch: Batch, done: Completed, unit: Unit | None = None) -> list[Diagnostic]:
    """Return the results in the log on standard output. One of no finished run is a ``ToolFault``.

    ``unit`` is what its columns count, if the log does not say so truly.
    """
    log = batch.json(done)
    try:
        runs = log["runs"]
        if not runs or not all(map(_finished, runs)):
            raise ToolFault(f"{batch.settings.name}'s SARIF log records no successful run")
        faults = [text for run in runs for text in _faults(run)]
        if faults:
            raise ToolFault(f"{batch.settings.name} could not finish: {faults[0]}")
        return [result for run in runs for result in _results(batch, run, unit)]
    except (LookupError, TypeError, AttributeError) as error:
        raise ToolFault(f"{batch.settings.name} did not print SARIF 2.1.0: {error!r}") from None


def _finished(run: Mapping[str, Any]) -> bool:
    invocations = run.get("invocations") or ()
    failed = any(invocation.get("executionSuccessful") is False for invocation in invocations)
    return isinstance(run.get("results"), list) and not failed


def _faults(run: Mapping[str, Any]) -> Iterator[str]:
    """Yield the notifications that results are missing, as for a file that did not parse."""
    for invocation in run.get("invocations") or ():
        for kind in ("toolExecutionNotifications", "toolConfigurationNotifications"):
            for notification in invocation.get(kind) or ():
                if notification.get("level") == "error":
                    text = notification.get("message", {}).get("text")
                    yield text or "its log has an error notification"


def _results(batch: Batch, run: Mapping[str, Any], unit: Unit | None) -> Iterator[Diagnostic]:
    if unit is None and run.get("columnKind") == "utf16CodeUnits":
        unit = "utf-16"
    rules = run.get("tool", {}).get("driver", {}).get("rules") or []
    by_id = {rule["id"]: rule for rule in rules}
    for result in run["results"]:
        if _is_suppressed(result) or result.get("kind", "fail") in ("pass", "notApplicable"):
            continue
        index = result.get("ruleIndex", -1)
        rule = by_id.get(result.get("ruleId")) or (rules[index] if 0 <= index < len(rules) else {})
        level = result.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")
        place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
        file, region = _file(batch, run, place.get("artifactLocation", {})), place.get("region", {})
        line = region.get("startLine")
        end_line = region.get("endLine") or (line if region.get("endColumn") else None)
        yield Diagnostic(
            msg=result["message"].get("text") or result["message"]["id"],
            line=line,
            col=_column(batch, file, line, region.get("startColumn"), unit),
            code=result.get("ruleId") or rule.get("id") or batch.settings.name,
            severity=_LEVELS.get(level, "error"),
            file=file,
            end_line=end_line,
            end_col=_column(batch, file, end_line, region.get("endColumn"), unit),
            see_also=rule.get("helpUri"),
        )


def _is_suppressed(result: Mapping[str, Any]) -> bool:
    suppressions = result.get("suppressions") or ()
    return any(suppression.get("status", "accepted") == "accepted" for suppression in suppressions)


def _column(
    batch: Batch, file: str | None, line: int | None, col: int | None, unit: Unit | None
) -> int | None:
    return batch.column(file, line, col, unit) if unit and file and line and col else col


def _file(batch: Batch, run: Mapping[str, Any], artifact: Mapping[str, Any]) -> str | None:
    if "uri" not in artifact and "index" in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    if "uri" not in artifact:
        return None
    base = run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {}).get("uri", "")
    uri = artifact["uri"] if artifact["uri"].startswith(("/", "file:")) else base + artifact["uri"]
    path = uri.removeprefix("file://").removeprefix("file:")
    return batch.find(from_uri(uri)) or batch.locate(path)
