"""Runs pylint beside each of the project's configs, with the project's packages."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.configs import (
    args_without,
    by_config,
    config_in,
    option,
    read_data,
    read_ini,
    settings_in,
    text_of,
)
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue.python._program_inputs import interpreters, whole_program
from pytest_defence.catalogue.python._programs import import_path, project_copy_of_tool
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    SILENT,
    Diagnostic,
    NoVerdict,
    Severity,
    Skipped,
    Verdict,
    says_nothing,
)
from pytest_defence.system.process import Completed

_SECTIONS = {
    "pylintrc": "",
    "pylintrc.toml": r"^\[tool\.pylint",
    ".pylintrc": "",
    ".pylintrc.toml": r"^\[tool\.pylint",
    "pyproject.toml": r"^\[tool\.pylint",
    "setup.cfg": r"^\[pylint",
    "tox.ini": r"^\[pylint",
}
_FLAGS = ("--output-format=json", "--reports=n", "--persistent=n", "--enable=file-ignored")

_EXIT_ZERO = re.compile(r"(?mi)^\s*(?:--exit-zero$|exit[-_]zero\s*[=:]\s*\W?(?:y|true|1))")
_FAIL_ON = re.compile(r"(?m)^\s*(?:--)?fail[-_]on\s*[=:\n](\s*\[[^]]*|.*(?:\n[ \t]+[^=\n]*$)*)")
_ALL_OFF = re.compile(r"""(?m)^\s*(?:--)?disable\s*[=:\n][\s["']*all\b(?!-)""")
_SOME_ON = re.compile(r"""(?m)^\s*(?:-e|--enable|enable\s*[=:](?:[ \t["']|\n[ \t])*\w)""")
# A hook or a plugin may read anything.
_RUNS_CODE = r"""(?:init.hook|load.plugins)["']?[ \t]*[=:\n][ \t]*(?:\n[ \t]+)?[^\s]"""
_FINDS_STUBS: tuple[int, ...] = (3, 2)
_RULES = "https://pylint.readthedocs.io/en/stable/user_guide/messages/{type}/{symbol}.html"


class Pylint(Adapter):
    name = "pylint"

    def also_checks(self, batch: Batch) -> list[str]:
        return [file for file in batch.files if file.endswith(".pyi") and walks(batch)]

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from dependencies(batch)
            yield from interpreters(batch)
            yield from _user_configs(batch)
        settings = _settings_text(config) if config else "\n".join(batch.settings.args)
        if re.search(_RUNS_CODE, settings):
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        parts = [batch] if _named_config(batch) else list(by_config(batch, _SECTIONS))
        configs = (*map(_config, parts), *_user_configs(batch))
        settings = "\n".join(map(_settings_text, configs))
        batch.consulted(whole_program(batch, settings, unlisted=_RUNS_CODE))
        return {file: verdict for part in parts for file, verdict in _check(part).items()}

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"\w[\w-]*", code):
            return None
        text = batch.run(f"--rcfile={os.devnull}", f"--help-msg={code}", ok=None).stdout
        return text if text.startswith(":") else None


def _named_config(batch: Batch) -> str | None:
    return option(batch.settings.args, "--rcfile")


def _config(batch: Batch) -> Path | None:
    named = _named_config(batch)
    return batch.cwd / named if named else config_in(batch.cwd, _SECTIONS)


def _user_configs(batch: Batch) -> list[Path]:
    """List the configs that pylint falls back on."""
    names = (batch.getenv("PYLINTRC"), "~/.pylintrc", "~/.config/pylintrc", "/etc/pylintrc")
    return [batch.cwd / os.path.expanduser(name) for name in names if name]


def _settings_text(config: Path | None) -> str:
    """Return pylint's own part of a config, without comments."""
    if config and config.name == "pyproject.toml":
        return repr(settings_in(config, "pylint"))
    if config and config.name in ("setup.cfg", "tox.ini"):
        sections = read_ini(config)
        return repr([keys for name, keys in sections.items() if name.startswith("pylint")])
    return re.sub(r"(?m)^\s*#.*", "", text_of(config))


def _check(batch: Batch) -> dict[str, Verdict]:
    settings = "\n".join((text_of(_config(batch)), *batch.settings.args))
    missed = dict(_missed_by_a_walk(batch)) if walks(batch) else {}
    batch = batch.only(file for file in batch.files if file not in missed)
    verdicts = _judge(batch, _run(batch), settings) if batch.files else {}
    if _ALL_OFF.search(settings) and not _SOME_ON.search(settings):
        for file, verdict in verdicts.items():
            if says_nothing(verdict) and "enable" not in batch.text(file):
                verdicts[file] = idle(batch.adapter)
    return verdicts | missed


