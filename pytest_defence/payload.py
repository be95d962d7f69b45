"""Converting a verdict to and from the JSON object that adapters reply with."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, get_args

from pytest_defence.model import (
    Clean,
    Diagnostic,
    Edit,
    Evidence,
    Finding,
    Fix,
    NoVerdict,
    Severity,
    Skipped,
    Verdict,
)

Payload = dict[str, Any]

FAULT_CODE = "adapter"
ENGINE_KEYS = ("no_verdict", "timeout", "elapsed_s", "resolved_to")
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
_BARE_CLEAN = {evidence: f'["clean",[[],null,"{evidence}"]]' for evidence in get_args(Evidence)}


def read_reply(reply: Mapping[str, object]) -> Verdict:
    """Read the verdict in an untrusted reply. Only ``"ok": true`` can make it clean."""
    if reply.get("skipped") is not None:
        reason = _text(reply["skipped"])
        if not reason:
            return NoVerdict("the reply's 'skipped' is not a reason")
        return Skipped(reason, unavailable=reply.get("not_installed") is True)
    ok, errors = reply.get("ok"), reply.get("errors")
    if not isinstance(ok, bool):
        return NoVerdict("the reply has no verdict: it needs 'ok' (true or false) or 'skipped'")
    if errors is None:
        errors = []
    if not isinstance(errors, list) or not all(isinstance(error, dict) for error in errors):
        return NoVerdict("the reply's 'errors' is not a list of objects")
    diagnostics = tuple(_diagnostic(error) for error in errors)
    faults = [diagnostic for diagnostic in diagnostics if diagnostic.code == FAULT_CODE]
    has_only_faults = bool(faults) and len(faults) == len(diagnostics)
    if has_only_faults and (not ok or any(fault.severity == "error" for fault in faults)):
        return NoVerdict("; ".join(fault.msg for fault in faults))
    metrics = _metrics(reply.get("metrics"))
    if ok:
        return Clean(diagnostics, metrics)
    unlisted = max(0, (_positive_int(reply.get("count")) or 0) - len(diagnostics))
    if not diagnostics and not unlisted:
        return NoVerdict("the reply is not ok, yet it lists and counts no error")
    return Finding(diagnostics, unlisted, metrics, _text(reply.get("diff")))


def to_payload(verdict: Verdict) -> Payload:
    """Return the keys of a payload that state ``verdict``."""
    if isinstance(verdict, Skipped):
        return {"skipped": verdict.reason}
    if isinstance(verdict, NoVerdict):
        fault = Diagnostic(verdict.reason, code=FAULT_CODE)
        return {"ok": False, "count": 1, "errors": [to_error(fault)]}
    errors = [to_error(diagnostic) for diagnostic in verdict.diagnostics]
    payload: Payload = {"ok": True, "count": len(errors), "errors": errors}
    if verdict.metrics:
        payload["metrics"] = dict(verdict.metrics)
    if isinstance(verdict, Finding):
        payload.update(ok=False, count=verdict.count)
        if verdict.diff:
            payload["diff"] = verdict.diff
    return payload


def to_error(diagnostic: Diagnostic) -> Payload:
    """Return a diagnostic as an entry of a payload's ``errors``."""
    required = ("line", "col", "severity", "code", "msg")
    optional = {
        "file": diagnostic.file,
        "end_line": diagnostic.end_line,
        "end_col": diagnostic.end_col,
        "see_also": diagnostic.see_also,
        "fix": diagnostic.fix and _to_fix(diagnostic.fix),
        "suggestions": [_to_fix(fix) for fix in diagnostic.suggestions],
        "source_context": list(diagnostic.source_context),
        "context_unavailable": diagnostic.context_unavailable,
    }
    error = {key: getattr(diagnostic, key) for key in required}
    return error | {key: value for key, value in optional.items() if value}


