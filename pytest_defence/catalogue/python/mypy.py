"""Runs mypy once for each program, with the project's own settings."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.inputs import Input, Landmark
from pytest_defence.adapters.manuals import installed, nodes
from pytest_defence.catalogue.python import _mypy_inputs
from pytest_defence.catalogue.python._arguments import words_or_argument_file
from pytest_defence.catalogue.python._interpreters import (
    LEADING_TYPE_IGNORE,
    environment,
    spelled,
    version_of,
)
from pytest_defence.catalogue.python._mypy_cache import INSTALLED, held_cache
from pytest_defence.catalogue.python._mypy_config import MypyConfig, read_config
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Skipped, Verdict, diagnostics_of
from pytest_defence.system.paths import joinpath, normpath, relpath
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines

_FLAGS = (
    *("--verbose", "--scripts-are-modules", "--no-warn-unused-configs"),
    *("--no-install-types", "--interactive", "--junit-xml="),  # Whatever the config asks for.
)
_JSON = "--output=json"
# Before 1.11 the report is text, and for some releases after it a syntax error still is.
_TEXT_FLAGS = (
    *("--show-column-numbers", "--show-error-end", "--show-error-codes", "--no-error-summary"),
    *("--no-pretty", "--no-color-output", "--hide-error-context", "--hide-error-code-links"),
)
_TEXT = re.compile(
    r"(.+?)(?::(\d+))?(?::(\d+))?(?::(\d+):(\d+))?: (error|note): (.*?)(?:  \[([\w-]+)\])?"
)
_SOURCE = re.compile(
    r"(?m)^LOG: +Found source: +BuildSource\(path=(.+), module=(.+), has_text=\w+, base_dir=(.+), "
)
_LOADED = re.compile(
    r"(?m)^LOG: +(?:Parsing (.+) \(.+\)"
    r"|(?:Metadata fresh|Updating mtime) for .+?: file (.+?)(?:, meta .*)?)$"
)
# Given a target that it has dropped, it says so and checks for one that it supports.
_CONFIG_COMPLAINT = re.compile(
    r"(?m)^(?!LOG: )[^:\n]*(?:\.ini|\.toml|\.cfg|/config): "
    r"(?!.*python_version: Python 3\.\d+ is not supported).*"
)
_IGNORE_ERRORS = re.compile(r"(?m)^# mypy: .*\bignore[-_]errors\b(?!\s*=\s*(?i:false|no|off|0))")
_ENVIRONMENT_OPTIONS = ("python_executable", "no_site_packages")
_RULES = "https://mypy.readthedocs.io/en/stable/_refs.html#code-"
_TOO_NEW = "you likely need to run mypy using Python"
_OLDEST_TARGET = (3, 10)  # The newest mypy refuses any earlier one.
_MOST_PARTS = 32


class _Module(NamedTuple):
    module: str
    base: str
    """The directory that its module name starts from."""


class _Report(NamedTuple):
    sources: dict[str, _Module]
    diagnostics: list[Diagnostic]
    stopped: bool


class Mypy(Adapter):
    name = "mypy"

    def also_checks(self, batch: Batch) -> list[str]:
        with contextlib.suppress(ToolFault, OSError):  # The check will say so.
            named = {relpath(path, batch.root) for path in read_config(batch).named_files()}
            return [file for file in batch.files if file in named and walks(batch)]
        return []

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            settings = read_config(batch)
            yield from dependencies(batch)
            yield from settings.named_paths(batch.cwd)
            yield from _mypy_inputs.declared(batch, settings)

    def explain(self, code: str, batch: Batch) -> str | None:
        for path in installed(batch, "mypy/errorcodes.py"):
            if line := _descriptions(path.read_text("utf-8")).get(code):
                return f"# {code} (mypy)\n\n{line!s}.\n\nMore: {_RULES}{code}"
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        config = read_config(batch)
        skipped = {file: Skipped(reason) for file, reason in config.out_of_scope(batch).items()}
        wanted = batch.only(file for file in batch.files if file not in skipped)
        verdicts = _check(_in_its_package(wanted, config), config) if wanted.files else {}
        if wanted.files:  # A stub beside a skipped file is not among those that mypy took in.
            batch.consulted(Landmark(f"{batch.path(file)}i") for file in skipped)
        # mypy follows imports into the files that it was not given, and fails on their errors.
        in_skipped = [
            diagnostic
            for verdict in verdicts.values()
            for diagnostic in diagnostics_of(verdict)
            if diagnostic.file in skipped
        ]
        return skipped | batch.only(skipped).judge(in_skipped, examined=()) | verdicts


@lru_cache
def _descriptions(source: str) -> dict[object, object]:
    """Read each code's description, the second argument of an ``ErrorCode``, from mypy's source."""
    calls = (node for node in nodes(source) if isinstance(node, ast.Call))
    constants = (
        [arg.value for arg in call.args if isinstance(arg, ast.Constant)] for call in calls
    )
    return {values[0]: values[1] for values in constants if len(values) > 1}


def _in_its_package(batch: Batch, config: MypyConfig) -> Batch:
    """Add the ``args`` that give mypy the package's config and its environment."""
    args = batch.settings.args

    def is_set(name: str) -> bool:
        flag = f"--{name.replace('_', '-')}"
        return flag in args or option(args, flag) is not None or name in config.options

    added = []
    if config.directory in batch.cwd.parents and not is_set("config_file"):
        added.append(f"--config-file={config.path}")  # Before 1.15, mypy does not look above.
    python = None if any(map(is_set, _ENVIRONMENT_OPTIONS)) else environment(batch)
    if python and os.path.dirname(python) != os.path.dirname(batch.which()):
        added.append(f"--python-executable={python}")
        if not is_set("python_version") and (found := version_of(batch, python)) >= _OLDEST_TARGET:
            added.append(f"--python-version={spelled(found)}")
    return replace(batch, settings=batch.settings._replace(args=(*args, *added)))


