"""The base class and helpers for the linters that come from npm."""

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
from pytest_defence.adapters.configs import option, upwards, without_options
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue._positions import edit_at
from pytest_defence.catalogue.web._npm_inputs import LOCK_FILES, loaded_by
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Fix, Patch, Skipped, Verdict
from pytest_defence.system.paths import relpath, slashed
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines, tidy
from pytest_defence.tree.globs import Globs


class NpmTool(Adapter):
    """A tool that reads some files only where it runs, and whose config may load code.

    A workspace's package that has such a file gets a run of its own. The ignore files above it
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
    """Options that replace the ignore files."""
    fixing_options: Sequence[str] = ("--fix",)
    """Options that make it write, which a check leaves out."""

    @abstractmethod
    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        """Check files that share the directory in which the tool runs."""

    @abstractmethod
    def rewrite(self, batch: Batch) -> None:
        """Have the tool rewrite files that share the directory in which it runs."""

    def ignore_files(self, batch: Batch) -> Sequence[str]:
        """Return the names of the ignore files that this version of the tool reads."""
        return (self.ignore_file,)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        inert = (*LOCK_FILES, *self.baselines, "ignore", ".editorconfig")
        if config is None:
            named_config = option(batch.settings.args, "-c", "--config")
            is_package = named_config and not os.path.isfile(batch.cwd / named_config)
            if is_package or option(batch.settings.args, *self.loading_options):
                yield UNKNOWN
        elif not config.name.endswith(inert):
            yield from self.loaded_by(config)

    def loaded_by(self, config: Path) -> Iterator[Input]:
        return loaded_by(config, self.manifest_key)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for part in self._by_package(without_options(batch, *self.fixing_options)):
            try:
                ignored = dict(self._ignored_elsewhere(part))
                rest = part.only(file for file in part.files if file not in ignored)
                verdicts |= ignored
                if rest.files:
                    verdicts |= self.lint(rest)
            except NotInstalled as absence:  # Another package may have its own copy.
                absent = Skipped(tidy(str(absence)), unavailable=True)
                verdicts |= dict.fromkeys(part.files, absent)
        return verdicts

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            for part in self._by_package(batch):
                ignored = dict(self._ignored_elsewhere(part))
                rest = part.only(file for file in part.files if file not in ignored)
                if rest.files:
                    self.rewrite(rest)
        return patches

    def search_path(self, batch: Batch) -> Iterator[Path]:
        """Yield the working directory and its parents, up to where the tool is installed.

        If the config sets ``cwd``, that is the only directory.
        """
        for directory in upwards(batch.cwd):
            yield directory
            is_top = batch.tree.top.is_relative_to(batch.tree.at_home(slashed(directory)))
            if is_top or batch.settings.cwd != "." or self._has_own_copy(batch, directory):
                return

    def _has_own_copy(self, batch: Batch, directory: Path) -> bool:
        """Return whether a package has its own copy of the tool.

        pnpm gives each package a link to the workspace's copy, which does not count.
        """
        package = Path(batch.tree.at_home(slashed(directory)))
        copy = package / "node_modules" / self.package
        if not copy.exists():
            return (package / "node_modules/.bin" / str(self.tool)).exists()
        return Path(slashed(copy.resolve()).partition("/node_modules/")[0]) not in package.parents

    def _by_package(self, batch: Batch) -> list[Batch]:
        settings, names = batch.settings, (self.ignore_file, *self.local_configs)
        values = (arg.rpartition("=")[2] for arg in settings.args)
        if settings.cwd != "." or any(
            value and os.path.exists(batch.cwd / value) for value in values
        ):
            return [batch]  # Relative paths in the arguments hold only in this directory.

        @cache
        def working_directory(directory: Path) -> Path:
            if batch.cwd not in directory.parents:
                return batch.cwd
            has_files = _is_package(directory) and any(
                (directory / name).exists() for name in names
            )
            if has_files or self._has_own_copy(batch, directory):
                return directory
            return working_directory(directory.parent)

        groups: dict[Path, list[str]] = {}
        for file in batch.files:
            groups.setdefault(working_directory(Path(batch.path(file)).parent), []).append(file)
        return [replace(batch.only(files), cwd=cwd) for cwd, files in groups.items()]

    def _ignored_elsewhere(self, batch: Batch) -> Iterator[tuple[str, Verdict]]:
        """Yield a skip for each file named by an outer ignore file that the tool will not read."""
        if any(word.partition("=")[0] in self.ignoring_options for word in batch.settings.args):
            return
        _, *outer = self.search_path(batch)
        for directory in outer:
            if directory not in (batch.root, outer[-1]) and not _is_package(directory):
                continue
            for name in self.ignore_files(batch):
                ignores = _read_ignore_file(directory / name)
                if not ignores:
                    continue
                skip = Skipped(f"ignored by {relpath(directory / name, batch.root)}")
                for file in batch.files:
                    if _is_ignored(Path(batch.path(file)).relative_to(directory), ignores):
                        yield file, skip


def _is_package(directory: Path) -> bool:
    return (directory / "package.json").exists()


def _read_ignore_file(file: Path) -> Globs:
    lines = split_lines(file.read_text("utf-8-sig", "replace")) if file.is_file() else ()
    return Globs((line.rstrip() for line in lines if line.strip() and line[0] != "#"), "gitignore")


def _is_ignored(path: Path, ignores: Globs) -> bool:
    directories = [f"{parent}/" for parent in path.parents[:-1]]
    return any(map(ignores.decide, (*directories, slashed(path))))


def is_before(batch: Batch, release: str) -> bool:
    """Return whether the tool is older than ``release``. An unknown version counts as new."""
    version = batch.version()
    return version is not None and version < (parse_version(release) or ())


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="defence-") as directory:
        yield Path(directory)


def run_to_file(batch: Batch, *args: str) -> tuple[Completed, str | None]:
    """Run the tool and return its report, or ``None`` if it wrote none.

    The report goes to a file, since configs and plugins print to standard output too.
    """
    with scratch() as directory:
        report = directory / "report.json"
        done = batch.run(*batch.settings.args, *args, "-o", slashed(report), *batch.args, ok=None)
        return done, report.read_text("utf-8", "replace") if report.exists() else None


def parse_report(batch: Batch, done: Completed, report: str | None, ok: Container[int]) -> Any:
    if report is None or done.code not in ok:
        raise fault(batch, done)
    return batch.json(done, report)


def fault(batch: Batch, done: Completed) -> ToolFault:
    stderr = re.sub(r"(?m)^ +at .*\n?", "", done.stderr)  # Drop the stack trace.
    return ToolFault(f"{batch.adapter.tool} {done._replace(stderr=stderr).describe()}")


def range_fix(text: str, fix: Any, description: str) -> Fix | None:
    """Convert a fix in the format of ESLint and stylelint."""
    if not fix:
        return None
    start, end = fix["range"]
    if start < 0:  # The fix is about the byte order mark.
        return Fix(description)
    return Fix(description, (edit_at(text, start, end, fix["text"], "utf-16"),))
