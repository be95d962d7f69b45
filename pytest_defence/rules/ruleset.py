"""The ``rules`` validator runs every rule that matches a file, on one read and one parse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.config.settings import RULES_DIRECTORY
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.model import NOT_CHECKED, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.rules.rule import Function, Rule, Structure
from pytest_defence.rules.search import Text, read_source
from pytest_defence.system.paths import normpath
from pytest_defence.system.signals import OutOfTime, time_limit
from pytest_defence.tree import Tree


class RunsRules(BuiltIn):
    """The base class of the ``rules`` and ``proof`` validators."""

    may_hang = True
    cacheable = True
    libraries = tuple(
        f"{__package__}.{name}" for name in ("rule", "search", "functions", "astgrep")
    )

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is not None:
            return
        yield from (rule.text for rule in self.rules)
        detectors = [rule.detector for rule in self.rules]
        if any(isinstance(detector, Structure) for detector in detectors):
            yield Path(batch.which("ast-grep"))
        scripts = [
            _locate(batch, detector.file)
            for detector in detectors
            if isinstance(detector, Function)
        ]
        if scripts:
            from pytest_defence.rules.purity import is_pure

            if not (batch.settings.cache or all(map(is_pure, scripts))):
                yield UNKNOWN
            yield from (_locate(batch, directory) for directory in self.rules[0].directories)
            yield from sorted({path for script in scripts for path in script.parent.glob("*.py")})


class RuleSet(RunsRules):
    name = "rules"
    summary = f"Files must keep the project's own rules, in {RULES_DIRECTORY}/."

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        # Rules with the same globs and types select the same files, so one of them will do.
        distinct = {
            (rule.match.patterns, rule.exclude.patterns, rule.types): rule for rule in self.rules
        }
        chosen = {file for rule in distinct.values() for file in rule.select(files, tree)}
        return [file for file in files if file in chosen]

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        applying: dict[str, list[Rule]] = {file: [] for file in batch.files}
        for rule in self.rules:
            for file in rule.select(batch.files, batch.tree):
                applying[file].append(rule)
        return apply(batch, {file: read_source(batch, file) for file in batch.files}, applying)


class Anywhere(RuleSet):
    """Runs its rules on every file that it is given, whether or not their globs match."""

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return list(files)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        texts = {file: read_source(batch, file) for file in batch.files}
        return apply(batch, texts, dict.fromkeys(texts, self.rules))


def one_by_one(whole: Validator | None, rules: Sequence[Rule]) -> dict[str, Validator]:
    """Make each rule an opt-in validator, so that its id selects it wherever a name can."""
    if whole is None or not isinstance(whole.adapter, RuleSet):
        return {}
    validators = {}
    for rule in rules:
        settings = whole.settings._replace(
            name=rule.id, summary=rule.summary, opt_in=True, stages=None
        )
        validators[rule.id] = Validator(whole.tree, settings, RuleSet([rule]), whole.name)
    return validators


def _locate(batch: Batch, name: str) -> Path:
    """Return the path of a rule's code in the checked tree, or else in the project."""
    root = batch.root if batch.tree.exists(name) else batch.home
    return Path(normpath(root / name))


def apply(
    batch: Batch, texts: Mapping[str, Text], rules: Mapping[str, Sequence[Rule]]
) -> dict[str, Verdict]:
    """Return a verdict for each text, which is clean only if all its rules ran to the end."""
    found: dict[str, list[Diagnostic]] = {file: [] for file in texts}
    verdicts: dict[str, Verdict] = {}
    for file, text in texts.items():
        outcome = _in_python(batch, file, text, rules[file])
        if isinstance(outcome, NoVerdict):
            verdicts[file] = outcome
        else:
            found[file] = outcome
    structural: dict[str, list[Rule]] = {}
    for file in sorted(texts.keys() - verdicts):
        if selected := [rule for rule in rules[file] if isinstance(rule.detector, Structure)]:
            structural[file] = selected
    if structural:
        from pytest_defence.rules.astgrep import BadPattern, scan

        try:
            for file, diagnostic in scan(batch, {f: texts[f].text for f in structural}, structural):
                found[file].append(diagnostic)
        except NotInstalled as absence:
            verdicts |= {file: _partial_verdict(found[file], str(absence)) for file in structural}
        except BadPattern as error:
            verdicts |= dict.fromkeys(structural, NoVerdict(f"{error.rule.file}: {error}"))
    for diagnostics in found.values():
        diagnostics.sort(key=lambda d: (d.line or 0, d.col or 0, d.code))
    return {file: verdicts.get(file) or verdict_of(found[file]) for file in texts}


def _partial_verdict(found: Sequence[Diagnostic], reason: str) -> Verdict:
    """Judge a file without ast-grep: the other rules can still fail it, but cannot pass it."""
    if not found:
        return Skipped(reason, unavailable=True)
    return Finding((*found, Diagnostic(f"some rules did not run: {reason}", code=NOT_CHECKED)))


def _in_python(
    batch: Batch, file: str, text: Text, rules: Sequence[Rule]
) -> list[Diagnostic] | NoVerdict:
    """Run the regex rules and the Python rules on one text."""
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
                        rule, _locate(batch, detector.file), detector.name, source
                    )
    except OutOfTime:
        return NoVerdict(f"the rule {running} timed out after {seconds:g} s", timeout=True)
    except (Exception, SystemExit) as error:
        return NoVerdict(f"the rule {running} raised {type(error).__name__}: {error}")
    return found
