"""Runs ty once per project, with the project's own settings and environment."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.command import failing_severities
from pytest_defence.adapters.configs import (
    args_without,
    config_in,
    nearest_config,
    option,
    settings_in,
)
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.python._arguments import words_or_argument_file
from pytest_defence.catalogue.python._interpreters import environment
from pytest_defence.catalogue.python._program_inputs import interpreters, whole_program
from pytest_defence.catalogue.python._programs import turned_off
from pytest_defence.catalogue.python._project import dependencies
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    POSSIBLE_FIX,
    Diagnostic,
    NoVerdict,
    Patch,
    Severity,
    Skipped,
    Verdict,
    says_nothing,
)
from pytest_defence.system.process import Completed

_SECTIONS = {"ty.toml": "", "pyproject.toml": r"^\[tool\.ty\b"}
# These write, never end, hide the report, or repeat one of ours.
_DROPPED = (
    *("--fix", "--add-ignore", "--update-baseline", "--watch", "-W", "--exit-zero"),
    *("--quiet", "-q", "-qq", "--verbose", "-v", "-vv", "-vvv", "--force-exclude"),
)
_LOG = re.compile(r"(?m)^\S+ \S+ (?:DEBUG|INFO) .*\n")
_CHECKED = re.compile(r"(?m)^\S+ \S+ DEBUG Checking file '(.+)'$")
_IGNORED = re.compile(r"(?m)^\S+ \S+ DEBUG Ignoring (?:file|directory) ")
_WHOLE_FILE = re.compile(
    r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*?[ \t]*#\s*(?:ty|type):\s*ignore\b(?!\s*\[)"
)
_ANOTHER_PYTHON = r"(?m)'python':|^--(?:python|venv)(?:=|$)|environment\.python\b|\.venv"
_SEVERITIES: Mapping[str, Severity] = {"info": "info", "minor": "warning"}


class Ty(Adapter):
    name = "ty"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from dependencies(batch)
            yield from interpreters(batch)
            yield _user_config(batch)
            yield from filter(None, [_config(batch)])

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        settings = [settings_in(config, "ty") for config in (_config(batch), _user_config(batch))]
        batch.consulted(whole_program(batch, repr(settings), unlisted=_ANOTHER_PYTHON))
        done = _run(batch, "-vv", "--output-format=gitlab")
        checked = set(filter(None, map(batch.find, _CHECKED.findall(done.stderr))))
        excludes = _IGNORED.search(done.stderr)
        done = done._replace(stderr=_LOG.sub("", done.stderr))
        entries = batch.json(done)
        if done.code and not entries:
            raise ToolFault(f"ty gave no report. It {done.describe()}")
        diagnostics = [self._diagnostic(batch, entry) for entry in entries]
        if done.code == 2 and not any(
            diagnostic.code in ("io", "panic") for diagnostic in diagnostics
        ):
            raise ToolFault(f"ty {done.describe()}")
        lenient = _is_lenient(batch) or not done.code
        verdicts = batch.judge(
            diagnostics,
            examined=checked,
            otherwise=Skipped("ty's configuration excludes it") if excludes else None,
            failing=("error",)
            if lenient
            else ("error", "warning", *failing_severities(diagnostics)),
        )
        for diagnostic in diagnostics:
            if diagnostic.code in ("io", "panic") and diagnostic.file in verdicts:
                verdicts[diagnostic.file] = NoVerdict(
                    f"ty could not check the file: {diagnostic.msg}"
                )
        if _is_idle(batch):
            verdicts |= {
                file: idle(self) for file, verdict in verdicts.items() if says_nothing(verdict)
            }
        return turned_off(batch, verdicts, _WHOLE_FILE)

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            done = _run(batch, "--fix", "--output-format=concise")
        if done.code == 2:
            raise ToolFault(f"ty {done.describe()}")
        return patches

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"\w[\w-]*", code):
            return None
        done = batch.run("explain", "rule", code, ok=None)
        return done.stdout if done.code == 0 else None

    def explains(self, code: str, batch: Batch) -> bool:
        is_rule = code not in ("revealed-type", "io", "panic", *self.parse_errors)
        return is_rule and super().explains(code, batch)

    def _diagnostic(self, batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
        code, where = entry["check_name"], entry["location"]
        file = batch.find(where["path"])
        if file is None or file.endswith(".toml"):
            raise ToolFault(f"ty cannot check the project: {entry['description']}")
        begin, end = where["positions"]["begin"], where["positions"]["end"]
        return Diagnostic(
            msg=entry["description"].removeprefix(f"{code}: "),
            line=begin["line"],
            col=begin["column"],
            code=code,
            severity=_SEVERITIES.get(entry["severity"], "error"),
            file=file,
            end_line=end["line"],
            end_col=end["column"],
            fix=None if code in self.parse_errors else POSSIBLE_FIX,
            see_also=str(self.rule_url).format(code=code),
        )


def _run(batch: Batch, *flags: str) -> Completed:
    args = (*args_without(batch, _DROPPED, ("--output-format",)), *_python_option(batch))
    env = {"TY_LOG": None, "TY_UV": None}  # With TY_UV, it has uv install what a script needs.
    with words_or_argument_file(batch, batch.args) as files:
        return batch.run("check", *args, "--force-exclude", *flags, *files, ok=(0, 1, 2), env=env)


def _config(batch: Batch) -> Path | None:
    named = option(batch.settings.args, "--config-file") or batch.getenv("TY_CONFIG_FILE")
    return batch.cwd / named if named else nearest_config(batch.cwd, _SECTIONS)


def _user_config(batch: Batch) -> Path:
    return Path(batch.getenv("XDG_CONFIG_HOME") or "~/.config", "ty/ty.toml").expanduser()


def _setting(batch: Batch, table: str, key: str) -> Any:
    section = settings_in(_config(batch), "ty").get(table)
    return section.get(key) if isinstance(section, dict) else None


def _python_option(batch: Batch) -> list[str]:
    named = option(batch.settings.args, "--python", "--venv")
    if named or _setting(batch, "environment", "python"):
        return []
    python = environment(batch)
    return [f"--python={python}"] if python else []


def _is_idle(batch: Batch) -> bool:
    settings = settings_in(config_in(batch.cwd, _SECTIONS), "ty")
    rules = settings.get("rules", {})
    is_off = "all" in rules and all(level == "ignore" for level in rules.values())
    return is_off and not (settings.get("overrides") or batch.settings.args)


def _is_lenient(batch: Batch) -> bool:
    """Tell whether warnings pass, which the exit code cannot show when there are errors too."""
    args = batch.settings.args
    if "--error-on-warning" in args:
        return False
    if "--exit-zero-on-warning" in args:
        return True
    return _setting(batch, "terminal", "error-on-warning") is False
