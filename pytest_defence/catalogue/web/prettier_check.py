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
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Fix, Skipped, Verdict
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines

_RECORD = re.compile(r"(?m)^(?=\[debug\] (?:resolve config from|load config file|'--no-config'))")
_NAMED = re.compile(r"(?s)\[debug\] resolve config from '(.*?)'\n")
_SYNTAX_ERROR = re.compile(r"(?m)^\[error\] .*?: SyntaxError: (.*?)(?: \((\d+):(\d+)\))?$")
_NO_PARSER = "No parser could be inferred"
_OPT_OUT = r"[*#-]\s*@no(?:format|prettier)\b"
_PLUGINS = ("prettier-plugin-*", "@*/prettier-plugin-*", "@prettier/plugin-*")
_FILES_PER_PRINTING = 500
_UNFORMATTED = Finding(
    (Diagnostic("the file is not formatted", code=UNFORMATTED, fix=Fix("run prettier --write")),)
)


class PrettierCheck(NpmTool):
    name = "prettier-check"
    package = manifest_key = "prettier"
    ignore_file = ".prettierignore"
    loading_options = ("--plugin", "--plugin-search-dir")
    fixing_options = ("--write", "-w")

    def ignore_files(self, batch: Batch) -> Sequence[str]:
        return (self.ignore_file,) if is_before(batch, "3.0") else (self.ignore_file, ".gitignore")

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:  # Prettier 2 loads every plugin that is installed, unasked.
            found = (
                p for at in batch.packages for n in _PLUGINS for p in at.glob(f"node_modules/{n}")
            )
            if any(found) and is_before(batch, "3.0"):
                yield UNKNOWN

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        done = _run_logged(batch, "-l")
        records = _records(batch, done)
        if records is None:
            return {file: v for half in batch.halves() for file, v in self.lint(half).items()}
        verdicts = {file: _verdict(batch, file, record) for file, record in records.items()}
        changed = [batch.locate(name) for name in split_lines(done.stdout)]
        if done.code and not changed and all(isinstance(v, Clean) for v in verdicts.values()):
            raise _fault(done)
        ignored = Skipped("ignored by .prettierignore or .gitignore, or inside node_modules")
        return dict.fromkeys(batch.files, ignored) | verdicts | _differences(batch.only(changed))

    def mend(self, batch: Batch) -> None:
        _records(batch, _run_logged(batch, "--write"))  # It raises if the run was cut short.


def _run_logged(batch: Batch, flag: str) -> Completed:
    debug = "--loglevel=debug" if is_before(batch, "3.0") else "--log-level=debug"
    with scratch() as directory:  # An uncached run deletes the cache file, wherever that is.
        flags = (*batch.settings.args, f"--cache-location={directory}/cache")
        return batch.run(*flags, flag, debug, *batch.args, ok=(0, 1, 2))


def _records(batch: Batch, done: Completed) -> dict[str, str] | None:
    """The log's lines for each file that is not ignored, which are the only proof of a pass.

    Under ``--config`` they name no file. If some are missing then, it is unknown whose: ``None``.
    """
    opening, *records = _RECORD.split(done.stderr)
    if "[debug] normalized argv" not in opening or "[error]" in opening:
        raise _fault(done)
    for record in records:  # Any other error may have ended the run.
        if "[error]" in record and not (_SYNTAX_ERROR.search(record) or _NO_PARSER in record):
            raise _fault(done)
    names = [_NAMED.match(record) for record in records]
    if all(names):
        return {batch.locate(n[1]): record for n, record in zip(names, records, strict=True) if n}
    return (
        dict(zip(batch.files, records, strict=True)) if len(records) == len(batch.files) else None
    )


def _fault(done: Completed) -> ToolFault:
    words = re.sub(r"(?m)^\[debug\].*\n", "", done.stderr)
    return ToolFault(f"prettier {done._replace(stderr=words).describe()}")


def _verdict(batch: Batch, file: str, record: str) -> Verdict:
    """A file's verdict, unless it is listed as different."""
    if error := _SYNTAX_ERROR.search(record):
        line, col = int(error[2] or 0), int(error[3] or 1)
        at = ecmascript_place(batch.text(file), line, max(col, 1)) if line else (None, None)
        return Finding((Diagnostic(error[1], at[0], at[1], code=SYNTAX),))
    if _NO_PARSER in record:
        return Skipped("prettier has no parser for this kind of file")
    if '"requirePragma":true' in record and not re.search(
        r"@(format|prettier)\b", batch.text(file)
    ):
        return Skipped("requirePragma is on, and the file has no @format comment")
    if '"checkIgnorePragma":true' in record and re.search(_OPT_OUT, batch.text(file)):
        return Skipped("the file opts out of formatting with a pragma")
    return Clean()


def _differences(batch: Batch) -> dict[str, Verdict]:
    """Findings for files that prettier would change, from one run that prints them all.

    It puts nothing between them, so it is also given files that hold only a random word.
    """
    verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, _UNFORMATTED)
    word = f"x{secrets.token_hex(16)}"
    for start in range(0, len(batch.files), _FILES_PER_PRINTING):
        files = batch.files[start : start + _FILES_PER_PRINTING]
        with scratch() as directory:
            args = [*batch.settings.args, f"--cache-location={directory}/cache"]
            for index, file in enumerate(files):
                (directory / f"{index}.md").write_text(f"{word}\n", "utf-8")
                args += [f"{directory}/{index}.md", batch.arg(file)]
            before, *texts = re.split(rf"{word}(?:\r\n|\r|\n)", batch.run(*args, ok=None).stdout)
        if not before and len(texts) == len(files):
            for file, text in zip(files, texts, strict=True):
                found = formatting_verdict(
                    batch.text(file), text.removeprefix("\ufeff"), "prettier --write"
                )
                verdicts[file] = found if text and isinstance(found, Finding) else _UNFORMATTED
    return verdicts
