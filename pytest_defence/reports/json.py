"""The JSON report: an adapter payload for each pair, with its status."""

from __future__ import annotations

import json
from dataclasses import replace

from pytest_defence.engine.run import Run, gap_in
from pytest_defence.model import Clean, Finding, NoVerdict, Result, Skipped
from pytest_defence.payload import Payload, to_error, to_payload

MAX_LISTED = 1000
"""The most errors that are listed for one pair. Its ``count`` is always the true total."""


def render(run: Run) -> str:
    by_status = {
        status: len(run.having(status)) for status in ("clean", "finding", "skipped", "no_verdict")
    }
    summary = {**run.counts()._asdict(), "pairs": by_status, "assumed": run.assumed.total()}
    if run.has_record:
        excused = sum(result.excused for result in run.results)
        summary |= {"accepted": run.accepted.total(), "excused": excused}
    if run.waived:
        summary["waived"] = run.waived
    summary["fixable"] = run.fixable[0]
    if run.plan.idle:
        summary["idle"] = list(run.plan.idle)
    if run.plan.warnings:
        summary["warnings"] = list(run.plan.warnings)
    if run.unreached:
        summary["not_reached"] = run.unreached
    document = {
        "version": 1,
        "results": [entry(result) for result in run.results],
        "summary": summary,
    }
    if run.fixes is not None:
        files = run.fixes.files
        document["fixed"] = [
            {"file": file.path, "by": file.fixers} for file in files if not file.refusal
        ]
        document["prune_record"] = run.fixed_accepted_findings
        document["not_fixed"] = [
            {"file": file.path, "by": file.fixers, "reason": file.refusal}
            for file in files
            if file.refusal
        ]
    return json.dumps(document, default=str) + "\n"


def entry(result: Result) -> Payload:
    verdict = result.verdict
    found: Payload = {
        "tool": result.pair.validator,
        "file": result.pair.path,
        "status": verdict.status,
    }
    if isinstance(verdict, Clean | Finding) and len(verdict.diagnostics) > MAX_LISTED:
        total = verdict.count if isinstance(verdict, Finding) else len(verdict.diagnostics)
        found |= to_payload(replace(verdict, diagnostics=verdict.diagnostics[:MAX_LISTED]))
        found["count"] = total
    else:
        found |= to_payload(verdict)
    found |= {"duration_ms": round(result.seconds * 1000), "cached": result.cached}
    optional = {
        "evidence": isinstance(verdict, Clean) and verdict.evidence,
        "timeout": isinstance(verdict, NoVerdict) and verdict.timeout,
        "left_out": isinstance(verdict, Skipped) and gap_in(result) == "left_out",
        "resolved_to": result.resolved_to,
        "notes": [to_error(note) for note in result.notes[:MAX_LISTED]],
        "accepted": [to_error(diagnostic) for diagnostic in result.accepted[:MAX_LISTED]],
        "excused": result.excused,
        "waived": result.waived,
    }
    return found | {key: value for key, value in optional.items() if value}
