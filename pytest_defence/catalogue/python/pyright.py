"""Runs pyright once for each program, with the project's own settings."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option, text_of, upwards
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.python import _pyright_inputs
from pytest_defence.catalogue.python._arguments import overflows
from pytest_defence.catalogue.python._interpreters import LEADING_TYPE_IGNORE, interpreter
from pytest_defence.catalogue.python._node_watch import watching
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Clean, Diagnostic, NoVerdict, Severity, Skipped, Verdict
from pytest_defence.system.paths import normpath
from pytest_defence.system.process import Completed
from pytest_defence.text import decode, without_json_comments

_QUOTED = r"""["']([^"']+)["']"""
_PATHS = re.compile(r"""\b(?:extends|extraPaths|stubPath)"?\s*[=:]\s*(\[[^]]*|["'][^"']*.)""")
_SEVERITIES: Mapping[str, Severity] = {"error": "error", "warning": "warning"}
_EXCLUDED = Skipped("pyright excludes it, by its configuration or as a hidden or vendored file")
_OFF = Skipped('typeCheckingMode is "off", and no rule is turned on for it', ignored=True)
_TURNS_ON = re.compile(r"#\s*pyright\s*:.*(?:\b(?:basic|standard|strict)\b|=\s*(?:true|error))")


class Pyright(Adapter):
    name = "pyright"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from dependencies(batch)
            yield from _pyright_inputs.declared(batch)
            if project := option(batch.settings.args, "-p", "--project"):
                yield from (batch.cwd / project / name for name in batch.adapter.config_files)
        elif config.suffix == ".json" or re.search(r"tool\.\w*pyright", text_of(config)):
            yield config.parent / "typings"
            for value in _PATHS.findall(text_of(config)):
                yield from (config.parent / path for path in re.findall(_QUOTED, value))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        config = self.config(batch)
        skipped = {
            file: reason for file in batch.files if (reason := _declined(batch, file, config))
        }
        batch = batch.only(file for file in batch.files if file not in skipped)
        if not batch.files:
            return skipped
        done = self.run(batch)
        report = batch.json(done)
        entries = report["generalDiagnostics"]
        if done.code == 1 and not entries:
            raise ToolFault("pyright exited 1 and reported nothing")
        # It names no clean file. Its count proves a lone one, unless the name is a wildcard.
        count = report["summary"]["filesAnalyzed"]
        lone = count == len(batch.files) == 1 and not re.search(r"[?*]", batch.files[0])
        diagnostics = [_diagnostic(batch, entry) for entry in entries]
        unreported = SILENT if count else _EXCLUDED
        verdicts = batch.judge(
            diagnostics,
            examined=(str(diagnostic.file) for diagnostic in diagnostics),
            otherwise=Clean() if lone else unreported,
            failing=self.failing(batch, config),
        )
        for entry in entries:
            if "could not be read" in entry["message"] and "rule" not in entry:
                verdicts[batch.locate(entry["file"])] = NoVerdict(entry["message"])
        if _is_off(config):
            passed = [file for file, verdict in verdicts.items() if isinstance(verdict, Clean)]
            verdicts |= {file: _OFF for file in passed if not _opts_in(batch, file, config)}
        return verdicts | skipped

    def config(self, batch: Batch) -> dict[str, Any]:
        """Read the config that the tool will use."""
        return _config(batch)

    def run(self, batch: Batch) -> Completed:
        """Run the tool, so that its standard output is a report in JSON."""
        return _run(batch)

    def failing(self, batch: Batch, config: Mapping[str, Any]) -> Sequence[Severity]:
        """Return the severities that fail a file."""
        return ("error", "warning") if "--warnings" in batch.settings.args else ("error",)


def _run(batch: Batch) -> Completed:
    args = batch.settings.args
    chosen = option(args, "--pythonpath", "--venvpath", "-v")
    python = () if chosen else ("--pythonpath", interpreter(batch))
    env = {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # Or PyPI's wrapper looks online for updates.
    files, listed = batch.args, None
    if overflows(batch, files):  # It splits its input at spaces, so a wildcard stands for each.
        files, listed = ["-"], os.fsencode("\n".join(files).replace(" ", "?"))
    with watching(batch) as watch:  # With a report in JSON, it does not say what it read.
        words = (*args, *python, "--outputjson", *files)
        done = batch.run(*words, stdin=listed, env=env | watch.variables)
        batch.consulted(_pyright_inputs.consulted(batch, watch))
    if complaint := re.search(r"(?m)^Config .*", done.stderr):
        raise ToolFault(f"pyright's configuration is wrong: {complaint[0]}")
    return done


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    file, rule = batch.locate(entry["file"]), entry.get("rule")

    def place(edge: str) -> tuple[int | None, int | None]:
        if "range" not in entry:
            return None, None
        line, units = entry["range"][edge]["line"] + 1, entry["range"][edge]["character"] + 1
        return line, batch.column(file, line, units, "utf-16")

    end_line, end_col = place("end")
    return Diagnostic(
        entry["message"].replace("\xa0", " "),
        *place("start"),
        code=rule,
        severity=_SEVERITIES.get(entry["severity"], "info"),
        file=file,
        end_line=end_line,
        end_col=end_col,
        see_also=rule and str(batch.adapter.rule_url).format(code=rule),
    )


def _declined(batch: Batch, file: str, config: Mapping[str, Any]) -> Skipped | None:
    """Return why pyright would not check a file. Its report counts an ignored file as checked."""

    def under(key: str) -> bool:
        return any(pattern.match(batch.path(file)) for pattern in config.get(key, ()))

    if under("ignore"):
        return Skipped("under `ignore` in pyright's configuration")
    if under("exclude") or re.search(r"/(?:\.[^./]|node_modules/)", batch.arg(file)):
        return _EXCLUDED
    if config.get("include") and batch.settings.match is None and not under("include"):
        return Skipped("not under `include` in pyright's configuration")
    if config.get("enableTypeIgnoreComments", True) and re.match(
        LEADING_TYPE_IGNORE, batch.text(file)
    ):
        return Skipped("a comment turns pyright off for the whole file")
    return None


def _is_off(config: Mapping[str, Any]) -> bool:
    tables = (config, *config.get("executionEnvironments", ()))
    levels = (level for table in tables for key, level in table.items() if key.startswith("report"))
    return config.get("typeCheckingMode") == "off" and all(
        level in (False, "none") for level in levels
    )


def _opts_in(batch: Batch, file: str, config: Mapping[str, Any]) -> bool:
    """Tell whether a file is to be checked whatever the mode."""
    is_strict = any(pattern.match(batch.path(file)) for pattern in config.get("strict", ()))
    return is_strict or bool(_TURNS_ON.search(batch.text(file)))


def _config(batch: Batch) -> dict[str, Any]:
    tool = batch.adapter.name
    directories = upwards(batch.cwd)
    if named := option(batch.settings.args, "-p", "--project"):
        project = Path(normpath(batch.cwd / named))
        if project.is_file():
            return _load(project, tool) or {}
        directories = (project,)
    paths = (directory / name for name in batch.adapter.config_files for directory in directories)
    configs = (_load(path, tool) for path in paths if os.path.isfile(path))
    return next((config for config in configs if config is not None), {})


def _load(path: Path, tool: str, seen: tuple[Path, ...] = ()) -> dict[str, Any] | None:
    """Read a config on top of what it extends, with its lists of paths as regular expressions."""
    try:
        text = decode(path.read_bytes())
        if path.suffix == ".toml":
            tables = tomli.loads(text).get("tool", {})
            config = tables.get(tool, tables.get("pyright"))
        else:
            config = json.loads(without_json_comments(text).strip() or "{}")
        if config is None:
            return None
        if not isinstance(config.get("strict"), list):  # pyright itself reports a wrong type.
            config.pop("strict", None)
        for key in {"include", "exclude", "ignore", "strict"}.intersection(config):
            config[key] = [_pattern(path.parent, spec) for spec in config[key]]
        base = Path(normpath(path.parent / config.get("extends", path)))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ToolFault(f"pyright cannot use {path}: {error}") from None
    inherited = None if base in (path, *seen) else _load(base, tool, (path, *seen))
    return {**(inherited or {}), **config}


def _pattern(directory: Path, spec: str) -> re.Pattern[str]:
    """Compile a glob into a pattern that matches a path and everything below it."""
    wildcards = {r"/\*\*": "(?:/[^/]+)*", r"\*": "[^/]*", r"\?": "[^/]"}
    escaped = re.escape(normpath(directory / spec))
    body = re.sub(r"/\\\*\\\*(?=/|$)|\\[*?]", lambda found: wildcards[found[0]], escaped)
    return re.compile(body + "(?:/|$)")
