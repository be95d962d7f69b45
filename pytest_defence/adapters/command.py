"""The adapter behind a ``cmd`` validator: any program, read in one of five ways."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.formatting import why_unsafe, with_revisions
from pytest_defence.adapters.readers import number_in, severity_of
from pytest_defence.adapters.sarif import read_sarif
from pytest_defence.config.commands import Command
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import (
    SILENT,
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Patch,
    Severity,
    Verdict,
)
from pytest_defence.payload import SEVERITIES, read_reply
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import joinpath, without_directory
from pytest_defence.system.process import Completed
from pytest_defence.system.programs import name_of
from pytest_defence.text import split_lines

_SPELLERS = ("codespell", "codespell_lib", "misspell", "typos", "typos-docker", "typos-src")
_NOT_FOUND_BY_CMD = 9009
_TRACEBACK = r"(?m)^Traceback \(most recent call last\):$"
_NO_MODULE = r".*?python[\d.]*(?:\.exe)?: .*?(No module named [^\s)]+)"
# In the sandbox `uv run` does not sync, so its environment may be empty.
_ABSENT_UNDER_UV = (
    r"(?m)^error: Failed to spawn: `?(?P<program>[^`\s]+)"
    r"|^(?:ModuleNotFoundError|\S*python\S*): No module named '?(?P<module>[\w.]+)'?\s*\Z"
)
_UV_SELECTIONS = r"--(?:(?:only-)?group|extra|package)[= ]\S+|--all-(?:groups|extras)"
_NOT_STARTED = r".*?python[\d.]*(?:\.exe)?: can't open file"
_NOT_COMPILED = r'  File "(.+)", line \d+'
_PLACE = r"\s*((?:[A-Za-z]:[/\\])?[^:]+):(\d+)(?::(\d+))?:?\s*(.*)"
_INTERPRETER = r"(?:ba|da|z)?sh|node|perl|php|ruby|python[\d.]*"


class CommandAdapter(Adapter):
    match: str | Sequence[str] = "*"

    def __init__(self, name: str, command: Command, *, rewrites: bool = False) -> None:
        self.rewrites = rewrites
        self.keeps_to_its_files = False
        """Whether, as a fixer, its changes to files that it was not given are dropped."""
        self.guesses = names_a_speller(command)
        self.name = name
        self.command = command
        self.tool = command.argv()[0]
        self.batch_size = 1 if command.per_file else None
        self.version_args = ()

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if self.rewrites:
            return self._by_changes(batch)
        return self.read(batch, self.run(batch))

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        revisions = self.revisions(batch, unsafe=unsafe) if self.rewrites else {}
        return {
            file: Patch.between(revision.old.data, revision.new.data)
            for file, revision in revisions.items()
            if batch.has(file) and isinstance(revision, Revision)
        }

    def revisions(self, batch: Batch, *, unsafe: bool) -> dict[str, Revision | str]:
        """Run it as a fixer. Return what it makes of each file, or why that is withheld."""
        done, revisions = self._rewrite(batch)
        highest_ok = 0 if self.formatter else 1
        if done.code > highest_ok:
            raise ToolFault(without_directory(f"it {done.describe()}", batch.root))
        if self.formatter:
            _raise_if_refused(done)
        outcomes: dict[str, Revision | str] = {}
        for file, revision in revisions.items():
            if batch.has(file) or self.generates:
                objection = None if unsafe else why_unsafe(revision, done.code)
                outcomes[file] = objection or revision
        return outcomes

    def run(self, batch: Batch) -> Completed:
        return run_command(self.command, batch, batch.settings.args)

    @property
    def fixes(self) -> bool:
        return self.rewrites

    @property
    def generates(self) -> bool:
        """Whether its fix may take in other files than those it is given."""
        return not (self.keeps_to_its_files or self.formatter)

    def read(self, batch: Batch, done: Completed) -> Mapping[str, Verdict]:
        if batch.settings.output == "adapter":
            return _read_replies(batch, done)
        if batch.settings.output == "exit-code":
            return self._by_exit_code(batch, done)
        return self._by_diagnostics(batch, done)

    def _rewrite(self, batch: Batch) -> tuple[Completed, dict[str, Revision]]:
        try:
            done = self.run(batch)
        finally:
            revisions = batch.take_back()
        return done, revisions

    def _by_changes(self, batch: Batch) -> Mapping[str, Verdict]:
        done, revisions = self._rewrite(batch)
        takes_files = self.command.per_file or self.command.takes_many
        if not revisions:
            placed = [] if takes_files or not done.code else list(_placed_lines(batch, done))
            if placed:
                return batch.judge(placed, examined=(), otherwise=SILENT)
            return self._by_exit_code(batch, done)
        if done.code > 1:
            raise ToolFault(f"{self.name} changed {min(revisions)}, but {done.describe()}")
        verdicts = with_revisions(batch, dict.fromkeys(batch.files, SILENT), revisions, done.code)
        return recheck_doubtful_passes(
            batch, verdicts, done, cut_short=done.code != 0 and takes_files
        )

    def _by_exit_code(self, batch: Batch, done: Completed) -> Mapping[str, Verdict]:
        if done.code == 0:
            return dict.fromkeys(batch.files, SILENT)
        if self.command.per_file or (self.command.takes_many and len(batch.files) == 1):
            output = without_directory(f"{done.stdout}\n{done.stderr}", batch.root).strip()
            diagnostic = Diagnostic(output or f"exited {done.code}", code=self.name)
            return {batch.files[0]: Finding((diagnostic,))}
        unplaced = NoVerdict(f"no one file is to blame, but {self.name} {done.describe()}")
        if not self.command.takes_many:
            return dict.fromkeys(batch.files, unplaced)
        # An exit code names no file, so halve until it does.
        verdicts: dict[str, Verdict] = {}
        for half in batch.halves():
            verdicts.update(self.check(half))
        if all(isinstance(verdict, Clean) for verdict in verdicts.values()):
            return dict.fromkeys(batch.files, unplaced)
        return verdicts

    def _by_diagnostics(self, batch: Batch, done: Completed) -> Mapping[str, Verdict]:
        pattern = batch.settings.pattern
        diagnostics = list(_matches(batch, done, pattern)) if pattern else read_sarif(batch, done)
        if done.code and not diagnostics:
            raise ToolFault(
                f"{self.name} reported nothing that could be read. It {done.describe()}"
            )
        failing = failing_severities(diagnostics) if done.code else ("error",)
        named = (str(diagnostic.file) for diagnostic in diagnostics)
        verdicts = batch.judge(diagnostics, examined=named, otherwise=SILENT, failing=failing)
        return recheck_doubtful_passes(batch, verdicts, done, cut_short=done.code > 1)


def names_a_speller(command: Command) -> bool:
    return any(name_of(word) in _SPELLERS for word in command.words if word)


def _raise_if_refused(done: Completed) -> None:
    """Raise ``ToolFault`` if a formatter's JSON reply says that it failed."""
    for reply in replies_in(done.stdout):
        if "ok" not in reply:
            continue
        verdict = read_reply(reply)
        if isinstance(verdict, NoVerdict):
            raise ToolFault(verdict.reason)
        if isinstance(verdict, Finding):
            raise ToolFault("; ".join(error.msg for error in verdict.diagnostics) or "it refused")


