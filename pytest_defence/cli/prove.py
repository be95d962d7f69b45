"""Run a project rule alone: on its own examples, or on a file.

A rule is proved when it fires on every Wrong example and on no Right one. On a FILE
it runs whatever its globs say, and nothing in the record hides what it finds.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.hosts import RuleHost
from pytest_defence.catalogue import bundled
from pytest_defence.catalogue.hygiene._checks import CHECKS
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.cli.terminal import painter
from pytest_defence.config.settings import RULES_DIRECTORY
from pytest_defence.config.table import Table
from pytest_defence.engine.request import Target
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import Clean, Finding, Result
from pytest_defence.project import Project
from pytest_defence.reports import text
from pytest_defence.rules.proof import Proof
from pytest_defence.rules.rule import Rule
from pytest_defence.rules.ruleset import Anywhere
from pytest_defence.system.paths import normpath
from pytest_defence.text import flatten, plural
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import Types
from pytest_defence.workspace import Workspace, tree_at

_EPILOG = """\
examples:
  defence prove                              every rule, on its examples
  defence prove shop.no-float-money          one rule
  defence prove shop.no-float-money cart.py  one rule, on this file
  defence prove defence.end-of-file cart.py  one of hygiene's checks, on this file

exit status:
  0  proved; or, on a FILE, the rule does not fire
  1  not proved, or not run; or, on a FILE, the rule fires
  2  a mistake in a rule or on the command line"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("id", nargs="?", metavar="ID", help="a rule; all of them by default")
    parser.add_argument("file", nargs="?", metavar="FILE", help="code to run it on, from anywhere")


def run(args: argparse.Namespace) -> int:
    project = Workspace.load(Path.cwd()).main
    if args.file is not None:
        validator = _hygiene_check(project, args.id) or _hosted_rule(project, args.id)
        if validator:
            return _on_file(project, args.id, validator, args.file)
    rules = [rule for rule in project.rules if args.id in (None, rule.id)]
    if args.id is None:
        for path, missing in project.missing_rules.items():
            raise UsageError(f"{project.root / path}: {missing.reason}")
    if not project.rules:
        raise UsageError(f"there are no rules in {project.root / RULES_DIRECTORY}")
    if not rules:
        advice = suggest(args.id, [rule.id for rule in project.rules])
        raise UsageError(f"no rule has the id {args.id!r}. {advice}")
    if args.file is not None:
        return _on_file(project, args.id, _validator_for(project, Anywhere(rules)), args.file)
    by_directory = groupby(rules, key=lambda rule: rule.base.directory if rule.base else ".")
    return max(_prove(project, directory, list(group)) for directory, group in by_directory)


def _prove(project: Project, directory: str, rules: Sequence[Rule]) -> int:
    """Prove the rules of the project or base in a directory, and return the exit status."""
    tree = project.tree.at(Path(normpath(project.root / directory)))
    by_file = {rule.file.removeprefix(f"{directory}/"): rule for rule in rules}
    in_place = [rule._replace(file=file, base=None) for file, rule in by_file.items()]
    prover = Proof(in_place, strict=project.config.suppressions == "strict")
    proofs = _check(project, tree, _validator_for(project, prover), list(by_file))
    for result in proofs.results:
        rule = by_file[result.pair.path]
        wrong = sum(example.section == "wrong" for example in rule.examples)
        right = len(rule.examples) - wrong
        proof = f"fires on {plural(wrong, 'Wrong example')}, and not on {right} Right"
        _show(result, proofs, f"{rule.id}: proved: it {proof}")
    return int(len(proofs.having("clean")) < len(rules))


def _hygiene_check(project: Project, identifier: str) -> Validator | None:
    """Return a validator that runs one hygiene check on any file, with the project's options."""
    name = identifier.removeprefix("defence.")
    if name == identifier or name not in CHECKS:
        return None
    hygiene = project.validators.get(Hygiene.name)
    configured = hygiene.settings.options.get(name, {}) if hygiene else {}
    options = {**configured, "match": "*", "exclude": []}
    table = Table({"checks": [name], "options": {name: options}}, project.root)
    return _validator_for(project, bundled(Hygiene.name).configured(table))


def _hosted_rule(project: Project, identifier: str) -> Validator | None:
    """Return the validator that hosts the rule with this identifier, set to run no other."""
    for validator in project.validators.values():
        if isinstance(host := validator.adapter, RuleHost):
            known = host.rules(project.tree, project.tree.files().files)
            if any(rule.id == identifier for rule in known):
                args = (*validator.settings.args, *host.args_for(identifier))
                return _unnarrowed(
                    replace(validator, settings=validator.settings._replace(args=args))
                )
    return None


def _validator_for(project: Project, adapter: Adapter) -> Validator:
    return _unnarrowed(project.with_validator(adapter).validators[adapter.name])


def _unnarrowed(validator: Validator) -> Validator:
    no_filters: dict[str, Any] = {"include": Globs(), "exclude": Globs(), "types": Types()}
    settings = validator.settings._replace(match=None, warn=False, **no_filters)
    return replace(validator, settings=settings)


def _on_file(project: Project, identifier: str, validator: Validator, argument: str) -> int:
    path = Target.parse(argument, tree_at()).path.resolve()
    if not path.is_file():
        raise UsageError(f"{flatten(argument)} is not a file")
    tree = project.tree
    if not path.is_relative_to(project.root):
        tree = tree.at(path.parent)
        tree.home = project.root  # Where the rule's own code is.
    file = path.relative_to(tree.root).as_posix()
    run = _check(project, tree, validator, [file])
    if not run.results:
        raise UsageError(f"{identifier} does not check a file like {run.shown(file)}")
    _show(run.results[0], run, f"{identifier} does not fire on {run.shown(file)}")
    return int(not run.having("clean"))


def _check(project: Project, tree: Tree, validator: Validator, files: Sequence[str]) -> Run:
    """Check files with no exclude, record or cache, so that the answer is the rule's own."""
    config = project.config._replace(exclude=Globs())
    validators = {**project.validators, validator.name: validator}
    workspace = Workspace({"": replace(project, config=config, validators=validators, record=None)})
    options = {"cwd": Path.cwd(), "select": (validator.name,), "no_cache": True}
    return workspace.run(workspace.plan_edit(tree, files, **options))


def _show(result: Result, run: Run, if_clean: str) -> None:
    verdict = result.verdict
    if isinstance(verdict, Clean):
        print(if_clean, *text.describe(result, run.shown, painter()), sep="\n")
    elif isinstance(verdict, Finding):
        print("\n".join(text.describe(result, run.shown, painter())))
    else:
        print(f"{run.shown(result.pair.path)}: NOT CHECKED: {flatten(verdict.reason)}")
