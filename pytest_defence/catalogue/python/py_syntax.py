"""Compiles Python files with the running interpreter, and never imports them.

A file that fails may use newer syntax, so the project's own Python then decides.
"""

from __future__ import annotations

import contextlib
import copy
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import CLEAN, ENCODING, Parser, not_utf8, problem
from pytest_defence.catalogue.python import _interpreters
from pytest_defence.catalogue.python._project import DECLARATIONS, Version, declared_in
from pytest_defence.catalogue.python.py_compile import compiled
from pytest_defence.config.settings import Settings
from pytest_defence.errors import NotInstalled
from pytest_defence.model import Finding, Skipped, Verdict
from pytest_defence.system.paths import realpath
from pytest_defence.text import code_points, python_encoding, split_lines
from pytest_defence.tree import Tree

_RUNNING: Version = sys.version_info[:2]
_PYTHON_2 = r"#!.*\bpython2\b"


class Compiler(Protocol):
    """A ``py-compile`` validator."""

    @property
    def settings(self) -> Settings: ...
    def on(self, tree: Tree) -> Compiler: ...
    def select(self, files: Sequence[str]) -> list[str]: ...
    def programs(self, files: Sequence[str]) -> dict[str, list[str]]: ...
    def batch(self, files: Sequence[str] = (), directory: str | None = None) -> Batch: ...


class PySyntax(Parser):
    name = "py-syntax"

    _compilers: Sequence[Compiler] = ()

    def with_compilers(self, compilers: Sequence[Compiler]) -> PySyntax:
        """Return a copy that gives way to these validators on a newer Python."""
        adapter = copy.copy(self)
        adapter._compilers = compilers
        return adapter

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """Yield the other interpreters that could be asked. Usually there are none."""
        if config is None:
            yield from (package / name for package in batch.packages[1:] for name in DECLARATIONS)
            for compiler in self._compilers:
                yield repr(compiler.settings)
                with contextlib.suppress(NotInstalled):
                    yield realpath(_interpreters.interpreter(compiler.on(batch.tree).batch()))
        wanted = declared_in(config) if config and config.name in DECLARATIONS else ()
        pythons = _candidates(batch, config or batch.root / "-", wanted)
        yield from map(realpath, pythons)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        with warnings.catch_warnings():  # Under `-W error` a SyntaxWarning would be a finding.
            warnings.simplefilter("ignore")
            verdicts = dict(super().check(batch))
        refused = [
            file
            for file, verdict in verdicts.items()
            if isinstance(verdict, Finding) and verdict.diagnostics[0].code != ENCODING
        ]
        return verdicts | self._reconsidered(batch.only(refused)) if refused else verdicts

    def _reconsidered(self, batch: Batch) -> dict[str, Verdict]:
        """Return new verdicts for the refused files that are meant for another Python."""
        version_of = cache(partial(_interpreters.version_of, batch))
        verdicts: dict[str, Verdict] = {
            file: Skipped(f"{name} checks it, with Python {_interpreters.spelled(version)}")
            for file, name, python in self._compiled_by_others(batch)
            if (version := version_of(python)) > _RUNNING
        }
        asked: dict[str, list[str]] = {}
        for file in batch.files:
            if file in verdicts:
                continue
            wanted = _interpreters.declared(batch, file)
            pythons = _candidates(batch, Path(batch.path(file)), wanted)
            able = (python for python in pythons if _RUNNING < version_of(python) >= wanted)
            if re.match(_PYTHON_2, batch.text(file)):
                verdicts[file] = Skipped("its shebang names Python 2", disguised=True)
            elif python := next(able, ""):
                asked.setdefault(python, []).append(file)
            elif wanted > _RUNNING:
                verdicts[file] = _interpreters.too_old(wanted, _RUNNING)
        for python, files in asked.items():
            verdicts |= compiled(batch.only(files), python)
        return verdicts

    def _compiled_by_others(self, batch: Batch) -> Iterator[tuple[str, str, str]]:
        for compiler in (validator.on(batch.tree) for validator in self._compilers):
            for directory, files in compiler.programs(compiler.select(batch.files)).items():
                with contextlib.suppress(NotInstalled):
                    python = _interpreters.interpreter(compiler.batch((), directory))
                    yield from ((file, compiler.settings.name, python) for file in files)

    def parse(self, data: bytes, file: str) -> Verdict:
        if wide := not_utf8(data, "Python source"):
            return wide
        try:  # Given bytes, `compile` reports wrong columns and lets bad comments by.
            source = data.decode(python_encoding(data))
        except (SyntaxError, LookupError) as error:
            return problem(str(error), 1, code=ENCODING)
        if "\0" in source:
            return problem("null byte in the source", source.count("\n", 0, source.index("\0")) + 1)
        try:
            compile(source, "<source>", "exec", dont_inherit=True, optimize=0)
        except SyntaxError as error:
            return problem(error.msg, error.lineno, _column(error, source))
        except ValueError as error:
            return problem(str(error), None)
        return CLEAN


def _candidates(batch: Batch, path: Path, wanted: Version) -> Iterator[str]:
    """Yield the Pythons that may be newer than ours: a file's package's, then one on PATH."""
    with contextlib.suppress(NotInstalled):
        python = _interpreters.environment(batch, _interpreters.packages_of(batch, path))
        if python and realpath(python) != realpath(sys.executable):
            yield python
    with contextlib.suppress(NotInstalled):
        if wanted > _RUNNING:
            yield batch.which(f"python{_interpreters.spelled(wanted)}")


def _column(error: SyntaxError, source: str) -> int | None:
    """Return an error's column in code points. Passes that quote no text count bytes."""
    if not error.offset or error.offset < 1:
        return None
    lines = split_lines(source)
    if error.text is None and error.lineno and error.lineno <= len(lines):
        return code_points(lines[error.lineno - 1], error.offset - 1, "utf-8") + 1
    return error.offset
