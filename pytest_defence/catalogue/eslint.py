"""ESLint, with the project's own rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue._npm import (
    INSTALLED,
    NpmTool,
    parsed,
    range_fix,
    run_to_file,
    scratch,
)
from pytest_defence.catalogue._source import ecmascript_place, option
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Severity, Skipped, Verdict


class Eslint(NpmTool):
    """Not cached by default: type-aware and import rules read other files."""

    name = "eslint"
    match = "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
    summary = "JavaScript and TypeScript files must pass the project's ESLint rules."
    tool = "eslint"
    install = "npm install --save-dev eslint"
    markers = tuple(f"eslint.config.{each}" for each in ("js", "mjs", "cjs", "ts", "mts", "cts"))
    baselines = ("eslint-suppressions.json",)
    config_files = (*markers, *baselines, *INSTALLED)
    env_prefixes = ("ESLINT_",)
    suppressions = (
        r"(?://|/\*|<!--)\s*eslint-disable",
        r"/\*\s*eslint\s+[\"'\w@/-]+\s*:",
        r"/\*\s*(?:globals?|exported)\s+[\w$]+(?:\s*[:,][\s\w$:,]*)?\s*(?:\*/|--)",
    )

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        with scratch() as directory:  # An uncached run deletes the cache file, wherever that is.
            flags = ("--format=json-with-metadata", "--stats", f"--cache-location={directory}/c")
            done, text = run_to_file(batch, *flags)
        if done.code == 2 and "couldn't find an eslint.config" in done.stderr:
            return dict.fromkeys(batch.files, Skipped("no eslint.config.js covers this file"))
        report = parsed(batch, done, text, ok=(0, 1))
        rules = report["metadata"]["rulesMeta"]
        said: list[Diagnostic] = []
        unchecked: dict[str, Verdict] = {}
        entries = {batch.locate(entry["filePath"]): entry for entry in report["results"]}
        for file, entry in entries.items():
            if verdict := _unchecked(entry):
                unchecked[file] = verdict
            elif entry["messages"]:
                source = batch.text(file)
                said += [_diagnostic(file, source, each, rules) for each in entry["messages"]]
        strict = option(batch.settings.args, "--max-warnings") == "0"
        failing: tuple[Severity, ...] = ("error", "warning") if strict else ("error",)
        if done.code and not unchecked and not any(each.severity in failing for each in said):
            raise ToolFault(f"eslint reported no error, but {done.describe()}")
        return batch.judge(said, examined=entries, failing=failing) | unchecked


def _unchecked(entry: Mapping[str, Any]) -> Verdict | None:
    """The verdict for a file that has an entry though no rule looked at it."""
    for message in entry["messages"]:
        if message.get("fatal") and not message.get("line"):
            return NoVerdict(f"eslint's parser failed: {message['message']}")
        if not message["ruleId"] and message["message"].startswith("File ignored"):
            return Skipped(f"eslint: {message['message'].partition('. Use')[0]}")
    passes = entry.get("stats", {}).get("times", {}).get("passes", ())
    if entry["messages"] or any(each.get("rules") for each in passes):
        return None
    return Skipped("no ESLint rule applies to this file")


def _diagnostic(file: str, text: str, said: Mapping[str, Any], rules: Any) -> Diagnostic:
    line, col = ecmascript_place(text, said.get("line") or 1, said.get("column") or 1)
    end = said.get("endLine") and ecmascript_place(text, said["endLine"], said["endColumn"] or 1)
    offers = [range_fix(text, each["fix"], each["desc"]) for each in said.get("suggestions", ())]
    return Diagnostic(
        msg=said["message"],
        line=line,
        col=col,
        code=SYNTAX if said.get("fatal") else said["ruleId"],
        severity="error" if said["severity"] == 2 else "warning",
        file=file,
        end_line=end[0] if end else None,
        end_col=end[1] if end else None,
        see_also=((rules.get(said["ruleId"]) or {}).get("docs") or {}).get("url"),
        fix=range_fix(text, said.get("fix"), "run eslint --fix"),
        suggestions=tuple(filter(None, offers)),
    )
