"""markdownlint-cli."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, idle
from pytest_defence.adapters.configs import option, read_data
from pytest_defence.adapters.exclusions import hidden
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.web._npm import (
    NpmTool,
    fault,
    parse_report,
    run_to_file,
    scratch,
)
from pytest_defence.errors import ToolFault
from pytest_defence.model import RUN_FIX, Diagnostic, Edit, Fix, Skipped, Verdict, says_nothing
from pytest_defence.system.paths import normpath, relpath
from pytest_defence.text import position, split_lines

_CONFIGS = tuple(f".markdownlint.{suffix}" for suffix in ("jsonc", "json", "yaml", "yml"))
_TURNS_ON = re.compile(r"(?i)<!--\s*markdownlint-(?:enable|configure-file)")
# markdownlint never says what it read. This rule finds nothing, and names each file that it sees.
_WITNESS = """
const seen = [];
process.on("exit", () => require("fs").writeFileSync(`${__dirname}/seen`, JSON.stringify(seen)));
module.exports = {
  names: ["defence-witness"], description: "Names each file", tags: ["defence"], parser: "none",
  function: ({ name }) => { seen.push(name); },
};
"""


class Markdownlint(NpmTool):
    name = "markdownlint"
    manifest_key = "markdownlint"
    package = "markdownlint-cli"
    ignore_file = ".markdownlintignore"
    local_configs = (*_CONFIGS, ".markdownlintrc")
    loading_options = ("--rules", "-r")
    ignoring_options = ("--ignore-path", "-p")
    fixing_options = ("--fix", "-f")

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:
            yield from (Path("/etc/markdownlintrc"), Path("/etc/markdownlint/config"))
            for name in (".markdownlintrc", ".markdownlint/config", ".config/markdownlint"):
                yield Path(os.path.expanduser(f"~/{name}"))
            yield Path(os.path.expanduser("~/.config/markdownlint/config"))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        missed = set(hidden(batch) if {"-d", "--dot"}.isdisjoint(batch.settings.args) else ())
        skipped = Skipped("markdownlint passes over hidden files", ignored=True)
        rest = batch.only(file for file in batch.files if file not in missed)
        return {**super().check(rest), **dict.fromkeys(missed, skipped)}

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        with scratch() as directory:
            witness, log = directory / "witness.cjs", directory / "seen"
            witness.write_text(_WITNESS, "utf-8")
            flags = ("--rules", str(witness), "--enable", "defence-witness", "--json")
            done, text = run_to_file(batch, *flags, *self._config_flags(batch))
            seen = json.loads(log.read_bytes()) if log.exists() else None
        if seen is None or "Cannot read or parse config file" in done.stderr:
            raise ToolFault(f"markdownlint {done.describe()}")
        # A clean report is an empty file, and there is none if every file is ignored.
        if text == "" or (not seen and done.code == 0):
            text = "[]"
        diagnostics = [
            _diagnostic(batch, entry) for entry in parse_report(batch, done, text, ok=(0, 1))
        ]
        ignored = Skipped("markdownlint's configuration ignores this file")
        verdicts = batch.judge(diagnostics, examined=map(batch.locate, seen), otherwise=ignored)
        if self._is_idle(batch):
            for file, verdict in verdicts.items():
                if says_nothing(verdict) and not _TURNS_ON.search(batch.text(file)):
                    verdicts[file] = idle(self)
        return verdicts

    def rewrite(self, batch: Batch) -> None:
        done, text = run_to_file(batch, "--fix", "--json", *self._config_flags(batch))
        expected = (0, 1) if text else (0,)  # A crash exits 1 too, with no report.
        if done.code not in expected:
            raise fault(batch, done)

    def explain(self, code: str, batch: Batch) -> str | None:
        if re.fullmatch(r"MD\d{3}", code):
            for directory in Path(batch.which()).resolve().parents:
                for place in ("node_modules/markdownlint", "markdownlint"):
                    page = directory / place / "doc" / f"{code.lower()}.md"
                    if page.is_file():
                        return page.read_text("utf-8")
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def _is_idle(self, batch: Batch) -> bool:
        """Return whether the config turns every rule off. One that is a program is not read."""
        if option(batch.settings.args, "--enable"):
            return False
        named = option([*batch.settings.args, *self._config_flags(batch)], "-c", "--config")
        shared = (directory / ".markdownlintrc" for directory in self.search_path(batch))
        paths = [next(filter(Path.is_file, shared), None), batch.cwd / named if named else None]
        settings: dict[str, Any] = {}
        for path in filter(None, paths):
            settings |= _read_settings(path)
        rules = (value for key, value in settings.items() if key != "$schema")
        return "default" in settings and not any(map(_is_on, rules))

    def _config_flags(self, batch: Batch) -> list[str]:
        """Return flags that name the nearest config, since a broken one is otherwise ignored."""
        if not option(batch.settings.args, "-c", "--config"):
            for directory in self.search_path(batch):
                if found := [name for name in _CONFIGS if (directory / name).exists()]:
                    return ["--config", relpath(directory / found[0], batch.cwd)]
                if (directory / ".markdownlintrc").exists():
                    break
        return []


def _read_settings(path: Path, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Read a config and those that it extends.

    An ``extends`` that cannot be followed stays, and counts as a rule that is on.
    """
    settings = read_data(path)
    if not isinstance(settings, dict):
        settings = {"extends": True}
    base = Path(normpath(path.parent / str(settings.get("extends"))))
    if not base.is_file() or base in seen:
        return settings
    del settings["extends"]
    return _read_settings(base, (*seen, base)) | settings


def _is_on(rule: object) -> bool:
    return rule.get("enabled") is not False if isinstance(rule, dict) else bool(rule)


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    file, line = batch.locate(entry["fileName"]), entry["lineNumber"]
    col = end_col = None
    if entry["errorRange"]:
        start, length = entry["errorRange"]
        col, end_col = (
            batch.column(file, line, unit, "utf-16") for unit in (start, start + length)
        )
    return Diagnostic(
        msg=": ".join(filter(None, (entry["ruleDescription"], entry["errorDetail"]))),
        line=line,
        col=col,
        code=entry["ruleNames"][0],
        severity=entry.get("severity", "error"),
        file=file,
        end_line=end_col and line,
        end_col=end_col,
        see_also=entry["ruleInformation"],
        fix=_fix(batch, file, line, entry["fixInfo"]) if entry.get("fixInfo") else None,
    )


def _fix(batch: Batch, file: str, line: int, fix: Mapping[str, Any]) -> Fix:
    line = fix.get("lineNumber", line)
    start, length = fix.get("editColumn", 1), fix.get("deleteCount", 0)
    if length < 0:  # The whole line.
        text = batch.text(file)
        end = (line + 1, 1) if line < len(split_lines(text)) else position(text, len(text))
        edit = Edit(line, 1, end[0], end[1], "")
    else:
        col, end_col = (
            batch.column(file, line, unit, "utf-16") for unit in (start, start + length)
        )
        edit = Edit(line, col, line, end_col, fix.get("insertText", ""))
    return Fix(RUN_FIX, (edit,))
