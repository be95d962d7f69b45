"""Lists a run's diagnostics, each with a fingerprint, for services that track them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import NamedTuple

from pytest_defence.config.load import CONFIG_NAMES, is_config
from pytest_defence.engine.comparison.identity import identities
from pytest_defence.engine.run import Gap, Run
from pytest_defence.model import NOT_CHECKED, Diagnostic, Finding, Pair, diagnostics_of
from pytest_defence.reports.json import MAX_LISTED
from pytest_defence.reports.summary import GAP_LABELS, cause, idle
from pytest_defence.reports.text import abbreviate_names
from pytest_defence.text import flatten


class Entry(NamedTuple):
    pair: Pair
    diagnostic: Diagnostic
    fingerprint: str
    """A digest that is stable when lines move, and differs between two copies of a finding."""
    fails: bool = False
    accepted: bool = False

    @property
    def file(self) -> str:
        return self.diagnostic.file or self.pair.path

    @property
    def identifier(self) -> str:
        return self.diagnostic.code or self.pair.validator


def entries(run: Run) -> Iterator[Entry]:
    for result in run.results:
        pair, verdict = result.pair, result.verdict
        live = list(diagnostics_of(verdict)[:MAX_LISTED])
        if isinstance(verdict, Finding) and verdict.count > len(live):
            live.append(Diagnostic(f"{pair.validator} reported {verdict.count} in all"))
        if not (listed := [*live, *result.accepted[:MAX_LISTED]]):
            continue
        file = result.resolved_to or pair.path
        source = run.plan.tree.text_if_any(file)
        for index, identity in enumerate(identities(listed, source, file)):
            accepted = index >= len(live)
            fails = not accepted and result.fails_by(listed[index])
            yield Entry(pair, listed[index], fingerprint(*pair, identity), fails, accepted)


def gap_entry(gap: Gap, identifier: str) -> Entry:
    """Report a gap as an entry on its first file, for a service that knows no skips."""
    kind, validator, reason, files = gap
    message = cause(GAP_LABELS[kind], validator, reason, files)
    if len(files) > 1:
        message += f" ({abbreviate_names(map(flatten, files), len(files))})"
    diagnostic = Diagnostic(message, code=identifier, severity="error" if gap.fails else "info")
    return Entry(
        Pair(files[0], validator), diagnostic, fingerprint(kind, validator, reason), gap.fails
    )


def idle_entries(run: Run) -> Iterator[Entry]:
    """Report each validator that matches no file as an entry on its project's config."""
    for name, message in zip(run.plan.idle, idle(run), strict=True):
        prefix = max((prefix for prefix in run.plan.parts if name.startswith(prefix)), default="")
        configs = (prefix + config for config in CONFIG_NAMES)
        if config := next((path for path in configs if is_config(path, run.plan.tree)), None):
            diagnostic = Diagnostic(message, code=NOT_CHECKED, severity="warning")
            yield Entry(Pair(config, name.removeprefix(prefix)), diagnostic, fingerprint(message))


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
