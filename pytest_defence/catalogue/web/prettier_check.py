"""Prettier, asked which files it would change."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.formatting import UNFORMATTED, formatting_verdict
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue._positions import ecmascript_place
from pytest_defence.catalogue.web._npm import NpmTool, is_before, scratch
from pytest_defence.catalogue.web._prettier_files import uncommon
from pytest_defence.errors import ToolFault
from pytest_defence.model import RUN_FIX, Clean, Diagnostic, Finding, Fix, Skipped, Verdict
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines

_RECORD = re.compile(r"(?m)^(?=\[debug\] (?:resolve config from|load config file|'--no-config'))")
_NAMED = re.compile(r"(?s)\[debug\] resolve config from '(.*?)'\n")
_SYNTAX_ERROR = re.compile(r"(?m)^\[error\] .*?: SyntaxError: (.*?)(?: \((\d+):(\d+)\))?$")
_NO_PARSER = "No parser could be inferred"
_OPT_IN = r"@(format|prettier)\b"
_OPT_OUT = r"[*#-]\s*@no(?:format|prettier)\b"
_PLUGINS = ("prettier-plugin-*", "@*/prettier-plugin-*", "@prettier/plugin-*")
_FILES_PER_PRINTING = 500
_USUAL_CLI = {"PRETTIER_LEGACY_CLI": "1"}
"""The previews of version 4 start another command line, whose output we do not read."""
_UNFORMATTED = Finding(
    (Diagnostic("the file is not formatted", code=UNFORMATTED, fix=Fix(RUN_FIX)),)
)


class PrettierCheck(NpmTool):
    name = "prettier-check"
    package = manifest_key = "prettier"
    ignore_file = ".prettierignore"
    loading_options = ("--plugin", "--plugin-search-dir")
    fixing_options = ("--write", "-w")

    def ignore_files(self, batch: Batch) -> Sequence[str]:
        return (self.ignore_file,) if is_before(batch, "3.0") else (self.ignore_file, ".gitignore")

    def also_checks(self, batch: Batch) -> list[str]:
        return uncommon(batch)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:  # Prettier 2 loads every plugin that is installed, unasked.
            has_plugin = any(
                any(package.glob(f"node_modules/{pattern}"))
                for package in batch.packages
                for pattern in _PLUGINS
            )
            if has_plugin and is_before(batch, "3.0"):
                yield UNKNOWN

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        done = _run_logged(batch, "-l")
        records = _records(batch, done)
        if records is None:
            return {
                file: verdict
                for half in batch.halves()
                for file, verdict in self.lint(half).items()
            }
        verdicts = {file: _verdict(batch, file, record) for file, record in records.items()}
        changed = [batch.locate(name) for name in split_lines(done.stdout)]
        if (
            done.code
            and not changed
            and all(isinstance(verdict, Clean) for verdict in verdicts.values())
        ):
            raise _fault(done)
        ignored = Skipped("ignored by .prettierignore or .gitignore, or inside node_modules")
        return dict.fromkeys(batch.files, ignored) | verdicts | _differences(batch.only(changed))

    def rewrite(self, batch: Batch) -> None:
        _records(batch, _run_logged(batch, "--write"))  # It raises if the run was cut short.


def _run_logged(batch: Batch, flag: str) -> Completed:
    debug = "--loglevel=debug" if is_before(batch, "3.0") else "--log-level=debug"
    with scratch() as directory:  # An uncached run deletes the cache file, wherever that is.
        flags = (*batch.settings.args, f"--cache-location={directory}/cache")
        return batch.run(*flags, flag, debug, *batch.args, ok=(0, 1, 2), env=_USUAL_CLI)


def _records(batch: Batch, done: Completed) -> dict[str, str] | None:
    """Return the log's lines for each file that is not ignored: the only proof of a pass.

    Under ``--config`` the lines name no file. If some are missing then, they cannot be matched to
    files, and the result is ``None``.
    """
    opening, *records = _RECORD.split(done.stderr)
    if "[debug] normalized argv" not in opening or "[error]" in opening:
        raise _fault(done)
    for record in records:  # Any other error may have ended the run.
        if "[error]" in record and not (_SYNTAX_ERROR.search(record) or _NO_PARSER in record):
            raise _fault(done)
    names = [_NAMED.match(record) for record in records]
    if all(names):
        return {
            batch.locate(name[1]): record
            for name, record in zip(names, records, strict=True)
            if name
        }
    if len(records) != len(batch.files):
        return None
    return dict(zip(batch.files, records, strict=True))


def _fault(done: Completed) -> ToolFault:
    stderr = re.sub(r"(?m)^\[debug\].*\n", "", done.stderr)
    return ToolFault(f"prettier {done._replace(stderr=stderr).describe()}")


def _verdict(batch: Batch, file: str, record: str) -> Verdict:
    """Return the verdict that a file has unless prettier lists it as different."""
    if error := _SYNTAX_ERROR.search(record):
        line = col = None
        if int(error[2] or 0):
            line, col = ecmascript_place(batch.text(file), int(error[2]), max(int(error[3]), 1))
        return Finding((Diagnostic(error[1], line, col, code=SYNTAX),))
    if _NO_PARSER in record:
        return Skipped("prettier has no parser for this kind of file")
    if '"requirePragma":true' in record and not re.search(_OPT_IN, batch.text(file)):
        return Skipped("requirePragma is on, and the file has no @format comment")
    if '"checkIgnorePragma":true' in record and re.search(_OPT_OUT, batch.text(file)):
        return Skipped("the file opts out of formatting with a pragma")
    return Clean()


def _differences(batch: Batch) -> dict[str, Verdict]:
    """Return findings for files that prettier would change, from a run that prints them all.

    It puts nothing between them, so it is also given files that hold only a random word.
    """
    verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, _UNFORMATTED)
    separator = f"x{secrets.token_hex(16)}"
    for start in range(0, len(batch.files), _FILES_PER_PRINTING):
        files = batch.files[start : start + _FILES_PER_PRINTING]
        with scratch() as directory:
            args = [*batch.settings.args, f"--cache-location={directory}/cache"]
            for index, file in enumerate(files):
                (directory / f"{index}.md").write_text(f"{separator}\n", "utf-8")
                args += [f"{directory}/{index}.md", batch.arg(file)]
            printed = batch.run(*args, ok=None, env=_USUAL_CLI).stdout
        before, *texts = re.split(rf"{separator}(?:\r\n|\r|\n)", printed)
        if not before and len(texts) == len(files):
            for file, text in zip(files, texts, strict=True):
                verdict = formatting_verdict(batch.text(file), text.removeprefix("\ufeff"))
                verdicts[file] = verdict if text and isinstance(verdict, Finding) else _UNFORMATTED
    return verdicts
