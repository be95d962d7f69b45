"""The ``rules`` validator: every rule that matches a file, on one read and one parse of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.config.settings import RULES_DIRECTORY
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.model import NOT_CHECKED, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.rules.rule import Function, Rule, Structure
from pytest_defence.rules.search import Text, read_source
from pytest_defence.system.signals import OutOfTime, time_limit
from pytest_defence.tree import Tree


class RunsRules(BuiltIn):
    """What the sweep and the proofs share."""

    may_hang = True
    cacheable = True
    libraries = tuple(
        f"{__package__}.{name}" for name in ("rule", "search", "functions", "astgrep")
    )

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        if config is not None:
            return
        yield from (rule.text for rule in self.rules)
        detectors = [rule.detector for rule in self.rules]
        if any(isinstance(each, Structure) for each in detectors):
            yield Path(batch.which("ast-grep"))
        if scripts := [
            _located(batch, each.file) for each in detectors if isinstance(each, Function)
        ]:
            yield _located(batch, RULES_DIRECTORY)
            yield from sorted({each for script in scripts for each in script.parent.glob("*.py")})


class RuleSet(RunsRules):
    name = "rules"
    summary = f"Files must keep the project's own rules, in {RULES_DIRECTORY}/."

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        alike = {(r.match.patterns, r.exclude.patterns, r.types): r for r in self.rules}
        chosen = {file for rule in alike.values() for file in rule.select(files, tree)}
        return [file for file in files if file in chosen]

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        applying: dict[str, list[Rule]] = {file: [] for file in batch.files}
        for rule in self.rules:
            for file in rule.select(batch.files, batch.tree):
                applying[file].append(rule)
        return apply(batch, {file: read_source(batch, file) for file in batch.files}, applying)


class Anywhere(RuleSet):
    """Its rules on whatever it is given, whether or not their globs match."""

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return list(files)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        texts = {file: read_source(batch, file) for file in batch.files}
        return apply(batch, texts, dict.fromkeys(texts, self.rules))


def one_by_one(whole: Validator | None, rules: Sequence[Rule]) -> dict[str, Validator]:
    """Each rule as an opt-in validator, so that its id selects it wherever a name can."""
    if whole is None or not isinstance(whole.adapter, RuleSet):
        return {}
    settings = {rule.id: replace(whole.settings, name=rule.id, opt_in=True) for rule in rules}
    return {r.id: Validator(whole.tree, settings[r.id], RuleSet([r]), whole.name) for r in rules}


def _located(batch: Batch, name: str) -> Path:
    """A rule's own code: as the checked tree has it, or from the project if it has none."""
    return batch.root / name if batch.tree.exists(name) else batch.home / name


def apply(
    batch: Batch, texts: Mapping[str, Text], rules: Mapping[str, Sequence[Rule]]
) -> dict[str, Verdict]:
    """A verdict for each text. It is clean only if every one of its rules ran to the end."""
    found: dict[str, list[Diagnostic]] = {file: [] for file in texts}
    verdicts: dict[str, Verdict] = {}
    for file, text in texts.items():
        outcome = _in_python(batch, file, text, rules[file])
        if isinstance(outcome, NoVerdict):
            verdicts[file] = outcome
        else:
            found[file] = outcome
    structural = {
        file: some
        for file in sorted(texts.keys() - verdicts)
        if (some := [rule for rule in rules[file] if isinstance(rule.detector, Structure)])
    }
    if structural:
        from pytest_defence.rules.astgrep import BadPattern, scan

        try:
            for file, said in scan(batch, {f: texts[f].text for f in structural}, structural):
                found[file].append(said)
        except NotInstalled as absence:
            verdicts |= {file: _partly(found[file], str(absence)) for file in structural}
        except BadPattern as error:
            verdicts |= dict.fromkeys(structural, NoVerdict(f"{error.rule.file}: {error}"))
    for said_of_file in found.values():
        said_of_file.sort(key=lambda said: (said.line or 0, said.col or 0, said.code))
    return {file: verdicts.get(file) or verdict_of(found[file]) for file in texts}


def _partly(found: Sequence[Diagnostic], reason: str) -> Verdict:
    """Without ast-grep, the other rules can still fail a file, but they cannot pass it."""
    if not found:
        return Skipped(reason, unavailable=True)
    return Finding((*found, Diagnostic(f"some rules did not run: {reason}", code=NOT_CHECKED)))


def _in_python(
    batch: Batch, file: str, text: Text, rules: Sequence[Rule]
) -> list[Diagnostic] | NoVerdict:
    found: list[Diagnostic] = []
    source, seconds = None, batch.settings.timeout / 2
    running = ""
    try:
        with time_limit(seconds):  # Before the engine would end the whole batch unexplained.
            for rule in rules:
                running, detector = rule.id, rule.detector
                if isinstance(detector, re.Pattern):
                    for match in text.matches(detector):
                        found.append(text.diagnostic(*match.span(), rule.id, rule.summary))
                elif isinstance(detector, Function):
                    from pytest_defence.rules import functions

                    source = source or functions.Source(file, text.text)
                    found += functions.call(
                        rule, _located(batch, detector.file), detector.name, source
                    )
    except OutOfTime:
        return NoVerdict(f"the rule {running} timed out after {seconds:g} s", timeout=True)
    except (Exception, SystemExit) as error:
        return NoVerdict(f"the rule {running} raised {type(error).__name__}: {error}")
    return found
