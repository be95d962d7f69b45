"""Adding the validators that a project's rules, record and context call for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pytest_defence.config.settings import Config
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.rules import RECORD_FILE, RULES_DIRECTORY, has_region
from pytest_defence.rules.base import OwnAdapter, OwnValidator

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Record
    from pytest_defence.rules.rule import Rule


class Loaded(NamedTuple):
    validators: Mapping[str, Validator]
    rules: Sequence[Rule]
    record: Record | None


def govern(config: Config, configured: Mapping[str, Validator]) -> Loaded:
    """Each part is imported only by a project that uses it."""
    validators = dict(configured)

    def add(adapter: OwnAdapter) -> None:
        if adapter.name in validators:
            where = f"{config.source}: validators.{adapter.name}"
            raise UsageError(f"{where}: a built-in validator has this name. Choose another.")
        if (validator := OwnValidator.of(adapter, config)).settings.enabled:
            validators[adapter.name] = validator

    rules: Sequence[Rule] = ()
    if os.path.lexists(config.root / RULES_DIRECTORY):
        from pytest_defence.rules.proof import Proof
        from pytest_defence.rules.rule import load_rules
        from pytest_defence.rules.ruleset import RuleSet

        if rules := load_rules(config.root, taken=configured):
            add(RuleSet(rules))
            add(Proof(rules))
            validators.update((each.name, each) for each in _one_by_one(validators.get("rules")))
    if config.suppressions == "forbid":
        from pytest_defence.rules.suppressions import Suppressions

        add(Suppressions(configured.values()))
    if has_region(config):
        from pytest_defence.rules.context import ContextCheck, region

        add(ContextCheck(config.context_file, region(validators, rules)))
    record = None
    if os.path.lexists(config.root / RECORD_FILE):
        from pytest_defence.record.decisions import RecordCheck, load_record

        record = load_record(config.root, validators)
        add(RecordCheck())
    return Loaded(validators, rules, record)


def _one_by_one(whole: Validator | None) -> Iterator[Validator]:
    """Each rule as an opt-in validator, so that its id selects it wherever a name can."""
    from pytest_defence.rules.ruleset import RuleSet

    if whole and isinstance(whole.adapter, RuleSet):
        for rule in whole.adapter.rules:
            settings = replace(whole.settings, name=rule.id, opt_in=True)
            yield replace(whole, settings=settings, adapter=RuleSet([rule]), part_of=whole.name)
