"""Runs ``ruff check`` with the project's own rules."""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.configs import without_options
from pytest_defence.adapters.exclusions import in_ignore_files, walks
from pytest_defence.adapters.inputs import Input, Landmark
from pytest_defence.adapters.modules import ModuleSeeker
from pytest_defence.catalogue.python import _ruff_files, _ruff_inputs
from pytest_defence.catalogue.python._notebook import Notebook, is_notebook, language
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Edit,
    Fix,
    NoVerdict,
    Patch,
    Skipped,
    Verdict,
    says_nothing,
)
from pytest_defence.system.paths import comparable
from pytest_defence.system.process import Completed
from pytest_defence.tree.globs import expand

JSON = "--output-format=json"
EXCLUDED = Skipped("excluded by ruff's configuration", ignored=True)
_NOT_REACHED = Skipped("an .ignore file or an outer config of ruff's excludes it", ignored=True)
_LEFT_OUT = Skipped(
    "excluded by ruff's configuration, which before 0.6 must include notebooks", ignored=True
)
_LOG_START = r"(?m)^\[[\d-]+\]\[[\d:]+\]\[[\w:]+\]\[DEBUG\] "
_UNPARSED = r"(?m)^error: Failed to parse (.+?):(?:(\d+):)?(\d+):(\d+): (.*)"
_ENABLED = r"(?ms)^linter\.rules\.enabled = \[(.*?)\]$"
_PER_FILE = (
    r'(?s)absolute_matcher = "([^\n]*)"\s+basename_matcher = "([^\n]*)"\s+'
    r"negated = (\w+)\s+data = \[(.*?)\]"
)
_UNSET = dict.fromkeys(("RUFF_OUTPUT_FILE", "RUFF_OUTPUT_FORMAT", "FORCE_COLOR", "CLICOLOR_FORCE"))


class RuffTool(Adapter):
    """The base of the adapters for ruff's subcommands."""

    section: str
    """The subcommand's table in ruff's config."""

    def also_checks(self, batch: Batch) -> Iterator[str]:
        return _ruff_files.Walk(batch, self.section).others()

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from _ruff_inputs.extended(config) if config else _ruff_inputs.user_configs(batch)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        notebooks = batch.only(filter(is_notebook, batch.files))
        unwanted = _left_out(notebooks) if notebooks.files and batch.settings.match is None else {}
        unwanted |= self._too_new(batch) | self._not_found(batch)
        wanted = batch.only(file for file in batch.files if file not in unwanted)
        verdicts = self.verdicts(wanted) if wanted.files else {}
        for file in notebooks.files:  # ruff opens one in another language, and says nothing.
            passed = isinstance(verdicts.get(file), Clean)
            if passed and (kernel := language(batch.text(file))) != "python":
                verdicts[file] = Skipped(f"the notebook's language is {kernel}")
        return verdicts | unwanted

    def _not_found(self, batch: Batch) -> dict[str, Skipped]:
        """Skip the files that ruff would check if they were named, but does not find in a walk."""
        if not walks(batch):
            return {}
        walk = _ruff_files.Walk(batch, self.section)
        missed = list(filter(walk.is_cut_off, batch.files))
        if walk.obeys_ignore_files:
            missed += in_ignore_files(batch, ".ignore")
        sources = (file for file in batch.files if file.endswith((".py", ".pyi")))
        doubtful = batch.only(filter(walk.has_include, sources))
        not_included = _left_out(doubtful) if doubtful.files else {}
        return dict.fromkeys(not_included, EXCLUDED) | dict.fromkeys(missed, _NOT_REACHED)

    def _too_new(self, batch: Batch) -> dict[str, Skipped]:
        """Skip what was planned for a ruff of unknown release, if this one does not take it."""
        planned = set(self.also_checks(batch)) if batch.settings.match is None else set()
        if not planned or _ruff_files.installed_release(batch):
            return {}
        taken = _ruff_files.Walk(batch, self.section, batch.version()).others()
        skipped = Skipped("this release of ruff does not take such files", ignored=True)
        return dict.fromkeys(planned.difference(taken), skipped)

    @abstractmethod
    def verdicts(self, batch: Batch) -> dict[str, Verdict]:
        """Run the subcommand, and return its verdict on each file."""