def dumps(verdict: Verdict) -> str:
    """Serialise a verdict as ASCII text, for the cache and for other processes.

    Only a finding's ``patch`` is left out, as it is no positional field. It may hold a secret.
    """
    if isinstance(verdict, Clean) and not verdict.diagnostics and verdict.metrics is None:
        return _BARE_CLEAN[verdict.evidence]  # The common case, which needs no encoder.
    return json.dumps([verdict.status, verdict], separators=(",", ":"), default=_fields)


def loads(text: str) -> Verdict:
    """Read the verdict that ``dumps`` wrote."""
    status, fields = json.loads(text)
    if status == "skipped":
        return Skipped(*fields)
    if status == "no_verdict":
        reason, timeout, elsewhere = fields
        return NoVerdict(reason, timeout, tuple(map(_from_fields, elsewhere)))
    kind = Clean if status == "clean" else Finding
    return kind(tuple(map(_from_fields, fields[0])), *fields[1:])


def _fields(value: object) -> object:
    """Convert what JSON cannot hold: one of our own classes, or a value in a tool's metrics."""
    if isinstance(value, Diagnostic | Verdict):
        return [getattr(value, name) for name in value.__match_args__]
    return dict(value) if isinstance(value, Mapping) else str(value)


def _from_fields(fields: list[Any]) -> Diagnostic:
    fix, suggestions, context = fields[9:12]
    fields[9:12] = (
        fix and _fix_from_fields(fix),
        tuple(map(_fix_from_fields, suggestions)),
        tuple(context),
    )
    return Diagnostic(*fields)


def _fix_from_fields(fix: list[Any]) -> Fix:
    return Fix(fix[0], tuple(map(Edit._make, fix[1])))


def _diagnostic(error: Mapping[str, Any]) -> Diagnostic:
    code, severity = error.get("code"), error.get("severity")
    return Diagnostic(
        msg=_text(error.get("msg")) or "(no message)",
        line=_positive_int(error.get("line")),
        col=_positive_int(error.get("col")),
        code=str(code) if type(code) is int else _text(code),
        severity=severity if severity in SEVERITIES else "error",
        file=_text(error.get("file")),
        end_line=_positive_int(error.get("end_line")),
        end_col=_positive_int(error.get("end_col")),
        see_also=_text(error.get("see_also")),
        fix=_fix(error.get("fix")),
        suggestions=tuple(filter(None, map(_fix, _list(error.get("suggestions"))))),
        source_context=tuple(
            line for line in _list(error.get("source_context")) if isinstance(line, str)
        ),
        context_unavailable=_text(error.get("context_unavailable")),
    )


def _metrics(value: object) -> dict[str, object] | None:
    """Make metrics valid JSON. ``NaN`` becomes null, or strict readers would refuse the report."""
    if not isinstance(value, dict):
        return None
    try:
        text = json.dumps(value, default=str, skipkeys=True)
        metrics: dict[str, object] = json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None
    return metrics


def _fix(value: object) -> Fix | None:
    """Read a fix, which is a description or has edits.

    One bad edit drops them all, since half a fix does harm.
    """
    if not isinstance(value, dict):
        return Fix(value) if isinstance(value, str) and value else None
    edits = [_edit(edit) for edit in _list(value.get("edits"))]
    whole = tuple(filter(None, edits)) if all(edits) else ()
    return Fix(_text(value.get("description")) or "", whole)


def _edit(value: object) -> Edit | None:
    if not isinstance(value, dict) or not isinstance(value.get("new_text"), str):
        return None
    has_position = all(
        _positive_int(value.get(key)) for key in ("line", "col", "end_line", "end_col")
    )
    return Edit(*(value[key] for key in Edit._fields)) if has_position else None


def _to_fix(fix: Fix) -> Payload:
    return {"description": fix.description, "edits": [edit._asdict() for edit in fix.edits]}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _positive_int(value: object) -> int | None:
    return value if type(value) is int and 0 < value < 2**31 else None


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
