"""``ast-grep scan``, with the rules that the project's ``sgconfig.yml`` names."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data, unconfigured
from pytest_defence.adapters.hosts import Hosted, RuleHost
from pytest_defence.catalogue._positions import edit_at
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, NoVerdict, Severity, Skipped, Verdict
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of

_ENTITY = re.compile(
    r"(?ms)^sg: entity\|file\|(.+?): (?:language=[^,\n]*,appliedRuleCount=(\d+)|skipped=(.+?))$"
)
_SEVERITIES: Mapping[str, Severity] = {"error": "error", "warning": "warning"}
_NO_RULE = Skipped("no ast-grep rule applies to it")


class AstGrep(RuleHost):
    name = "ast-grep"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        if config and config.name in self.markers and isinstance(data := read_data(config), dict):
            places = (*(data.get("ruleDirs") or ()), *(data.get("utilDirs") or ()))
            yield from (config.parent / place for place in places)

    def rules(self, tree: Tree, files: Collection[str]) -> Iterator[Hosted]:
        configs = sorted(file for file in files if os.path.basename(file) in self.markers)
        read = {config: dict(_rule_files(tree, config)) for config in configs}
        for config, rule_files in read.items():
            for file, hiding in rule_files.items():
                rivals = [
                    other
                    for other in configs
                    if _displaces(other, config) and file not in read[other]
                ]
                yield from _rules_in(tree, file, {"hidden_by": hiding, "displaced_by": rivals})

    def args_for(self, identifier: str) -> tuple[str, ...]:
        return (f"--filter=^{re.escape(identifier)}$", f"--error={identifier}")

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        flags = ("--json=compact", "--inspect=entity")
        done = batch.run("scan", *batch.settings.args, *flags, *batch.args, ok=None)
        if "No ast-grep project configuration is found" in done.stderr:
            return unconfigured(
                batch, "there is no sgconfig.yml to give it rules", ["sgconfig.yml"]
            )
        if done.code not in (0, 1) or "sg: summary|file: " not in done.stderr:
            stderr = re.sub(r"(?m)^sg: .*\n", "", done.stderr)
            raise ToolFault(
                f"ast-grep gave no report. It {done._replace(stderr=stderr).describe()}"
            )
        diagnostics = [_diagnostic(batch, entry) for entry in batch.json(done)]
        if done.code == 1 and not diagnostics:
            raise ToolFault("ast-grep exited 1 and reported nothing")
        entities = [(batch.locate(path), *rest) for path, *rest in _ENTITY.findall(done.stderr)]
        examined = [file for file, rules, _ in entities if rules and int(rules)]
        verdicts = batch.judge(diagnostics, examined=examined, otherwise=_NO_RULE)
        for file, _, reason in entities:
            if reason == "emptyFile":
                verdicts[file] = Skipped("it is empty")
            elif reason:
                verdicts[file] = NoVerdict(f"ast-grep did not read the file: {reason}")
        return verdicts


def _displaces(config: str, other: str) -> bool:
    """ast-grep reads only the nearest config, and prefers ``.yml``."""
    here, there = (path.rpartition("sgconfig")[0] for path in (config, other))
    return config > other if here == there else here.startswith(there)


def _rule_files(tree: Tree, config: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each rule file of a config, with whatever keeps ast-grep from loading it."""
    for settings in _documents(tree, config):
        places = settings.get("ruleDirs")
        if not isinstance(places, list):
            continue
        for place in places:
            directory = normpath(joinpath(os.path.dirname(config), str(place)))
            files = tree.everything_in(directory) if tree.kind(directory) == "directory" else []
            ignores = {
                path: Globs(
                    re.findall(r"(?m)^[^#\s](?:.*\S)?", tree.text_if_any(path)), "gitignore"
                )
                for path in files
                if os.path.basename(path) in (".ignore", ".gitignore")
            }
            for file in (path for path in files if path.endswith((".yml", ".yaml"))):
                hiding = [path for path, globs in ignores.items() if _hides(path, globs, file)]
                if os.path.islink(tree.home / file):
                    hiding.append("a symbolic link")
                yield file, hiding


def _hides(ignore_file: str, globs: Globs, file: str) -> bool:
    prefix = ignore_file.rpartition(".")[0]
    name = file.removeprefix(prefix)
    names = (name, *(f"{directory}/" for directory in directories_of([name])))
    return file.startswith(prefix) and any(map(globs.decide, names))


def _rules_in(tree: Tree, file: str, from_outside: Mapping[str, object]) -> Iterator[Hosted]:
    for rule in _documents(tree, file):
        limits = {key: rule.get(key) for key in ("files", "ignores")} | dict(from_outside)
        if (severity := rule.get("severity", "hint")) != "error":
            limits["severity"] = severity
        name, message = rule.get("id") or Path(file).stem, rule.get("message", "")
        limits = {key: value for key, value in limits.items() if value}
        yield Hosted(str(name), file, str(message), str(rule.get("note", "")), limits)


def _documents(tree: Tree, file: str) -> list[dict[str, Any]]:
    """Return a YAML file's mappings, or none if it is broken, which ast-grep will report."""
    import yaml

    with contextlib.suppress(yaml.YAMLError, RecursionError):
        loaded = yaml.load_all(tree.text_if_any(file), yaml.BaseLoader)
        return [document for document in loaded if isinstance(document, dict)]
    return []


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