def _missed_by_a_walk(batch: Batch) -> Iterator[tuple[str, Skipped]]:
    """Yield the files that pylint checks only if they are named, each with its verdict."""
    stubs = [file for file in batch.files if file.endswith(".pyi")]
    if stubs and (batch.version() or _FINDS_STUBS) < _FINDS_STUBS:
        skipped = Skipped("this release of pylint does not look for stubs", ignored=True)
        yield from ((stub, skipped) for stub in stubs)
    names = _listed(batch, "ignore", "CVS")
    patterns = _listed(batch, "ignore-patterns", "")
    paths = _listed(batch, "ignore-paths", "")
    for file in batch.files:
        for directory in PurePosixPath(batch.arg(file)).parents[:-1]:
            with contextlib.suppress(re.error):  # pylint will say so.
                if (
                    directory.name in names
                    or any(re.match(pattern, directory.name) for pattern in patterns)
                    or any(re.match(pattern, str(directory)) for pattern in paths)
                ):
                    yield file, Skipped(f"pylint ignores {directory}", ignored=True)


def _listed(batch: Batch, key: str, default: str) -> list[str]:
    """Return the items of one of pylint's options, from ``args`` or else from its config."""
    config = _config(batch)
    tables: list[Any] = []
    if config and config.suffix == ".toml":
        document = read_data(config) or {}
        settings = document.get("tool", {}).get("pylint", {})
        tables = [settings, *settings.values()]
    elif config:
        sections, is_shared = read_ini(config), config.name in ("setup.cfg", "tox.ini")
        tables = [keys for name, keys in sections.items() if "pylint" in name or not is_shared]
    values = [table[key] for table in tables if isinstance(table, dict) and key in table]
    value = option(batch.settings.args, f"--{key}") or [default, *values][-1]
    items = value if isinstance(value, list) else re.split(r",(?![^{]*\})", str(value))
    return [word for item in items if (word := str(item).strip())]


def _run(batch: Batch) -> Completed:
    args = args_without(batch, (), ("--output", "--output-format", "-f"))
    program = project_copy_of_tool(batch)
    if not program and (path := import_path(batch)):  # Last, so that its own packages still load.
        args.append(f"--init-hook=import sys; sys.path += {path!r}")
    env = {"PYLINTHOME": str(batch.cache_dir), "PYTHONDONTWRITEBYTECODE": "1"}
    return batch.run(*args, *_FLAGS, *batch.args, tool=program, ok=range(33), env=env)


def _judge(batch: Batch, done: Completed, settings: str) -> dict[str, Verdict]:
    if done.stdout.startswith("No files to lint"):
        return dict.fromkeys(batch.files, SILENT)
    start = re.search(r"(?m)^\[", done.stdout)  # A hook or a plugin may print first.
    entries = batch.json(done, done.stdout[start.start() if start else 0 :])
    if done.code == 32 or (done.code and not entries):
        raise ToolFault(f"pylint gave no report. It {done.describe()}")
    fail_on = set(re.findall(r"[\w-]+", " ".join(_FAIL_ON.findall(settings))))
    diagnostics: list[Diagnostic] = []
    declined: dict[str, Verdict] = {}
    for entry in entries:
        file = batch.find(entry["path"])
        if entry["symbol"] in ("config-parse-error", "unrecognized-option", "bad-plugin-value"):
            raise ToolFault(f"pylint's configuration is wrong: {entry['message']}")
        if not (file and batch.has(file)):  # With an __init__.py, it takes the whole package.
            continue
        if entry["symbol"] == "file-ignored":
            declined[file] = Skipped("a comment turns pylint off for the whole file")
        elif entry["type"] == "fatal":
            declined[file] = NoVerdict(f"pylint could not check the file: {entry['message']}")
        else:
            diagnostics.append(_diagnostic(batch, file, entry, fail_on))
    # Under fail-under, it passes a program whose score is good enough.
    strict = done.code or _EXIT_ZERO.search(settings)
    failing: tuple[Severity, ...] = ("error", "warning") if strict else ("error",)
    examined = {str(diagnostic.file) for diagnostic in diagnostics}
    return batch.judge(diagnostics, examined=examined, otherwise=SILENT, failing=failing) | declined


def _diagnostic(batch: Batch, file: str, entry: Mapping[str, Any], fail_on: set[str]) -> Diagnostic:
    line, end_line, code = entry["line"], entry.get("endLine"), entry["message-id"]
    col, end_col = entry["column"], entry.get("endColumn")
    if entry["symbol"] != "syntax-error":  # Only that one's column is already 1-based.
        col += 1
    if end_line and end_col is not None:  # The range is a node's, which counts bytes.
        col = batch.column(file, line, col, "utf-8")
        end_col = batch.column(file, end_line, end_col + 1, "utf-8")
    else:
        col = col if line and col else None
        end_line = end_col = None
    severity: Severity = "info" if entry["type"] == "info" else "warning"
    if entry["type"] == "error" or fail_on & {entry["symbol"], code, code[0]}:
        severity = "error"
    return Diagnostic(
        msg=entry["message"],
        line=line or None,
        col=col,
        code=entry["symbol"],
        severity=severity,
        file=file,
        end_line=end_line,
        end_col=end_col,
        see_also=_RULES.format(**entry).replace("/info/", "/information/"),
    )