def _placed_lines(batch: Batch, done: Completed) -> Iterator[Diagnostic]:
    """Yield the lines of a command's output that start with a place in one of its files."""
    for line in split_lines(f"{done.stdout}\n{done.stderr}"):
        place = re.match(_PLACE, line)
        if not place:
            continue
        file = batch.find(place[1])
        if file and batch.has(file):
            number, column = number_in(place[2]), number_in(place[3])
            yield Diagnostic(place[4] or line, number, column, batch.settings.name, file=file)


def failing_severities(diagnostics: Sequence[Diagnostic]) -> tuple[Severity, ...]:
    """Return the severity that made a run fail: the gravest one among its diagnostics."""
    severities = (diagnostic.severity for diagnostic in diagnostics)
    return (min(severities, key=SEVERITIES.index, default="error"),)


def recheck_doubtful_passes(
    batch: Batch, verdicts: dict[str, Verdict], done: Completed, *, cut_short: bool
) -> dict[str, Verdict]:
    """Ask again about the files that passed in a run that others failed.

    Those others hide whether the tool fails the files that it warned about and, if it may have
    been ``cut_short``, whether it reached the rest.
    """
    unsure = [
        file
        for file, verdict in verdicts.items()
        if isinstance(verdict, Clean) and (cut_short or (done.code and verdict.diagnostics))
    ]
    if batch.is_program:
        if not cut_short or batch.settings.is_own:  # With their own tool, users vouch for all.
            return verdicts
        unreached = NoVerdict(f"{batch.settings.name} stopped at another file")
        return verdicts | dict.fromkeys(unsure, unreached)
    if not 0 < len(unsure) < len(batch.files):
        return verdicts
    return verdicts | dict(batch.adapter.check(batch.only(unsure)))


def is_crash(done: Completed) -> bool:
    return bool(done.code and re.search(_TRACEBACK, done.stderr))


def names_of(batch: Batch) -> list[str]:
    """Name the files from where the tool runs, with ``./`` only on what would be an option."""
    return [arg if arg[2] == "-" else arg[2:] for arg in batch.args]


