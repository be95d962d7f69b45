"""Runs Pyrefly once per project, with the project's own settings and environment."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.command import failing_severities
from pytest_defence.adapters.configs import (
    args_without,
    nearest_config,
    option,
    settings_in,
    text_of,
)
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.readers import severity_of
from pytest_defence.catalogue.python._arguments import words_or_argument_file
from pytest_defence.catalogue.python._interpreters import environment
from pytest_defence.catalogue.python._program_inputs import interpreters, whole_program
from pytest_defence.catalogue.python._programs import turned_off
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, NoVerdict, Skipped, Verdict

_SECTIONS = {"pyrefly.toml": "", "pyproject.toml": r"^\[tool\.pyrefly\b"}
_INTERPRETERS = (
    *("python-interpreter-path", "python-interpreter", "fallback-python-interpreter-name"),
    *("conda-environment", "skip-interpreter-query"),
)
_ANOTHER_PYTHON = r"interpreter|conda.environment|site.package.path|python_executable|venv"
# These write, or never end.
_DROPPED = (
    *("--suppress-errors", "--remove-unused-ignores", "--update-baseline", "--prune-baseline"),
    "--watch",
)
_COVERED = re.compile(r"(?m)^  Covered files:\n((?:    .*\n)*)")
_WHOLE_FILE = re.compile(
    r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*?[ \t]*"
    r"#\s*(?:pyrefly:\s*ignore-errors|type:\s*ignore)\b(?!\s*\[)"
)


class Pyrefly(Adapter):
    name = "pyrefly"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from dependencies(batch)
            yield from interpreters(batch)
            yield from filter(None, [_config(batch)])

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        config = _config(batch)
        settings = repr(settings_in(config, "pyrefly")) if config else _borrowed_settings(batch)
        batch.consulted(whole_program(batch, settings, unlisted=_ANOTHER_PYTHON))
        covered = _covered(batch, config) if config else batch.files
        wanted = batch.only(file for file in batch.files if file in covered)
        outside = Skipped("it is not among the files that Pyrefly's configuration covers")
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, outside)
        if wanted.files:
            verdicts |= self._check(wanted, config)
        return verdicts

    def _check(self, batch: Batch, config: Path | None) -> dict[str, Verdict]:
        args = args_without(batch, _DROPPED, ("-o", "--output", "--output-format", "--relative-to"))
        settings = settings_in(config, "pyrefly")
        given = {*settings, *(word.removeprefix("--").partition("=")[0] for word in args)}
        chosen = any(name.replace("_", "-") in _INTERPRETERS for name in given)
        if not chosen and (python := environment(batch)):
            args.append(f"--python-interpreter-path={python}")
        globs = (re.sub(r"[][*?]", r"[\g<0>]", arg) for arg in batch.args)
        with words_or_argument_file(batch, globs) as files:
            done = batch.run("check", *args, "--output-format=json", *files)
        if done.code and "No Python files matched" in done.stderr and len(batch.files) == 1:
            return dict.fromkeys(batch.files, SILENT)
        diagnostics = [self._diagnostic(batch, entry) for entry in batch.json(done)["errors"]]
        if done.code and not diagnostics:
            raise ToolFault(f"pyrefly gave no report. It {done.describe()}")
        # It shows nothing below a min-severity that is set, and fails on all that it then shows.
        strict = {"min-severity", "min_severity"} & given
        failing = failing_severities(diagnostics) if done.code else ("error",)
        verdicts = batch.judge(
            diagnostics,
            examined={str(diagnostic.file) for diagnostic in diagnostics},
            otherwise=SILENT,
            failing=("error", "warning", "info") if strict and done.code else failing,
        )
        for diagnostic in diagnostics:
            unread = diagnostic.code == "internal-error" or diagnostic.msg.startswith(
                "Failed to load "
            )
            if unread and diagnostic.file in verdicts:
                verdicts[diagnostic.file] = NoVerdict(
                    f"pyrefly could not check the file: {diagnostic.msg}"
                )
        return turned_off(batch, verdicts, _WHOLE_FILE)

    def _diagnostic(self, batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
        return Diagnostic(
            msg=entry["concise_description"],
            line=entry["line"],
            col=entry["column"],
            code=entry["name"],
            severity=severity_of(entry.get("severity")),
            file=batch.locate(entry["path"]),
            end_line=entry["stop_line"],
            end_col=entry["stop_column"],
            see_also=str(self.rule_url).format(code=entry["name"]),
        )


def _config(batch: Batch) -> Path | None:
    named = option(batch.settings.args, "-c", "--config") or batch.getenv("PYREFLY_CONFIG")
    return batch.cwd / named if named else nearest_config(batch.cwd, _SECTIONS)


def _borrowed_settings(batch: Batch) -> str:
    """Return mypy's and Pyright's settings, which it reads if it has none of its own."""
    pyproject = nearest_config(batch.cwd, ["pyproject.toml"])
    tables = [settings_in(pyproject, tool) for tool in ("mypy", "pyright")]
    return repr(tables) + text_of(nearest_config(batch.cwd, ["mypy.ini", "pyrightconfig.json"]))


def _covered(batch: Batch, config: Path) -> set[str]:
    """List the project's files, since Pyrefly applies no project-includes to those given."""
    done = batch.run("dump-config", f"--config={config}", "--max-files=all")
    lists = _COVERED.findall(done.stdout)
    if not lists and "No Python files matched" not in done.stderr:
        raise ToolFault(f"pyrefly did not list the project's files. It {done.describe()}")
    paths = re.findall(r"(?m)^    (.+)", "".join(lists))
    return set(filter(None, map(batch.find, paths)))