def _check(batch: Batch, config: MypyConfig) -> dict[str, Verdict]:
    report = _run(batch, config)
    parts = _parts(report.sources) if report.stopped else []
    if not 1 < len(parts) <= _MOST_PARTS:
        return _judge(batch, report, config)
    verdicts: dict[str, Verdict] = {}
    for number, files in enumerate(parts, 1):
        report = _run(batch.only(files), config, number)
        fresh = batch.only(file for file in files if file not in verdicts)
        if not report.stopped:  # Each file is judged once, among its own neighbours.
            others = set(batch.files).difference(fresh.files)
            report = report._replace(
                diagnostics=[
                    diagnostic for diagnostic in report.diagnostics if diagnostic.file not in others
                ]
            )
        verdicts |= _judge(fresh, report, config)
    return verdicts


def _run(batch: Batch, config: MypyConfig, part: int = 0) -> _Report:
    done = _invoke(batch, part)
    # A module that moved is found in the cache, and its errors come back under the old name.
    if _misplaces(batch, done):
        done = _invoke(batch, part, afresh=True)
    if complaint := _CONFIG_COMPLAINT.search(done.stderr):
        raise ToolFault(f"mypy's configuration is wrong: {complaint[0]}")
    logged = [
        [ast.literal_eval(field) for field in found] for found in _SOURCE.findall(done.stderr)
    ]
    sources = {batch.locate(path): _Module(module, base) for path, module, base in logged}
    bases = {source.base for source in sources.values()}
    batch.consulted(_mypy_inputs.consulted(batch, config, done.stderr, _logged(done), bases))
    done = done._replace(stderr=re.sub(r"(?m)^(?:LOG|TRACE):.*\n", "", done.stderr))
    crashed = "INTERNAL ERROR" in done.stderr or done.code not in (0, 1, 2)
    if crashed or not sources or (done.code and not done.stdout.strip()):
        raise ToolFault(f"mypy gave no report. It {done.describe()}")
    return _Report(sources, list(_diagnostics(batch, _entries(batch, done))), done.code == 2)


def _invoke(batch: Batch, part: int, *, afresh: bool = False) -> Completed:
    with (
        held_cache(batch, part, afresh=afresh) as cache,
        words_or_argument_file(batch, batch.args) as files,
    ):
        where = f"--cache-dir={cache.directory if cache else os.devnull}"
        env = {"PYTHONDONTWRITEBYTECODE": "1"}  # A plugin may be one of the project's modules.
        shadows = cache.shadows if cache else ()
        words = (*batch.settings.args, *_FLAGS, *_TEXT_FLAGS, where, *shadows, *files)
        done = batch.run(*words, _JSON, ok=None, env=env)
        if f"unrecognized arguments: {_JSON}" in done.stderr:
            done = batch.run(*words, ok=None, env=env)
        if cache:
            logged = _logged(done)
            packaged = {path for path in logged if INSTALLED in path}
            cache.record(_found(batch, logged - packaged) | _named_from_root(batch, packaged))
    return done


def _found(batch: Batch, imported: Iterable[str]) -> set[str]:
    """Return the names of the batch's files, and of these that mypy has logged."""
    return {*batch.files, *filter(None, map(batch.find, imported))}


def _named_from_root(batch: Batch, paths: Iterable[str]) -> set[str]:
    """Name many paths quickly. One that is outside the project stays absolute."""
    root = joinpath(batch.root, "")
    return {normpath(joinpath(batch.cwd, path)).removeprefix(root) for path in paths}


