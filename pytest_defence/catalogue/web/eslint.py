"""ESLint, with the project's own rules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, unconfigured, upwards
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue._positions import ecmascript_place
from pytest_defence.catalogue.web import _eslint_inputs
from pytest_defence.catalogue.web._eslint_files import added_by_config
from pytest_defence.catalogue.web._npm import (
    NpmTool,
    is_before,
    parse_report,
    range_fix,
    run_to_file,
    scratch,
)
from pytest_defence.errors import ToolFault
from pytest_defence.model import RUN_FIX, Diagnostic, NoVerdict, Severity, Skipped, Verdict

_RC = tuple(f".eslintrc{suffix}" for suffix in ("", ".js", ".cjs", ".json", ".yaml", ".yml"))
_NO_CONFIG = re.compile(r"couldn't find (?:an eslint\.config|a configuration file)")
_DESCRIPTION = re.compile(r"""\bdocs: \{\s*description:\s*(["'])(.+)\1""")
# Only a flat config on ESLint 9 or later has --stats. This says instead how each file is set up.
_FORMATTER = r"""
const home = `${require.main.path}/..`, api = require(home);
module.exports = async (results, metadata) => {
  const early = api.loadESLint ? null : require(`${home}/lib/unsupported-api`);  // Before 8.57.
  const ESLint = !early ? await api.loadESLint()
    : await early.shouldUseFlatConfig() ? early.FlatESLint : api.ESLint;
  const flat = early ? ESLint === early.FlatESLint : ESLint.configType === "flat";
  const options = require(`${home}/lib/options`);
  const given = (options.parse ? options : options(flat)).parse(process.argv);
  const eslint = new ESLint(flat
    ? { overrideConfigFile: given.config ?? (given.configLookup ? null : true) }
    : { overrideConfigFile: given.config, useEslintrc: given.eslintrc,
        resolvePluginsRelativeTo: given.resolvePluginsRelativeTo });
  for (const result of results) {
    const config = await eslint.calculateConfigForFile(result.filePath).catch(() => null);
    const rules = Object.values({ ...config?.rules, ...given.rule });
    result.ruled = rules.some((rule) => ![0, "off"].includes([rule].flat()[0]));
    result.foreign = !flat && !config?.parser && !given.parser && /\.[cm]?tsx?$|\.mjs$/.test(
      config?.parserOptions?.sourceType === "module"
        ? result.filePath.replace(/\.mjs$/, "") : result.filePath);
  }
  return JSON.stringify({ results, metadata });
};
"""


class Eslint(NpmTool):
    name = "eslint"
    package = "eslint"
    manifest_key = "eslintConfig"
    ignore_file = ".eslintignore"
    local_configs = _RC
    loading_options = ("--plugin", "--parser", "--parser-options", "--rulesdir")
    ignoring_options = ("--ignore-path", "--no-ignore")

    def also_checks(self, batch: Batch) -> Iterator[str]:
        return added_by_config(batch, (*self.markers, *_RC))

    def loaded_by(self, config: Path) -> Iterator[Input]:
        if config.name in self.markers:
            return _eslint_inputs.of_flat_config(config, self.manifest_key)
        return _eslint_inputs.of_eslintrc(config, self.manifest_key)

    def ignore_files(self, batch: Batch) -> Sequence[str]:
        return () if self._is_flat(batch) else (self.ignore_file,)

    def _is_flat(self, batch: Batch) -> bool:
        """Return whether ESLint looks for ``eslint.config.*``, and not for ``.eslintrc*``."""
        chosen = batch.getenv("ESLINT_USE_FLAT_CONFIG")
        if not is_before(batch, "9.0") or chosen in ("true", "false"):
            return chosen != "false" or not is_before(batch, "10.0")
        names = self.markers[:3]  # ESLint 8 reads no config that is written in TypeScript.
        return any((parent / name).exists() for parent in upwards(batch.cwd) for name in names)

    def explain(self, code: str, batch: Batch) -> str | None:
        """Return the one-line description that a built-in rule has in its source."""
        if not re.fullmatch(self.codes, code):
            return None
        for directory in Path(batch.which()).resolve().parents[:2]:  # pnpm's program is a script.
            for place in ("lib/rules", "eslint/lib/rules"):
                path = directory / place / f"{code}.js"
                line = _DESCRIPTION.search(path.read_text("utf-8")) if path.is_file() else None
                if line:
                    link = str(self.rule_url).replace("{code}", code)
                    return f"# {code} (eslint)\n\n{line[2]}.\n\nMore: {link}"
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def lint(self, batch: Batch) -> Mapping[str, Verdict]:
        with scratch() as directory:  # An uncached run deletes the cache file, wherever that is.
            flags = ["--format=json-with-metadata", "--stats"]
            if is_before(batch, "9.0") or not self._is_flat(batch):
                (directory / "formatter.cjs").write_text(_FORMATTER, "utf-8")
                flags = [f"--format={directory}/formatter.cjs"]
            done, text = run_to_file(batch, *flags, f"--cache-location={directory}/c")
        if done.code == 2 and _NO_CONFIG.search(done.stderr):
            return self._lint_by_config(batch)
        report = parse_report(batch, done, text, ok=(0, 1))
        rules = report["metadata"]["rulesMeta"]
        diagnostics: list[Diagnostic] = []
        unchecked: dict[str, Verdict] = {}
        entries = {batch.locate(entry["filePath"]): entry for entry in report["results"]}
        for file, entry in entries.items():
            if verdict := _unchecked(entry):
                unchecked[file] = verdict
            elif entry["messages"]:
                source = batch.text(file)
                diagnostics += [
                    _diagnostic(file, source, message, rules) for message in entry["messages"]
                ]
        strict = option(batch.settings.args, "--max-warnings") == "0"
        failing: tuple[Severity, ...] = ("error", "warning") if strict else ("error",)
        has_failure = any(diagnostic.severity in failing for diagnostic in diagnostics)
        if done.code and not unchecked and not has_failure:
            raise ToolFault(f"eslint reported no error, but {done.describe()}")
        return batch.judge(diagnostics, examined=entries, failing=failing) | unchecked

    def rewrite(self, batch: Batch) -> None:
        with scratch() as directory:
            done, text = run_to_file(
                batch, "--fix", "--format=json", f"--cache-location={directory}/c"
            )
        parse_report(batch, done, text, ok=(0, 1))

    def _lint_by_config(self, batch: Batch) -> dict[str, Verdict]:
        """Lint the files by their nearest config, since one file without any stops a run."""
        if self._is_flat(batch):
            return unconfigured(batch, "no eslint.config.js covers this file", self.markers)
        parts = list(map(batch.only, batch.by_nearest((*_RC, "package.json")).values()))
        if len(parts) == 1:
            return unconfigured(batch, "no ESLint config covers this file", _RC, self.manifest_key)
        return {file: verdict for part in parts for file, verdict in self.lint(part).items()}


def _unchecked(entry: Mapping[str, Any]) -> Verdict | None:
    """Return a verdict for a file that is in the report though no rule looked at it."""
    for message in entry["messages"]:
        if message.get("fatal") and not message.get("line"):
            return NoVerdict(f"eslint's parser failed: {message['message']}")
        if message.get("fatal") and entry.get("foreign"):
            return Skipped("ESLint's config has no parser for this kind of file")
        if not message.get("ruleId") and message["message"].startswith("File ignored"):
            return Skipped(f"eslint: {re.split('[.] +Use', message['message'])[0]}")
    passes = entry.get("stats", {}).get("times", {}).get("passes", ())
    if entry["messages"] or entry.get("ruled") or any(timing.get("rules") for timing in passes):
        return None
    return Skipped("no ESLint rule applies to this file")


def _diagnostic(file: str, text: str, message: Mapping[str, Any], rules: Any) -> Diagnostic:
    line, col = ecmascript_place(text, message.get("line") or 1, message.get("column") or 1)
    end_line = end_col = None
    if message.get("endLine"):
        end_line, end_col = ecmascript_place(text, message["endLine"], message["endColumn"] or 1)
    suggestions = [
        range_fix(text, offer["fix"], offer["desc"]) for offer in message.get("suggestions", ())
    ]
    return Diagnostic(
        msg=message["message"],
        line=line,
        col=col,
        code=SYNTAX if message.get("fatal") else message["ruleId"],
        severity="error" if message["severity"] == 2 else "warning",
        file=file,
        end_line=end_line,
        end_col=end_col,
        see_also=((rules.get(message["ruleId"]) or {}).get("docs") or {}).get("url"),
        fix=range_fix(text, message.get("fix"), RUN_FIX),
        suggestions=tuple(filter(None, suggestions)),
    )
