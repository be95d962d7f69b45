"""Writes SARIF 2.1.0. Findings are results; skips and missing verdicts are tool notifications."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from pytest_defence import __version__
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.model import Diagnostic
from pytest_defence.reports.entries import Entry, entries
from pytest_defence.reports.json import MAX_LISTED
from pytest_defence.reports.summary import GAP_LABELS, idle
from pytest_defence.reports.text import explain_command, link_to_docs
from pytest_defence.system.git import repository_prefix, repository_root
from pytest_defence.text import tidy

Json = dict[str, Any]

_URI = re.compile(r"[A-Za-z][\w+.-]*:[!-~]+")  # The schema allows no other help link.
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def render(run: Run) -> str:
    listed, prefix = list(entries(run)), repository_prefix(run.plan.tree.root)
    results = []
    for entry in listed:
        accepted = [{"kind": "external", "status": "accepted"}] if entry.accepted else []
        results.append(result(entry, prefix + entry.file) | {"suppressions": accepted})
    return document(run, rules(run, listed), results, list(notifications(run, prefix)))


def document(
    run: Run, rules: Sequence[Json], results: Sequence[Json], notifications: Sequence[Json]
) -> str:
    invocation = {
        "executionSuccessful": not run.unexcused,
        "toolExecutionNotifications": notifications,
    }
    entry = {
        "tool": {"driver": {"name": "pytest-defence", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {
            "SRCROOT": {"uri": f"{repository_root(run.plan.tree.root).as_uri()}/"}
        },
        "invocations": [invocation],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [entry]}) + "\n"


def result(entry: Entry, path: str) -> Json:
    return {
        "ruleId": entry.identifier,
        "level": _LEVELS[entry.diagnostic.severity],
        "message": _message(entry.diagnostic.msg),
        "locations": [_location(path, entry.diagnostic)],
        "partialFingerprints": {"defence/v1": entry.fingerprint},
        "properties": {"validator": entry.pair.validator},
    }


def rules(run: Run, listed: Sequence[Entry]) -> list[Json]:
    first_by_identifier: dict[str, Entry] = {}
    for entry in listed:
        first_by_identifier.setdefault(entry.identifier, entry)
    return [_rule(entry, run.plan.validator(entry.pair)) for entry in first_by_identifier.values()]


def _rule(entry: Entry, validator: Validator) -> Json:
    """Describe a rule. This must not change between runs, so it quotes no finding's message."""
    name, link = entry.identifier, link_to_docs(entry.diagnostic, validator)
    page = _page(name, validator)
    short = name if page or name == validator.name else f"{name} ({validator.name})"
    if page:
        description, help_text = page
    else:
        description, command = validator.summary, explain_command(name, validator.name, validator)
        pointers = (command and f"Run `{command}` for its documentation.", link and f"See {link}")
        help_text = " ".join(filter(None, (description, *pointers)))
    return {
        "id": name,
        "shortDescription": _message(short),
        "fullDescription": _message(tidy(description) or short),
        "help": _message(help_text or short),
        **({"helpUri": link} if _URI.fullmatch(link) else {}),
    }


def _page(identifier: str, validator: Validator) -> tuple[str, str] | None:
    """Return a summary and the whole text, for one of our identifiers or a project's rule."""
    if identifier.startswith("defence."):
        from pytest_defence.reports.explain import own_page

        if page := own_page(identifier):
            return page.split("\n\n")[1], page
    if isinstance(validator.adapter, BuiltIn):
        from pytest_defence.rules.ruleset import RuleSet

        if isinstance(validator.adapter, RuleSet):
            for rule in validator.adapter.rules:
                if rule.id == identifier:
                    return rule.summary, f"{rule.summary}\n\n{rule.body}"
    return None


def notifications(run: Run, prefix: str) -> Iterator[Json]:
    for gap in run.gaps():
        label = GAP_LABELS[gap.kind]
        status = "skipped" if label == "skipped" else "no_verdict"
        yield {
            "level": "error" if gap.fails else "note",
            "message": _message(f"{label} by {gap.validator}: {gap.reason}"),
            "locations": [_location(prefix + file) for file in gap.files],
            "properties": {"validator": gap.validator, "status": status},
        }
    for warning in (*run.plan.warnings, *idle(run)):
        yield {"level": "warning", "message": _message(warning), "locations": []}
    for pair_result in run.results:
        for note in pair_result.notes[:MAX_LISTED]:
            text = f"{note.code or pair_result.pair.validator} {note.msg}"
            where = [_location(f"{prefix}{note.file}", note)]
            yield {"level": "note", "message": _message(text), "locations": where}


def _message(text: str) -> Json:
    """Make a message. SARIF reads ``{0}`` as a placeholder, so a literal brace is doubled."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(path: str, diagnostic: Diagnostic | None = None) -> Json:
    place: Json = {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": "SRCROOT"}}
    if diagnostic and diagnostic.line:
        end = (diagnostic.end_line or diagnostic.line, diagnostic.end_col or 0)
        ordered = end >= (diagnostic.line, diagnostic.col or 0)
        region = {"startLine": diagnostic.line, "startColumn": diagnostic.col}
        if ordered:
            region |= {"endLine": diagnostic.end_line, "endColumn": diagnostic.end_col}
        place["region"] = {key: value for key, value in region.items() if value}
    return {"physicalLocation": place}