def run_command(command: Command, batch: Batch, args: Sequence[str] = ()) -> Completed:
    """Run a configured command on the batch's files. A crash is a ``ToolFault``."""
    paths = [batch.path(file) for file in batch.files]
    program, *words = command.argv(paths, names_of(batch))
    done = batch.run(*words, *args, tool=program, ok=None, env=command.variables(paths))
    if done.code == 0:
        return done
    if name_of(program) == "uv" and (absent := re.search(_ABSENT_UNDER_UV, done.stderr)):
        sync = " ".join(["uv sync", *re.findall(_UV_SELECTIONS, " ".join(command.argv()))])
        missing = absent["program"] or absent["module"]
        raise NotInstalled(f"{missing} is not in the project's environment. Run `{sync}`")
    if absent := re.match(_NO_MODULE, done.stderr):
        raise NotInstalled(f"{batch.settings.name} is not installed: {absent[1]}")
    # A shell reports a missing program as 126 or 127, and a signal as 128 plus its number.
    if (
        126 <= done.code < 160
        or done.code == _NOT_FOUND_BY_CMD
        or is_crash(done)
        or _never_started(command, batch, done)
    ):
        raise ToolFault(f"{batch.settings.name} {done.describe()}")
    return done


def _never_started(command: Command, batch: Batch, done: Completed) -> bool:
    """Tell whether an interpreter failed on the command's script, as missing or not Python.

    The exit code is then one that a checker could have chosen.
    """
    program, script, *_ = (*command.argv(), "-")
    if not re.fullmatch(_INTERPRETER, name_of(program)):
        return False
    if re.match(_NOT_STARTED, done.stderr):
        return True
    if script.startswith("-") or "{file" in script:
        return False
    path = joinpath(batch.cwd, script)
    if not os.path.exists(path):  # Node finds `check.js` from `check`, so it must say so too.
        return os.path.basename(script) in done.stderr + done.stdout
    broken = re.match(_NOT_COMPILED, done.stderr)
    return bool(broken and batch.find(broken[1]) == batch.find(path))


def replies_in(output: str) -> list[dict[str, Any]]:
    """Return the JSON objects in an output: the whole of it, or one per line among noise."""
    if isinstance(whole := _parse_json(output), dict):
        return [whole]
    return [value for value in map(_parse_json, split_lines(output)) if isinstance(value, dict)]


def _parse_json(text: str) -> object:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def _read_replies(batch: Batch, done: Completed) -> dict[str, Verdict]:
    name = batch.settings.name
    replies = replies_in(done.stdout)
    if not replies:
        ending = f"{name} gave no JSON reply. It {done.describe()[:600]}"
        raise ToolFault(f"{ending}. If it prints no payloads, say how to read it with `output`")
    verdicts: dict[str, Verdict] = {}
    for reply in sorted(replies, key=lambda reply: "ok" in reply or "skipped" in reply):
        file = subject(batch, reply.get("file"))
        if file is None:
            continue
        verdict = _with_project_names(batch, file, read_reply(reply))
        earlier = verdicts.get(file)
        if isinstance(earlier, Clean | Finding) and earlier != verdict:
            raise ToolFault(f"{name} gave one file two different verdicts")
        verdicts[file] = verdict
    ended_early = len(verdicts) < len(batch.files)
    if done.code and (ended_early or all(isinstance(v, Clean) for v in verdicts.values())):
        reason = done.stderr.strip() or "its replies do not say why"
        raise ToolFault(f"{name} {done._replace(stderr=reason).describe()}")
    return verdicts


def subject(batch: Batch, named: object) -> str | None:
    """Return the batch's file that a reply is about, if any."""
    only = batch.files[0] if len(batch.files) == 1 else None
    if not isinstance(named, str):
        return only if named is None else None
    if only and named in (only, os.path.basename(only)):
        return only
    found = (batch.find(named), batch.find(batch.path(named)))
    return next((file for file in found if file and batch.has(file)), None)


def _with_project_names(batch: Batch, file: str, verdict: Verdict) -> Verdict:
    """Return the verdict with each diagnostic's ``file`` made a project-relative name."""
    if not isinstance(verdict, Clean | Finding):
        return verdict
    diagnostics = []
    for diagnostic in verdict.diagnostics:
        about = diagnostic.file and (
            subject(batch.only([file]), diagnostic.file) or batch.find(diagnostic.file)
        )
        if diagnostic.file and not about:
            return NoVerdict(f"the reply has an error in {diagnostic.file!r}, which is not a file")
        diagnostics.append(replace(diagnostic, file=None if about == file else about))
    return replace(verdict, diagnostics=tuple(diagnostics))


def _matches(batch: Batch, done: Completed, pattern: re.Pattern[str]) -> Iterator[Diagnostic]:
    for line in split_lines(done.stdout) + split_lines(done.stderr):
        if match := pattern.search(re.sub(r"\x1b\[[0-9;]*m", "", line)):
            groups = match.groupdict()
            named = groups.get("file")
            alone = batch.files[0] if len(batch.files) == 1 else None
            yield Diagnostic(
                msg=groups["msg"] or line,
                line=number_in(groups.get("line")),
                col=number_in(groups.get("col")),
                code=groups.get("code") or batch.settings.name,
                severity=severity_of(groups.get("severity")),
                file=batch.locate(named) if named else alone,
            )
