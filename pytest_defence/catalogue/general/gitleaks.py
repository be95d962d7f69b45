"""Secrets, by gitleaks.

Its report and its log can both hold a secret. So no verdict here takes any of its words but a
rule's name and description, and a fatal error.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import commonpath, normpath, relpath

_LEAKS = 77  # Its own code for leaks is also its code for errors.
_FLAGS = (
    *("--report-format=json", "--report-path=-", "--redact", f"--exit-code={_LEAKS}"),
    *("--log-level=trace", "--no-banner", "--no-color"),
)
_MOST_SCANNED_SINGLY = 8
_CONFIG, _IGNORED = ".gitleaks.toml", ".gitleaksignore"
_SILENT_ON_BINARIES = " TRC Scanning path "  # From 8.27 it logs them, and this is in lower case.
_LOGGED = re.compile(
    r"(?mi)^\S+ (?P<level>[A-Z]{3}) "
    r"(?P<event>scanning path|skipping (?:\w+ )?(?:file|symlink|directory|archive))\b"
    r'.*? path=(?P<path>"(?:[^"\\\n]|\\.)*"|\S+)'
)
_DECLINED = Skipped("gitleaks skips it: it is allowlisted, empty, binary, too large or a link")
_UNREAD = NoVerdict("gitleaks could not read the file")


class Gitleaks(Adapter):
    name = "gitleaks"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """It reads its files, and a config that one extends, from where it runs."""
        if config is not None:
            if config.name != _IGNORED:
                yield from _extended(batch, config.read_text("utf-8-sig", "replace"))
            return
        yield from _extended(batch, batch.getenv("GITLEAKS_CONFIG_TOML") or "")
        # An option may name the directory of another list of ignored findings.
        values = (re.sub(r"^-(?:i=?|-[\w-]+=)", "", word) for word in batch.settings.args)
        lists = (f"{directory}/{_IGNORED}" for directory in (".", *values))
        names = (_CONFIG, *lists, batch.getenv("GITLEAKS_CONFIG"))
        yield from (batch.cwd / name for name in names if name)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        """Scan one path at a time, since gitleaks scans the working directory if given two."""
        few = len(batch.files) <= _MOST_SCANNED_SINGLY
        verdicts: dict[str, Verdict] = {}
        doubtful: list[str] = []
        parts = [batch.only([file]) for file in batch.files] if few else [batch]
        for part in parts:
            report, log = _scan(batch, _target(part), *_config(batch), *batch.settings.args)
            verdicts |= _verdicts(part, report, log)
            if _SILENT_ON_BINARIES in log:
                doubtful += part.files
        passed = [file for file in doubtful if isinstance(verdicts.get(file), Clean)]
        verdicts |= dict.fromkeys(_passed_over(batch, passed), _DECLINED)
        # A key does not tell a link from a copy of its target, so a link's skip is not kept.
        return verdicts | {
            file: replace(_DECLINED, ignored=True)
            for file, verdict in verdicts.items()
            if verdict is _DECLINED and not os.path.islink(batch.path(file))
        }


def _extended(batch: Batch, text: str) -> list[Input]:
    """Return the config that a config's text extends. Its keys may be in any case."""
    if "extend" not in text.lower():
        return []
    try:
        tables = [table for key, table in tomli.loads(text).items() if key.lower() == "extend"]
        pairs = (pair for table in tables for pair in table.items())
        return [batch.cwd / name for key, name in pairs if key.lower() == "path" and name]
    except (ValueError, TypeError, AttributeError):
        return [UNKNOWN]


def _target(batch: Batch) -> str:
    """Return a path that holds the files and has no config that gitleaks would obey."""
    top = Path(commonpath([batch.path(file) for file in batch.files]))
    while batch.cwd in top.parents and any(os.path.exists(top / n) for n in (_CONFIG, _IGNORED)):
        top = top.parent
    # With no "./" in front, which allowlists and fingerprints would not match.
    return relpath(top, batch.cwd)


