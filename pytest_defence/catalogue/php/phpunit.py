"""Runs PHPUnit. A test file is clean when its tests ran and passed."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Mapping
from xml.etree import ElementTree

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import problem
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Severity, Skipped, Verdict
from pytest_defence.system.paths import realpath
from pytest_defence.system.process import Completed

_WRITE_NOTHING = ("--do-not-cache-result", "--no-coverage", "--no-logging")
_NO_TESTS = Skipped("phpunit ran no test in it")


class PhpUnit(Adapter):
    name = "phpunit"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _run(batch, file) for file in batch.files}


def _run(batch: Batch, file: str) -> Verdict:
    with tempfile.TemporaryDirectory() as scratch:
        log = f"{scratch}/junit.xml"
        flags = (*_WRITE_NOTHING, "--colors=never", "--log-junit", log)
        done = batch.run(*batch.settings.args, *flags, batch.arg(file), ok=None)
        try:
            cases = list(ElementTree.parse(log).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            return _without_report(batch, file, done)
    ran = [case for case in cases if case.find("skipped") is None and not _is_placeholder(case)]
    if not ran and (done.code == 0 or "No tests executed" in done.stdout):
        return _NO_TESTS
    # The config decides whether a risky test or a warning fails, and the exit code follows it.
    severity: Severity = "error" if done.code else "warning"
    found = tuple(
        _diagnostic(lambda path: batch.find(path) == file, case, outcome, severity)
        for case in ran
        for outcome in case
        if outcome.tag in ("failure", "error", "warning")
    )
    if done.code and not found:
        raise ToolFault(f"phpunit failed, but blamed no test. It {done.describe()}")
    metrics = {"tests": len(ran), "skipped": len(cases) - len(ran)}
    return Finding(found, metrics=metrics) if done.code else Clean(found, metrics)


def _is_placeholder(case: ElementTree.Element) -> bool:
    """Tell whether a case stands for a class without tests, as one does in PHPUnit 9."""
    return "No tests found in class" in case.findtext("warning", "")


def _without_report(batch: Batch, file: str, done: Completed) -> Verdict:
    path = re.escape(realpath(batch.path(file)))
    words = f"{done.stdout}\n{done.stderr}"
    unparsed = re.search(rf"ParseError: (.*) in {path}:(\d+)", words) or re.search(
        rf"Message: +(syntax error.*)\nLocation: {path}:(\d+)", words
    )
    if done.code and unparsed:
        return problem(unparsed[1], int(unparsed[2]))
    raise ToolFault(f"phpunit ended without a report. It {done.describe()}")


def _diagnostic(
    is_test_file: Callable[[str], bool],
    case: ElementTree.Element,
    outcome: ElementTree.Element,
    severity: Severity,
) -> Diagnostic:
    """Read an outcome's text: the test's name, the message, and a trace from the inside out."""
    text, frame = outcome.text or "", r"(?m)^(/.*):(\d+)$"
    lines = [line for path, line in re.findall(frame, text) if is_test_file(path)]
    if is_test_file(case.get("file", "")):
        lines.append(case.get("line", "0"))
    name, _, message = re.sub(frame, "", text).strip().partition("\n")
    return Diagnostic(
        msg=f"{name}: {message}" if message else name or f"{case.get('name')} failed",
        line=(int(lines[0]) or None) if lines else None,
        code=outcome.get("type", "").rpartition("\\")[2] or None,
        severity=severity,
    )
