"""SARIF 2.1.0. Findings are results; skips and missing verdicts are tool notifications."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from pytest_defence import __version__
from pytest_defence.engine.identity import identities
from pytest_defence.engine.run import Run
from pytest_defence.model import Diagnostic, Finding, Result, Status, diagnostics_of
from pytest_defence.reports.json import MAX_LISTED
from pytest_defence.system.git import repository_prefix, repository_root

_Json = dict[str, Any]
_URI = re.compile(r"[A-Za-z][\w+.-]*:[!-~]+")  # The schema allows no other help link.
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_NOTIFIED: dict[Status, tuple[str, str]] = {
    "no_verdict": ("error", "NOT CHECKED"),
    "skipped": ("note", "skipped"),
}


def render(run: Run) -> str:
    log = _Log(run)
    results = [each for result in run.results for each in log.results(result)]
    invocation = {
        "executionSuccessful": all(result.excused for result in run.having("no_verdict")),
        "toolExecutionNotifications": list(log.notifications()),
    }
    driver = {"name": "pytest-defence", "version": __version__, "rules": list(log.rules.values())}
    entry = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {
            "SRCROOT": {"uri": f"{repository_root(run.plan.tree.root).as_uri()}/"}
        },
        "invocations": [invocation],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [entry]}) + "\n"


class _Log:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._prefix = repository_prefix(run.plan.tree.root)
        self.rules: dict[str, _Json] = {}

    def results(self, result: Result) -> Iterator[_Json]:
        (path, validator), verdict = result.pair, result.verdict
        live = list(diagnostics_of(verdict)[:MAX_LISTED])
        if isinstance(verdict, Finding) and verdict.count > len(live):
            live.append(Diagnostic(f"{validator} reported {verdict.count} in all"))
        listed = [*live, *result.accepted[:MAX_LISTED]]
        for index, fingerprint in enumerate(self._fingerprints(result, listed) if listed else ()):
            said = listed[index]
            rule = said.code or validator
            link = {"helpUri": said.see_also} if _URI.fullmatch(said.see_also or "") else {}
            self.rules.setdefault(rule, {"id": rule, **link})
            accepted = [{"kind": "external", "status": "accepted"}] if index >= len(live) else []
            yield {
                "ruleId": rule,
                "level": _LEVELS[said.severity],
                "message": {"text": said.msg},
                "locations": [self._location(said.file or path, said)],
                "partialFingerprints": {"defence/v1": fingerprint},
                "suppressions": accepted,
                "properties": {"validator": validator},
            }

    def notifications(self) -> Iterator[_Json]:
        for status, (level, label) in _NOTIFIED.items():
            for (validator, reason), files in self._run.causes(status).items():
                yield {
                    "level": level,
                    "message": {"text": f"{label} by {validator}: {reason}"},
                    "locations": [self._location(file) for file in files],
                    "properties": {"validator": validator, "status": status},
                }
        for result in self._run.results:
            for note in result.notes[:MAX_LISTED]:
                text = f"{note.code or result.pair.validator} {note.msg}"
                where = [self._location(str(note.file), note)]
                yield {"level": "note", "message": {"text": text}, "locations": where}

    def _fingerprints(self, result: Result, listed: Sequence[Diagnostic]) -> Iterator[str]:
        """Stable when lines move, and distinct for two copies of one finding."""
        source = self._run.plan.tree.text_if_any(result.resolved_to or result.pair.path)
        seen: Counter[str] = Counter()
        for identity in identities(listed, source):
            seen[identity] += 1
            yield hashlib.sha256(
                json.dumps([*result.pair, identity, seen[identity]]).encode()
            ).hexdigest()

    def _location(self, file: str, said: Diagnostic | None = None) -> _Json:
        uri = quote(os.fsencode(self._prefix + file))
        place: _Json = {"artifactLocation": {"uri": uri, "uriBaseId": "SRCROOT"}}
        if said and said.line:
            end = (said.end_line or said.line, said.end_col or 0)
            ordered = end >= (said.line, said.col or 0)
            region = {"startLine": said.line, "startColumn": said.col}
            region |= {"endLine": said.end_line, "endColumn": said.end_col} if ordered else {}
            place["region"] = {key: value for key, value in region.items() if value}
        return {"physicalLocation": place}
