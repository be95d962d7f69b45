"""``ast-grep scan``, with the rules that the project's ``sgconfig.yml`` names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._source import edit_at, read_data
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, NoVerdict, Severity, Skipped, Verdict

_ENTITY = re.compile(
    r"(?ms)^sg: entity\|file\|(.+?): (?:language=[^,\n]*,appliedRuleCount=(\d+)|skipped=(.+?))$"
)
_SEVERITIES: Mapping[str, Severity] = {"error": "error", "warning": "warning"}
_NO_RULE = Skipped("no ast-grep rule applies to it")


class AstGrep(ReadOnlyTool):
    name = "ast-grep"
    match = (
        "*.{py,pyi,js,mjs,cjs,jsx,ts,mts,cts,tsx,css,html,sh,bash,rb,php,lua}",
        "*.{c,h,cc,cpp,hpp,cs,go,rs,java,kt,scala,swift,ex,exs,hs}",
    )
    summary = "Source files must pass the project's ast-grep rules."
    clean_means = "no rule matched; ast-grep reads past syntax errors"
    tool = "ast-grep"
    packages = ("ast-grep-cli",)
    url = "https://ast-grep.github.io"
    detect = ("sgconfig.{yml,yaml}",)
    parallel = True
    markers = config_files = ("sgconfig.yml", "sgconfig.yaml")
    suppressions = (r"(?:#|//|/\*|--|<!--)\s*ast-grep-ignore\b",)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        if config and config.name in self.markers and isinstance(data := read_data(config), dict):
            places = (*(data.get("ruleDirs") or ()), *(data.get("utilDirs") or ()))
            yield from (config.parent / each for each in places)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        flags = ("--json=compact", "--inspect=entity")
        done = batch.run("scan", *batch.settings.args, *flags, *batch.args, ok=None)
        if "No ast-grep project configuration is found" in done.stderr:
            return dict.fromkeys(batch.files, Skipped("there is no sgconfig.yml to give it rules"))
        if done.code not in (0, 1) or "sg: summary|file: " not in done.stderr:
            words = re.sub(r"(?m)^sg: .*\n", "", done.stderr)
            raise ToolFault(f"ast-grep gave no report. It {done._replace(stderr=words).describe()}")
        said = [_diagnostic(batch, entry) for entry in batch.json(done)]
        if done.code == 1 and not said:
            raise ToolFault("ast-grep exited 1 and reported nothing")
        entities = [(batch.locate(path), *rest) for path, *rest in _ENTITY.findall(done.stderr)]
        examined = [file for file, rules, _ in entities if rules and int(rules)]
        return batch.judge(said, examined=examined, otherwise=_NO_RULE) | {
            file: Skipped("it is empty")
            if why == "emptyFile"
            else NoVerdict(f"ast-grep did not read the file: {why}")
            for file, _, why in entities
            if why
        }


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    file, start, end = batch.locate(entry["file"]), entry["range"]["start"], entry["range"]["end"]
    hints = [Fix(entry["note"])] if entry.get("note") else []
    if entry.get("replacement") is not None:
        text, span = batch.read(file).decode(), entry["replacementOffsets"]
        edit = edit_at(text, span["start"], span["end"], entry["replacement"], "utf-8")
        hints.insert(0, Fix("apply the rule's fix", (edit,)))
    return Diagnostic(
        msg=entry["message"] or entry["ruleId"],
        line=start["line"] + 1,
        col=start["column"] + 1,
        code=entry["ruleId"],
        severity=_SEVERITIES.get(entry["severity"], "info"),
        file=file,
        end_line=end["line"] + 1,
        end_col=end["column"] + 1,
        suggestions=tuple(hints),
    )