def _logged(done: Completed) -> set[str]:
    return {parsed or cached for parsed, cached in _LOADED.findall(done.stderr)}


def _misplaces(batch: Batch, done: Completed) -> bool:
    named = {entry["file"] for entry in _entries(batch, done)} if done.code == 1 else ()
    return bool(named) and not _found(batch, _logged(done)).issuperset(map(batch.find, named))


def _entries(batch: Batch, done: Completed) -> list[Any]:
    """Parse the report into JSON entries. A note at an error's place becomes its hint."""
    entries: list[Any] = []
    errors: dict[object, dict[str, Any]] = {}
    for text in filter(None, split_lines(done.stdout)):
        if text.startswith('{"') or not (found := _TEXT.fullmatch(text)):
            entries.append(batch.json(done._replace(stderr=""), text))
            continue
        file, line, column, end_line, end_column, severity, message, code = found.groups()
        if severity == "note" and (error := errors.get((file, line, column))):
            error["hint"] = "\n".join(filter(None, (error["hint"], message)))
            continue
        entry = {"file": file, "severity": severity, "message": message, "code": code, "hint": None}
        entry |= {"line": int(line or -1), "column": int(column or 0) - 1}
        if end_line:
            entry |= {"end_line": int(end_line), "end_column": int(end_column)}
        entries.append(entry)
        if severity == "error":
            errors[file, line, column] = entry
    return entries


def _diagnostics(batch: Batch, entries: Sequence[Mapping[str, Any]]) -> Iterator[Diagnostic]:
    texts: dict[str, list[str]] = {}
    for entry in entries:
        if (file := batch.find(entry["file"] or "")) is None:
            raise ToolFault(f"mypy stopped at {entry['file']}: {entry['message']}")
        if file not in texts:
            texts[file] = split_lines(batch.text(file))
        line, end_line = entry["line"], entry.get("end_line")
        # Its two parsers count differently after other characters, and one of them wrongly.
        exact = entry["column"] >= 0 and "".join(texts[file][line - 1 : end_line or line]).isascii()
        ended = exact and end_line and entry.get("end_column") is not None
        code = entry["code"]
        yield Diagnostic(
            msg=" ".join(filter(None, (entry["message"], entry["hint"] and f"({entry['hint']})"))),
            line=line if line > 0 else None,
            col=entry["column"] + 1 if exact else None,
            code=code,
            severity="error" if entry["severity"] == "error" else "info",
            file=file,
            end_line=end_line if ended else None,
            end_col=entry["end_column"] + 1 if ended else None,
            see_also=code and _RULES + code,
        )


def _judge(batch: Batch, report: _Report, config: MypyConfig) -> dict[str, Verdict]:
    if report.stopped:
        # What has no line is about the program's layout. Nor is syntax that mypy lacks a defect.
        first = min(report.diagnostics, key=lambda diagnostic: diagnostic.severity != "error")
        stop = NoVerdict(f"mypy stopped before checking types, at {first.file}: {first.msg}")
        defects = [
            diagnostic
            for diagnostic in report.diagnostics
            if diagnostic.line and _TOO_NEW not in diagnostic.msg
        ]
        return batch.judge(defects, examined=(), otherwise=stop)
    reported = {diagnostic.file for diagnostic in report.diagnostics}
    silenced = {}
    for file in batch.files:
        if file in report.sources and file not in reported:
            skipped = _silenced(batch.text(file), report.sources[file].module, config)
            if skipped:
                silenced[file] = skipped
    return batch.judge(report.diagnostics, examined=report.sources.keys() - silenced) | silenced


def _silenced(text: str, module: str, config: MypyConfig) -> Skipped | None:
    if config.ignores_errors(module):
        return Skipped("mypy's configuration sets ignore_errors for it")
    if re.match(LEADING_TYPE_IGNORE, text) or _IGNORE_ERRORS.search(text):
        return Skipped("a comment turns mypy off for the whole file")
    return None


def _parts(sources: Mapping[str, _Module]) -> list[list[str]]:
    """Split a program in which module names clash, as those of two ``run.py`` do.

    A directory stays together, so that its imports resolve. Those with no clash join every part.
    """
    count = Counter(source.module for source in sources.values())
    clashing: dict[str, set[str]] = {}
    for module, base in sources.values():
        if count[module] > 1:
            clashing.setdefault(base, set()).add(module)
    groups: list[list[str]] = []
    for base, modules in clashing.items():
        free = (
            group for group in groups if all(modules.isdisjoint(clashing[other]) for other in group)
        )
        if group := next(free, None):
            group.append(base)
        else:
            groups.append([base])
    return [
        [file for file, (_, base) in sources.items() if base in group or base not in clashing]
        for group in groups
    ]
