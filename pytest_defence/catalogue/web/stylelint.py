"""stylelint, with the project's own rules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, text_of, unconfigured
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue.web._npm import (
    NpmTool,
    is_before,
    parse_report,
    range_fix,
    run_to_file,
    scratch,
)
from pytest_defence.errors import ToolFault
from pytest_defence.model import POSSIBLE_FIX, RUN_FIX, Diagnostic, Severity, Skipped, Verdict

_RULES = "https://stylelint.io/user-guide/rules/"
_CONFIG = re.compile(r"package\.json|.*stylelint(?:rc|\.config).*")
_SUFFIXES = ("json", "yaml", "yml", "js", "ts", "cjs", "mjs")
_SEARCH_SETTINGS = (
    *("package.json", "package.yaml"),
    *(f".config/config.{suffix}" for suffix in _SUFFIXES),
    *(f".config.{suffix}" for suffix in _SUFFIXES),  # Before stylelint 16.
)
"""The files in which cosmiconfig, which finds stylelint's config, can be told where to look."""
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
            yield from (batch.cwd / name for name in _SEARCH_SETTINGS)
        elif "cosmiconfig" in text_of(config):  # Then its config may have any name.
            yield UNKNOWN

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        flags = _FLAGS if is_before(batch, "16.19") else (*_FLAGS, "--compute-edit-info")
        with scratch() as directory:
            formatter = directory / "formatter.cjs"
            formatter.write_text(_FORMATTER, "utf-8")
            cache = f"--cache-location={directory}/cache"  # An uncached run deletes that file.
            done, text = run_to_file(batch, *flags, cache, f"--custom-formatter={formatter}")
        if text is None and "No configuration provided" in done.stderr + done.stdout:
            return self._lint_by_config(batch)
        entries = {
            batch.locate(entry["source"]): entry
            for entry in parse_report(batch, done, text, ok=(0, 2))
            if not entry.get("ignored")
        }
        diagnostics: list[Diagnostic] = []
        for file, entry in entries.items():
            diagnostics += _diagnostics(batch, file, entry)
        strict = option(batch.settings.args, "--max-warnings", "--mw") == "0"
        failing: tuple[Severity, ...] = ("error", "warning") if strict else ("error",)
        if done.code and not any(diagnostic.severity in failing for diagnostic in diagnostics):
            raise ToolFault(f"stylelint reported no error, but {done.describe()}")
        ignored = Skipped("stylelint's configuration ignores this file")
        verdicts = batch.judge(diagnostics, examined=entries, otherwise=ignored, failing=failing)
        idle = [
            file for file, entry in entries.items() if entry.get("idle") and not entry["warnings"]
        ]
        return verdicts | dict.fromkeys(idle, Skipped("no stylelint rule applies to this file"))

    def rewrite(self, batch: Batch) -> None:
        flags = () if any(word.startswith("--fix") for word in batch.settings.args) else ("--fix",)
        done, text = run_to_file(batch, *_FLAGS, *flags, "--formatter=json")
        parse_report(batch, done, text, ok=(0, 2))

    def _lint_by_config(self, batch: Batch) -> dict[str, Verdict]:
        """Lint the files by their nearest config, since one file without any stops a run."""
        configs = [name for name in self.config_files if _CONFIG.fullmatch(name)]
        parts = list(map(batch.only, batch.by_nearest(configs).values()))
        if len(parts) == 1:
            reason = "no stylelint config covers this file"
            return unconfigured(batch, reason, configs, self.manifest_key)
        return {file: verdict for part in parts for file, verdict in self.lint(part).items()}


def _diagnostics(batch: Batch, file: str, entry: Mapping[str, Any]) -> Iterator[Diagnostic]:
    if entry.get("fixing"):
        raise ToolFault("fix is on in stylelint's configuration, which hides all that it can mend")
    unknown = [
        warning
        for warning in entry["warnings"]
        if warning["text"].startswith(f"Unknown rule {warning['rule']}")
    ]
    if faults := [*entry["invalidOptionWarnings"], *unknown]:
        raise ToolFault(f"stylelint's configuration is wrong: {faults[0]['text']}")
    for warning in (*entry["warnings"], *entry["parseErrors"]):
        rule = warning.get("rule") or "CssSyntaxError"
        line, end_line = warning["line"], warning.get("endLine")
        # Only some rules give their edits, and none before 16.19. Not all fix every finding.
        fix = POSSIBLE_FIX if rule in entry["fixable"] else None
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
            see_also=warning.get("url") or _rule_url(rule),
            fix=range_fix(batch.text(file), edits, RUN_FIX) if edits else fix,
        )


def _rule_url(rule: str) -> str | None:
    """Return the page of a built-in rule.

    A plugin's rules have a slash, and stylelint's reports about comments start with dashes.
    """
    bundled = rule[0].islower() and "/" not in rule
    return _RULES + rule if bundled else None