def _passed_over(batch: Batch, files: Sequence[str]) -> list[str]:
    """Return the files that gitleaks opens but does not search, by a rule that fits any file."""
    if not files:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "any.toml")
        config.write_text('[[rules]]\nid = "any"\npath = "."\n', "utf-8")
        for number, file in enumerate(files):
            Path(scratch, str(number)).symlink_to(batch.path(file))
        report, _ = _scan(batch, scratch, f"--config={config}", "--follow-symlinks")
    searched = {os.path.basename(entry["SymlinkFile"]) for entry in report}
    return [file for number, file in enumerate(files) if str(number) not in searched]


def _scan(batch: Batch, target: str, *args: str) -> tuple[list[Any], str]:
    """Run gitleaks, and return its report and its log."""
    try:
        done = batch.run("dir", *args, *_FLAGS, "--", target, ok=None)
    except ToolTimeout:
        raise
    except ToolFault:
        raise ToolFault("gitleaks crashed or could not be started") from None
    try:
        report = json.loads(done.stdout)
    except ValueError:
        report = None
    if not isinstance(report, list) or done.code != (_LEAKS if report else 0):
        fatal = re.search(r"(?m)^\S+ FTL (.*)", done.stderr)
        cause = f": {fatal[1]}" if fatal else " without a usable report"
        raise ToolFault(f"gitleaks exited {done.code}{cause}")
    return report, done.stderr


def _verdicts(batch: Batch, report: list[Any], log: str) -> dict[str, Verdict]:
    scanned, declined = _read_log(batch, log)
    diagnostics = filter(None, [_diagnostic(batch, entry) for entry in report])
    verdicts = batch.judge(diagnostics, examined=scanned)
    return verdicts | {
        file: verdict
        for file, verdict in declined.items()
        if not isinstance(verdicts.get(file), Finding)
    }


def _config(batch: Batch) -> Iterator[str]:
    """gitleaks looks for its config only in the directory that it scans."""
    named = batch.getenv("GITLEAKS_CONFIG") or batch.getenv("GITLEAKS_CONFIG_TOML")
    if (
        not (named or option(batch.settings.args, "-c", "--config"))
        and (batch.cwd / _CONFIG).is_file()
    ):
        yield f"--config={_CONFIG}"


def _read_log(batch: Batch, log: str) -> tuple[set[str], dict[str, Verdict]]:
    """Return the files that gitleaks opened, and verdicts for those that it gave up on."""
    scanned: set[str] = set()
    skipped: dict[str, Verdict] = {}
    for record in _LOGGED.finditer(log):
        path = normpath(batch.cwd / _unquoted(record["path"]))
        if record["event"].lower() == "scanning path":
            scanned.add(path)
        else:
            skipped[path] = _DECLINED if record["level"] in ("DBG", "TRC") else _UNREAD
    declined = {}
    for file in batch.files:
        path = batch.path(file)
        while path != "/" and path not in skipped:
            path = os.path.dirname(path)
        if path in skipped:
            declined[file] = skipped[path]
        elif _is_empty(batch.path(file)):  # Before 8.27 it does not log these.
            declined[file] = _DECLINED
    return {file for file in batch.files if batch.path(file) in scanned}, declined


def _is_empty(path: str) -> bool:
    return os.path.isfile(path) and not os.path.getsize(path)


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        return value


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic | None:
    """Convert a leak in one of the batch's files. One in an archive is named ``ARCHIVE!FILE``."""
    name = entry.get("SymlinkFile") or entry["File"]
    plain_file = batch.find(name)
    file = plain_file or batch.find(name.partition("!")[0])
    if file is None:
        raise ToolFault("gitleaks reported a secret in something that is not a file")
    if not batch.has(file):
        return None
    return Diagnostic(
        msg=entry.get("Description") or "the file holds a secret",
        line=(entry["StartLine"] or None) if plain_file else None,
        end_line=(entry["EndLine"] or None) if plain_file else None,
        code=entry["RuleID"],
        file=file,
        context_unavailable="the file holds a secret",
    )
