"""The ``proof`` validator: a rule must fire on each Wrong example, and on no Right one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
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
        self._no_hazard: Severity = "error" if strict else "warning"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        yield from super().inputs(batch, config)
        yield self._no_hazard

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return list(filter(is_rule_file, files))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: _prove(batch, file, self._no_hazard) for file in batch.files}


def _prove(batch: Batch, file: str, no_hazard: Severity) -> Verdict:
    """The rule is read again, since this may be an edit to it that is not yet saved."""
    try:
        rule = parse_rule(batch.tree, file, batch.text(file))
    except UsageError as error:
        return problem(str(error).removeprefix(f"{batch.root / file}: "), None, code=UNPROVEN)
    if not any(each.section == "wrong" for each in rule.examples):
        why = f"{rule.id} has no '## Wrong' section with a code block, so nothing shows it firing"
        return problem(why, None, code=UNPROVEN)
    examples = {f"example{each.line}{_suffix(rule, each)}": each for each in rule.examples}
    texts = {name: Text(each.code) for name, each in examples.items()}
    failures = []
    for name, verdict in apply(batch, texts, dict.fromkeys(texts, (rule,))).items():
        example = examples[name]
        if not isinstance(verdict, Clean | Finding):
            return verdict
        if isinstance(verdict, Clean) and example.section == "wrong":
            why = f"{rule.id} does not fire on this Wrong example"
            failures.append(Diagnostic(why, example.line + 1, code=UNPROVEN))
        elif isinstance(verdict, Finding) and example.section == "right":
            said = verdict.diagnostics[0]
            why = f"{rule.id} fires on this Right example"
            failures.append(Diagnostic(why, example.line + (said.line or 1), said.col, UNPROVEN))
    if not specific_words(rule.prose) - specific_words(rule.summary):
        why = f"{rule.id} does not say why its pattern is a hazard. Say so above its examples"
        failures.append(Diagnostic(why, code=UNDOCUMENTED, severity=no_hazard))
    failed = any(each.severity == "error" for each in failures)
    return Finding(tuple(failures)) if failed else Clean(tuple(failures))


def _suffix(rule: Rule, example: Example) -> str:
    """An extension that the rule matches: the one that the fence names, or else the first."""
    endings = [re.search(r"\.\{?([\w,]+)\}?$", each) for each in rule.match.patterns]
    known = [each for ending in endings if ending for each in ending[1].split(",")]
    named = {"javascript": "js", "typescript": "ts"}.get(example.language, example.language)
    chosen = known[0] if known and named not in known else named
    return f".{chosen}" if chosen else ""
