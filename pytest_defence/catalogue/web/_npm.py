"""What the linters that come from npm share."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from abc import abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch, parse_version
from pytest_defence.adapters.configs import option, without_options
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue._positions import edit_at
from pytest_defence.catalogue.web._npm_inputs import LOCK_FILES, brought_in
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Fix, Patch, Skipped, Verdict
from pytest_defence.system.paths import relpath, slashed
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines, tidy
from pytest_defence.tree.globs import Globs


class NpmTool(Adapter):
    """A tool that reads some files only where it runs, and whose config may load code.

    A workspace's package that has such a file gets a run of its own. The ignore files around it
    still hold, up to where the tool is installed.
    """

    package: str
    """Its name on npm."""
    manifest_key: str
    """The key of its config in ``package.json``."""
    ignore_file: str
    local_configs: Sequence[str] = ()
    """Other files for which a package gets a run of its own."""
    loading_options: Sequence[str] = ()
    """Options that name code to load."""
    ignoring_options: Sequence[str] = ("--ignore-path",)
    """Options that take the place of the ignore files."""
    fixing_options: Sequence[str] = ("--fix",)
    """Options that make it write, which a check leaves out."""

    @abstractmethod
    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        """As ``check``, for files that share the directory in which the tool runs."""

    @abstractmethod
    def mend(self, batch: Batch) -> None:
        """Have the tool rewrite files that share the directory in which it runs."""

    def ignore_files(self, batch: Batch) -> Sequence[str]:
        """Those that this version of the tool reads."""
        return (self.ignore_file,)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        plain = (*LOCK_FILES, *self.baselines, "ignore", ".editorconfig")
        if config is None:
            named = option(batch.settings.args, "-c", "--config")
            is_package = named and not os.path.isfile(batch.cwd / named)
            if is_package or option(batch.settings.args, *self.loading_options):
                yield UNKNOWN
        elif not config.name.endswith(plain):
            yield from self.brought_in(config)

    def brought_in(self, config: Path) -> Iterator[Input]:
        return brought_in(config, self.manifest_key)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for part in self._by_package(without_options(batch, *self.fixing_options)):
            try:
                ignored = dict(self._ignored_elsewhere(part))
                rest = part.only(file for file in part.files if file not in ignored)
                verdicts |= {**ignored, **(self.lint(rest) if rest.files else {})}
            except NotInstalled as absence:  # Another package may have its own copy.
                absent = Skipped(tidy(str(absence)), unavailable=True)
                verdicts |= dict.fromkeys(part.files, absent)
        return verdicts

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            for part in self._by_package(batch):
                ignored = dict(self._ignored_elsewhere(part))
                if (rest := part.only(file for file in part.files if file not in ignored)).files:
                    self.mend(rest)
        return patches

    def around(self, batch: Batch) -> Iterator[Path]:
        """Where the tool runs, and upwards to where it is installed, unless ``cwd`` is set."""
        for directory in (batch.cwd, *batch.cwd.parents):
            yield directory
            is_top = batch.tree.top.is_relative_to(batch.tree.at_home(slashed(directory)))
            if is_top or batch.settings.cwd != "." or self._has_own(batch, directory):
                return

    def _has_own(self, batch: Batch, directory: Path) -> bool:
        """pnpm gives each package a link to the workspace's copy, which does not count."""
        package = Path(batch.tree.at_home(slashed(directory)))
        copy = package / "node_modules" / self.package
        if not copy.exists():
            return (package / "node_modules/.bin" / str(self.tool)).exists()
        return Path(slashed(copy.resolve()).partition("/node_modules/")[0]) not in package.parents

    def _by_package(self, batch: Batch) -> list[Batch]:
        settings, names = batch.settings, (self.ignore_file, *self.local_configs)
        words = (word.rpartition("=")[2] for word in settings.args)
        if settings.cwd != "." or any(word and os.path.exists(batch.cwd / word) for word in words):
            return [batch]  # Its relative paths hold only where it is.

        @cache
        def place(directory: Path) -> Path:
            if batch.cwd not in directory.parents:
                return batch.cwd
            has_files = _is_package(directory) and any((directory / n).exists() for n in names)
            return (
                directory
                if has_files or self._has_own(batch, directory)
                else place(directory.parent)
            )

        groups: dict[Path, list[str]] = {}
        for file in batch.files:
            groups.setdefault(place(Path(batch.path(file)).parent), []).append(file)
        return [replace(batch.only(files), cwd=cwd) for cwd, files in groups.items()]

    def _ignored_elsewhere(self, batch: Batch) -> Iterator[tuple[str, Verdict]]:
        """The files that an ignore file leaves out, of those that the tool will not read."""
        if any(word.partition("=")[0] in self.ignoring_options for word in batch.settings.args):
            return
        _, *outer = self.around(batch)
        for directory in (d for d in outer if d in (batch.root, outer[-1]) or _is_package(d)):
            for name in self.ignore_files(batch):
                ignores = _ignores(directory / name)
                why = Skipped(f"ignored by {relpath(directory / name, batch.root)}")
                paths = {file: Path(batch.path(file)) for file in batch.files if ignores}
                yield from (
                    (file, why)
                    for file, path in paths.items()
                    if _is_ignored(path.relative_to(directory), ignores)
                )


def _is_package(directory: Path) -> bool:
    return (directory / "package.json").exists()


def _ignores(file: Path) -> Globs:
    lines = split_lines(file.read_text("utf-8-sig", "replace")) if file.is_file() else ()
    return Globs((line.rstrip() for line in lines if line.strip() and line[0] != "#"), "gitignore")


def _is_ignored(path: Path, ignores: Globs) -> bool:
    return any(map(ignores.decide, (*(f"{each}/" for each in path.parents[:-1]), slashed(path))))


def is_before(batch: Batch, release: str) -> bool:
    """Whether the tool is older than ``release``. One that tells no version is taken for new."""
    version = batch.version()
    return version is not None and version < (parse_version(release) or ())


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="defence-") as directory:
        yield Path(directory)


def run_to_file(batch: Batch, *args: str) -> tuple[Completed, str | None]:
    """Run with ``-o``, since configs and plugins print too. ``None`` if no report was written."""
    with scratch() as directory:
        report = directory / "report.json"
        done = batch.run(*batch.settings.args, *args, "-o", slashed(report), *batch.args, ok=None)
        return done, report.read_text("utf-8", "replace") if report.exists() else None


def parsed(batch: Batch, done: Completed, report: str | None, ok: Container[int]) -> Any:
    if report is None or done.code not in ok:
        raise fault(batch, done)
    return batch.json(done, report)


def fault(batch: Batch, done: Completed) -> ToolFault:
    words = re.sub(r"(?m)^ +at .*\n?", "", done.stderr)  # Not the stack.
    return ToolFault(f"{batch.adapter.tool} {done._replace(stderr=words).describe()}")


def range_fix(text: str, fix: Any, description: str) -> Fix | None:
    """A fix as ESLint and stylelint write one. A range from -1 is about the byte order mark."""
    if not fix or fix["range"][0] < 0:
        return Fix(description) if fix else None
    start, end = fix["range"]
    return Fix(description, (edit_at(text, start, end, fix["text"], "utf-16"),))