class Ruff(RuffTool, ModuleSeeker):
    name = "ruff"
    section = "lint"

    depends_by_content = True

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if not (config and config.name == ".ignore"):
            yield from _ruff_inputs.deciding_roots(batch, str(config or ""))

    def source_roots(self, batch: Batch, directory: str) -> tuple[str, ...]:
        return _ruff_inputs.roots_for(batch, directory)

    def depends_on(self, batch: Batch, file: str) -> Iterator[Landmark]:
        return _ruff_inputs.sought(batch, file)

    def verdicts(self, batch: Batch) -> dict[str, Verdict]:
        no_edits = ("--no-fix", "--no-fix-only")
        done = run_logged(batch, "check", *no_edits, "--extend-select=E902", JSON)
        if done.code not in (0, 1) or (done.code and not done.stdout):
            raise fault(done)
        entries = batch.json(done)
        opened = logged(batch, done, "Checking: ")
        if "Identified files to lint" not in done.stderr:
            raise ToolFault("ruff did not log which files it checked")
        if done.code == 1 and not entries:
            raise ToolFault("ruff exited 1 and reported nothing")
        # Before 0.5 a syntax error is a rule, and is only logged unless that is selected.
        known = {batch.find(entry["filename"]) for entry in entries if entry.get("code") == "E999"}
        entries += (entry for entry in unparsed(done) if batch.find(entry["filename"]) not in known)
        reported = diagnostics(batch, entries)
        if any(map(_is_unsafe, entries)) and _applies_unsafe_fixes(batch):
            reported = [
                replace(diagnostic, fix=diagnostic.suggestions[0], suggestions=())
                if _is_unsafe(entry)
                else diagnostic
                for diagnostic, entry in zip(reported, entries, strict=True)
            ]
        verdicts = batch.judge(reported, examined=opened, otherwise=EXCLUDED)
        unread = [
            (diagnostic.file, diagnostic.msg)
            for diagnostic in reported
            if diagnostic.code in ("E902", "panic")
        ]
        for path, cause in re.findall(r"(?m)Failed to lint (.+?): (.*)", done.stderr):
            unread.append((batch.find(path), cause))
        silent = (file for file, verdict in verdicts.items() if says_nothing(verdict))
        for files in _ruff_inputs.may_be_idle(batch, list(silent)):
            verdicts |= dict.fromkeys(_without_rules(batch.only(files)), idle(self))
        return verdicts | {
            file: NoVerdict(f"ruff could not read the file: {cause}")
            for file, cause in unread
            if file in verdicts
        }

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        flags = ("--fix", "--unsafe-fixes") if unsafe else ("--fix",)
        args = without_options(batch, *flags).settings.args
        with batch.rewriting() as patches:
            done = run(batch, "check", *args, *flags, *batch.args)
            if done.code not in (0, 1):
                raise fault(done)
        return patches

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"[A-Z]+\d+", code):
            return None
        done = batch.run("rule", code, ok=None, env={"RUFF_OUTPUT_FORMAT": None})
        return done.stdout if done.code == 0 else None


def run(batch: Batch, *args: str, stdin: bytes | None = None) -> Completed:
    return batch.run(*args, "--force-exclude", "--no-cache", ok=None, env=_UNSET, stdin=stdin)


def run_logged(batch: Batch, subcommand: str, *flags: str) -> Completed:
    """Run verbosely and uncached, since the log is the only proof of what ruff opened."""
    return run(batch, subcommand, *batch.settings.args, *flags, "--verbose", *batch.args)


def fault(done: Completed) -> ToolFault:
    words = re.sub(_LOG_START + r".*\n", "", done.stderr)
    return ToolFault(f"ruff {done._replace(stderr=words).describe()}")


def logged(batch: Batch, done: Completed, prefix: str) -> set[str]:
    """Return the files that ruff's log names after ``prefix``. A name may hold a line break."""
    files = set()
    for record in re.split(_LOG_START, done.stderr):
        if record.startswith(prefix):
            name = record[len(prefix) :]
            files.add(batch.find(name.removesuffix("\n")) or batch.find(name.partition("\n")[0]))
    return {file for file in files if file}


