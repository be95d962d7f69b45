"""The ``proof`` validator: a rule must fire on each Wrong example, and on no Right one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import problem
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, Diagnostic, Finding, Severity, Verdict
from pytest_defence.record.justification import specific_words
from pytest_defence.rules.rule import Example, Rule, is_rule_file, parse_rule
from pytest_defence.rules.ruleset import RunsRules, apply
from pytest_defence.rules.search import Text
from pytest_defence.tree import Tree

UNPROVEN = "defence.unproven-rule"
UNDOCUMENTED = "defence.undocumented"


class Proof(RunsRules):
    name = "proof"
    summary = "Each rule must fire on its Wrong examples, and on none of its Right ones."
    libraries = (*RunsRules.libraries, "pytest_defence.record.justification")

    def __init__(self, rules: Sequence[Rule], *, strict: bool = False) -> None:
        super().__init__(rules)
        self.own_files = [rule.file for rule in rules if not rule.base]
        self._undocumented_severity: Severity = "error" if strict else "warning"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        yield self._undocumented_severity

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return [file for file in files if is_rule_file(file, self.rules[0].directories)]

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _prove(batch, file, self._undocumented_severity) for file in batch.files}


def _prove(batch: Batch, file: str, undocumented_severity: Severity) -> Verdict:
    """Test a rule on its examples. It is parsed again, since this may be an unsaved edit."""
    try:
        rule = parse_rule(batch.tree, file, batch.text(file))
    except UsageError as error:
        return problem(str(error).removeprefix(f"{batch.root / file}: "), None, code=UNPROVEN)
    if not any(example.section == "wrong" for example in rule.examples):
        message = (
            f"{rule.id} has no '## Wrong' section with a code block, so nothing shows it firing"
        )
        return problem(message, None, code=UNPROVEN)
    examples = {
        f"example{example.line}{_suffix(rule, example)}": example for example in rule.examples
    }
    texts = {name: Text(example.code) for name, example in examples.items()}
    failures = []
    for name, verdict in apply(batch, texts, dict.fromkeys(texts, (rule,))).items():
        example = examples[name]
        if not isinstance(verdict, Clean | Finding):
            return verdict
        if isinstance(verdict, Clean) and example.section == "wrong":
            message = f"{rule.id} does not fire on this Wrong example"
            failures.append(Diagnostic(message, example.line + 1, code=UNPROVEN))
        elif isinstance(verdict, Finding) and example.section == "right":
            first = verdict.diagnostics[0]
            message = f"{rule.id} fires on this Right example"
            failures.append(
                Diagnostic(message, example.line + (first.line or 1), first.col, UNPROVEN)
            )
    if not specific_words(rule.prose) - specific_words(rule.summary):
        message = f"{rule.id} does not say why its pattern is a hazard. Say so above its examples"
        failures.append(Diagnostic(message, code=UNDOCUMENTED, severity=undocumented_severity))
    failed = any(failure.severity == "error" for failure in failures)
    return Finding(tuple(failures)) if failed else Clean(tuple(failures))


def _suffix(rule: Rule, example: Example) -> str:
    """Return an extension that the rule matches: the one that the fence names, or the first."""
    known: list[str] = []
    for pattern in rule.match.patterns:
        if ending := re.search(r"\.\{?([\w,]+)\}?$", pattern):
            known += ending[1].split(",")
    named = {"javascript": "js", "typescript": "ts"}.get(example.language, example.language)
    chosen = known[0] if known and named not in known else named
    return f".{chosen}" if chosen else ""
