"""Run a project rule alone: on its own examples, or on a file.

A rule is proved when it fires on every Wrong example and on no Right one. On a FILE
it runs whatever its globs say, and nothing in the record hides what it finds.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_defence.cli.terminal import painter
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Target
from pytest_defence.engine.run import Tally
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import Clean, Finding, Pair, Result
from pytest_defence.reports import text
from pytest_defence.rules import RULES_DIRECTORY
from pytest_defence.rules.base import OwnAdapter, OwnValidator
from pytest_defence.rules.proof import Proof
from pytest_defence.rules.rule import Rule
from pytest_defence.rules.ruleset import Anywhere
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Project

_EPILOG = """\
examples:
  defence prove                              every rule, on its examples
  defence prove shop.no-float-money          one rule
  defence prove shop.no-float-money cart.py  one rule, on this file

exit status:
  0  proved; or, on a FILE, the rule does not fire
  1  not proved, or not run; or, on a FILE, the rule fires
  2  a mistake in a rule or on the command line"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("id", nargs="?", metavar="ID", help="a rule; all of them by default")
    parser.add_argument("file", nargs="?", metavar="FILE", help="code to run it on, from anywhere")


def run(args: argparse.Namespace) -> int:
    project = Project.load(Path.cwd())
    rules = [rule for rule in project.rules if args.id in (None, rule.id)]
    if not project.rules:
        raise UsageError(f"there are no rules in {project.root / RULES_DIRECTORY}")
    if not rules:
        advice = suggest(args.id, [rule.id for rule in project.rules])
        raise UsageError(f"no rule has the id {args.id!r}. {advice}")
    if args.file is not None:
        return _on_file(project, rules[0], args.file)
    tally = _check(project, Proof(rules), [rule.file for rule in rules])
    for rule, result in zip(rules, tally.results, strict=True):
        wrong = sum(each.section == "wrong" for each in rule.examples)
        right = len(rule.examples) - wrong
        proof = f"fires on {plural(wrong, 'Wrong example')}, and not on {right} Right"
        _show(result, tally, f"{rule.id}: proved: it {proof}")
    return int(len(tally.having("clean")) < len(rules))


def _on_file(project: Project, rule: Rule, argument: str) -> int:
    path = Target.parse(argument, Path.cwd()).path.resolve()
    if not path.is_file():
        raise UsageError(f"{flatten(argument)} is not a file")
    if not path.is_relative_to(project.root):
        project = project.mirrored_at(path.parent)
    file = path.relative_to(project.root).as_posix()
    tally = _check(project, Anywhere([rule]), [file])
    _show(tally.results[0], tally, f"{rule.id} does not fire on {tally.shown(file)}")
    return int(not tally.having("clean"))


def _check(project: Project, adapter: OwnAdapter, files: Sequence[str]) -> Tally:
    """With no record and no cache: the answer is the rule's own, and from now."""
    validator = OwnValidator.of(adapter, project.config)
    alone = replace(project, validators={adapter.name: validator}, record=None)
    pairs = [Pair(file, adapter.name) for file in files]
    plan = Plan(pairs, 0, frozenset(), no_cache=True)
    return Tally(alone, plan, Path.cwd(), [*alone.check(plan)])


def _show(result: Result, tally: Tally, if_clean: str) -> None:
    verdict = result.verdict
    if isinstance(verdict, Clean):
        print(if_clean)
    elif isinstance(verdict, Finding):
        print("\n".join(text.describe(result, tally.shown, painter())))
    else:
        print(f"{tally.shown(result.pair.path)}: NOT CHECKED: {flatten(verdict.reason)}")