def unparsed(done: Completed) -> Iterator[dict[str, Any]]:
    """Yield the syntax errors that older releases print as text, as entries of the JSON report."""
    for path, cell, row, column, message in re.findall(_UNPARSED, done.stderr):
        place = {"row": int(row), "column": int(column)}
        yield {"filename": path, "cell": cell and int(cell), "location": place, "message": message}


def diagnostics(batch: Batch, entries: Iterable[Mapping[str, Any]]) -> list[Diagnostic]:
    notebook = cache(lambda file: Notebook(batch.text(file)))
    found = ((_diagnostic(batch, entry), entry.get("cell")) for entry in entries)
    return [
        notebook(diagnostic.file).placed(diagnostic, cell) if cell else diagnostic
        for diagnostic, cell in found
    ]


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    start, end = entry.get("location") or {}, entry.get("end_location") or {}
    fix = _fix(entry["fix"]) if entry.get("fix") else None
    safe = bool(fix) and entry["fix"].get("applicability") == "safe"
    return Diagnostic(
        msg=entry["message"],
        line=start.get("row"),
        col=start.get("column"),
        code=entry.get("code") or "invalid-syntax",
        severity="warning" if entry.get("severity") in ("warning", "info") else "error",
        file=batch.locate(entry["filename"]),
        end_line=end.get("row"),
        end_col=end.get("column"),
        see_also=entry.get("url"),
        fix=fix if safe else None,
        suggestions=(fix,) if fix and not safe else (),
    )


def _is_unsafe(entry: Mapping[str, Any]) -> bool:
    return (entry.get("fix") or {}).get("applicability") == "unsafe"


def _applies_unsafe_fixes(batch: Batch) -> bool:
    """Tell whether a plain ``--fix`` applies unsafe fixes, which the report does not show."""
    done = run(batch, "check", *batch.settings.args, "--show-settings", *batch.args)
    return "\nunsafe_fixes = enabled\n" in done.stdout


def _without_rules(batch: Batch) -> Iterator[str]:
    """Yield the files, which must share a config, for which that config leaves no rule on."""
    done = run(batch, "check", *batch.settings.args, "--show-settings", batch.args[0])
    if not (enabled := re.search(_ENABLED, done.stdout)):
        return
    rules = set(re.findall(r"\S.*", enabled[1]))
    ignores = [
        (_globs(*matchers), negated == "true", set(re.findall(r"\S.*", listed)))
        for *matchers, negated, listed in re.findall(_PER_FILE, done.stdout)
    ]
    for file in batch.files:
        names = (batch.path(file), os.path.basename(file))
        off = (
            codes
            for globs, negated, codes in ignores
            if negated != any(fnmatchcase(name, glob) for name in names for glob in globs)
        )
        if not rules.difference(*off):
            yield file


def _globs(*matchers: str) -> list[str]:
    """Rewrite ruff's globs for ``fnmatch``, in which ``**/`` cannot stand for no directory."""
    return [variant for glob in matchers for variant in expand(glob.replace("**/", "{,*/}"))]


def _fix(fix: Mapping[str, Any]) -> Fix:
    spans = [(edit["location"], edit["end_location"], edit["content"]) for edit in fix["edits"]]
    edits = [
        Edit(start["row"], start["column"], end["row"], end["column"], text)
        for start, end, text in spans
    ]
    return Fix(fix.get("message") or "", tuple(edits))


def _left_out(batch: Batch) -> dict[str, Skipped]:
    """Skip the files that ruff would not find by itself, since it checks any it is given."""
    args = batch.settings.args
    configs = [
        word
        for before, word in zip(("", *args), args, strict=False)
        if before == "--config" or word.startswith(("--config", "--isolated"))
    ]
    directories = sorted({os.path.dirname(path) for path in batch.args})
    flags = ("--show-files", "--no-respect-gitignore")
    done = run(batch, "check", *configs, *flags, *directories)
    if done.code:
        raise fault(done)
    listing = comparable(f"\n{done.stdout}")
    lines = {file: comparable(f"\n{batch.path(file)}\n") for file in batch.files}
    return {file: _LEFT_OUT for file, line in lines.items() if line not in listing}
