"""Runs deptry on a whole project. Its verbose log says which files it read."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.configs import by_config, option, text_of
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.python._programs import import_path, project_copy_of_tool
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, NoVerdict, Skipped, Verdict

_SECTIONS = {"pyproject.toml": r"^\[tool\.deptry\b"}
_SWITCHES = (
    *("-v", "--verbose", "--no-ansi", "-nb", "--ignore-notebooks", "-go", "--github-output"),
    *("--experimental-namespace-package", "--enforce-posix-paths"),
)
_SOURCES = re.compile(r"(?ms)^Python files to scan for imports:\n(.*?)\n^Scanning \d+ file")
_REQUIREMENTS = re.compile(
    r"(?m)^(?:Dependency specification found in|Detected a) '(.+?)'(?:\. Will use| file in)"
)
_UNREAD = re.compile(r"(?m)^Warning: Skipping processing of (.+?) because of the following (.*)")
_IGNORED_RULES = re.compile(r"(?m)^ignore: .*")
_IMPORT_RULES = {"DEP001", "DEP003", "DEP004"}
_DECLARATION_RULES = {"DEP002", "DEP005"}
_LEFT_OUT = Skipped("deptry does not read it: it is excluded, or outside what deptry scans")


class Deptry(Adapter):
    name = "deptry"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from dependencies(batch)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        parts = [batch] if option(batch.settings.args, "--config") else by_config(batch, _SECTIONS)
        verdicts: dict[str, Verdict] = {}
        for part in parts:
            verdicts |= _check(part, others=set(batch.files).difference(part.files))
        return verdicts


def _check(batch: Batch, others: set[str]) -> dict[str, Verdict]:
    """Check one project. deptry also walks into those below it, whose files are ``others``."""
    report, log = _run(batch)
    listed = _SOURCES.search(log)
    if listed is None:
        raise ToolFault("deptry did not list the files that it read")
    sources = set(filter(None, map(batch.find, listed[1].split("\n"))))
    declarations = set(filter(None, map(batch.find, _declarations(batch, log))))
    diagnostics = (_diagnostic(batch, entry) for entry in report)
    # It reads a file once for each directory in its arguments that holds the file.
    unique = dict.fromkeys(found for found in diagnostics if found.file not in others)
    verdicts = batch.judge(unique, examined=sources | declarations, otherwise=_LEFT_OUT)
    ignored = set(re.findall(r"DEP\d+", "".join(_IGNORED_RULES.findall(log))))
    for file, verdict in verdicts.items():
        rules = _IMPORT_RULES if file in sources else _DECLARATION_RULES
        if isinstance(verdict, Clean) and not verdict.diagnostics and rules <= ignored:
            verdicts[file] = idle(batch.adapter)
    for path, error in _UNREAD.findall(log):
        if batch.has(file := batch.locate(path)):
            verdicts[file] = NoVerdict(f"deptry passed over the file after this {error}")
    return verdicts


def _run(batch: Batch) -> tuple[list[Any], str]:
    """Return deptry's report and its log."""
    program = project_copy_of_tool(batch)
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1"}
    if program is None:  # It learns a package's modules from what its own Python can import.
        places = [batch.getenv("PYTHONPATH"), *import_path(batch)]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, places))
    args = batch.settings.args
    roots = [] if _names_a_root(args) else ["."]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "report.json")
        flags = ("--verbose", "--no-ansi", f"--json-output={output}")
        done = batch.run(*roots, *args, *flags, tool=program, env=env)
        if not output.is_file():
            last_line = done.stderr.strip().rpartition("\n")[2]
            raise ToolFault(f"deptry exited {done.code} with no report: {last_line}")
        report = batch.json(done, text_of(output))
    if done.code and not report:
        raise ToolFault("deptry exited 1 and reported nothing")
    return report, done.stderr


def _names_a_root(args: Sequence[str]) -> bool:
    words = iter(args)
    for word in words:
        if not word.startswith("-"):
            return True
        if word not in _SWITCHES and "=" not in word:
            next(words, None)
    return False


def _declarations(batch: Batch, log: str) -> list[str]:
    """Return the files from which deptry took the project's dependencies."""
    if requirements := _REQUIREMENTS.search(log):
        return requirements[1].split(", ")
    return [option(batch.settings.args, "--config") or "pyproject.toml"]


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    location = entry["location"]
    file = batch.locate(location["file"])
    # In a notebook it counts the lines of the code cells, as if they were one file.
    line, col = (None, None) if file.endswith(".ipynb") else (location["line"], location["column"])
    return Diagnostic(
        entry["error"]["message"],
        line,
        col,
        code=entry["error"]["code"],
        file=file,
        see_also=batch.adapter.rule_url,
    )
