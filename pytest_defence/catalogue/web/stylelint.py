"""stylelint, with the project's own rules."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.web._npm import (
    NpmTool,
    is_before,
    parsed,
    range_fix,
    run_to_file,
    scratch,
)
from pytest_defence.errors import ToolFault
from pytest_defence.model import PERHAPS, Diagnostic, Severity, Skipped, Verdict

_SCRIPTS = (".js", ".cjs", ".mjs", ".ts")
_RC = [f"stylelintrc{each}" for each in ("", ".json", ".yaml", ".yml", *_SCRIPTS)]
_CONFIGS = (
    "package.json",
    *(f"{place}{name}" for place in (".", ".config/") for name in _RC),
    *(f"stylelint.config{each}" for each in _SCRIPTS),
)
_RULES = "https://stylelint.io/user-guide/rules/"
_FLAGS = ("--allow-empty-input", "--no-cache")
# The JSON report, and what it leaves out: whether any rule is on for the file, and which can fix.
_FORMATTER = """
module.exports = (results) => JSON.stringify(results.map(({ _postcssResult, ...result }) => {
  const config = _postcssResult?.stylelint.config;
  const idle = config && Object.values(config.rules ?? {}).every((rule) => rule?.[0] == null);
  const fixable = Object.entries(_postcssResult?.stylelint.ruleMetadata ?? {})
    .filter(([name, rule]) => rule?.fixable && !config?.rules?.[name]?.[1]?.disableFix)
    .map(([name]) => name);
  return { ...result, fixing: config?.fix, idle, fixable };
}));
"""


class Stylelint(NpmTool):
    name = "stylelint"
    package = manifest_key = "stylelint"
    ignore_file = ".stylelintignore"
    loading_options = ("--custom-syntax",)
    ignoring_options = ("--ignore-path", "-i")

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:
            home = Path(batch.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
            yield from sorted(home.glob("stylelint/config*"))

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        flags = _FLAGS if is_before(batch, "16.19") else (*_FLAGS, "--compute-edit-info")
        with scratch() as directory:
            formatter = directory / "formatter.cjs"
            formatter.write_text(_FORMATTER, "utf-8")
            cache = f"--cache-location={directory}/cache"  # An uncached run deletes that file.
            done, text = run_to_file(batch, *flags, cache, f"--custom-formatter={formatter}")
        if text is None and "No configuration provided" in done.stderr + done.stdout:
            return self._where_configured(batch)
        entries = {
            batch.locate(entry["source"]): entry
            for entry in parsed(batch, done, text, ok=(0, 2))
            if not entry.get("ignored")
        }
        said = [each for file, entry in entries.items() for each in _said(batch, file, entry)]
        strict = option(batch.settings.args, "--max-warnings", "--mw") == "0"
        failing: tuple[Severity, ...] = ("error", "warning") if strict else ("error",)
        if done.code and not any(each.severity in failing for each in said):
            raise ToolFault(f"stylelint reported no error, but {done.describe()}")
        ignored = Skipped("stylelint's configuration ignores this file")
        verdicts = batch.judge(said, examined=entries, otherwise=ignored, failing=failing)
        idle = [
            file for file, entry in entries.items() if entry.get("idle") and not entry["warnings"]
        ]
        return verdicts | dict.fromkeys(idle, Skipped("no stylelint rule applies to this file"))

    def mend(self, batch: Batch) -> None:
        flags = () if any(word.startswith("--fix") for word in batch.settings.args) else ("--fix",)
        done, text = run_to_file(batch, *_FLAGS, *flags, "--formatter=json")
        parsed(batch, done, text, ok=(0, 2))

    def _where_configured(self, batch: Batch) -> dict[str, Verdict]:
        """One file without a config stops a run, so split the files by their nearest one."""
        parts = list(map(batch.only, batch.by_nearest(_CONFIGS).values()))
        if len(parts) == 1:
            return dict.fromkeys(batch.files, Skipped("no stylelint config covers this file"))
        return {file: verdict for part in parts for file, verdict in self.lint(part).items()}


def _said(batch: Batch, file: str, entry: Mapping[str, Any]) -> Iterator[Diagnostic]:
    if entry.get("fixing"):
        raise ToolFault("fix is on in stylelint's configuration, which hides all that it can mend")
    unknown = [w for w in entry["warnings"] if w["text"].startswith(f"Unknown rule {w['rule']}")]
    for fault in (*entry["invalidOptionWarnings"], *unknown):
        raise ToolFault(f"stylelint's configuration is wrong: {fault['text']}")
    for warning in (*entry["warnings"], *entry["parseErrors"]):
        rule = warning.get("rule") or "CssSyntaxError"
        line, end_line = warning["line"], warning.get("endLine")
        # Only some rules give their edits, and none before 16.19. Not all mend every finding.
        fix = PERHAPS if rule in entry["fixable"] else None
        edits = warning.get("fix")
        yield Diagnostic(
            msg=warning["text"].removesuffix(f" ({rule})"),
            line=line,
            col=batch.column(file, line, warning["column"], "utf-16"),
            code=rule,
            severity=warning.get("severity", "error"),
            file=file,
            end_line=end_line,
            end_col=end_line and batch.column(file, end_line, warning["endColumn"], "utf-16"),
            see_also=warning.get("url") or _page(rule),
            fix=range_fix(batch.text(file), edits, "run stylelint --fix") if edits else fix,
        )


def _page(rule: str) -> str | None:
    """A plugin's rules have a slash, and stylelint's reports about comments start with dashes."""
    bundled = rule[0].islower() and "/" not in rule
    return _RULES + rule if bundled else None
