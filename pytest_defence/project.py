"""One project: its config, and the validators, rules and record that this calls for."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.adapters.base import Adapter
from pytest_defence.config.settings import (
    LOCAL_FILE,
    LOCK_FILE,
    PARSERS,
    RECIPES_DIRECTORY,
    RECORD_FILE,
    REGION_START,
    RULES_DIRECTORY,
    Config,
    Settings,
)
from pytest_defence.config.trust import refuse_if_another_users
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import is_in_ci
from pytest_defence.engine.settle import Settler, finish
from pytest_defence.engine.validators import (
    BUILT_IN,
    BuiltIn,
    Validator,
    build_formatters,
    build_validators,
)
from pytest_defence.errors import UsageError
from pytest_defence.model import Finding, NoVerdict, Result, is_bare_pass
from pytest_defence.system.paths import normpath, relpath
from pytest_defence.text import flatten
from pytest_defence.tree import Tree

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Record
    from pytest_defence.rules.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Project:
    """A project's settings, and the ``tree`` that they were read from."""

    tree: Tree
    config: Config
    validators: Mapping[str, Validator]
    rules: Sequence[Rule] = ()
    record: Record | None = None
    missing_rules: Mapping[str, NoVerdict] = field(default_factory=dict)
    """The places whose rules could not be loaded, and why."""
    local: Collection[str] = ()
    """The names of the validators that one person has added."""

    @classmethod
    def load(cls, config: Config, tree: Tree, top: Path) -> Project:
        """Load the project that a config describes. ``top`` is the root of the workspace."""
        refuse_if_another_users(config)
        tree = tree.at(config.root, top)
        is_pinned = any(settings.packages for settings in config.validators)
        if is_pinned and (source := _settings_tree(tree, LOCK_FILE)):
            from pytest_defence.config.lock import with_lock

            config = with_lock(config, source)
        project = _with_built_ins(tree, config, build_validators(config, tree))
        if not is_in_ci() and (source := _settings_tree(tree, LOCAL_FILE)):
            project = _with_local(project, source)
        runners = {
            name: replace(validator, is_stopped_by=project.has_findings)
            for name, validator in project.validators.items()
            if validator.role == "runner"
        }
        return replace(project, validators={**project.validators, **runners})

    @property
    def root(self) -> Path:
        return self.config.root

    @property
    def shared(self) -> dict[str, Validator]:
        """The validators that everyone who works on the project has."""
        return {name: v for name, v in self.validators.items() if name not in self.local}

    @property
    def baselines(self) -> list[str]:
        """The baselines and the lock. No tool gets them, as spellers object to digests."""
        files = [baseline.file for baseline in self.record.baselines] if self.record else []
        if any(settings.packages for settings in self.config.validators):
            files.append(LOCK_FILE)
        return files

    @property
    def notices(self) -> list[str]:
        """The warnings that every run gives, since a commit seldom checks the record itself."""
        if not self.record:
            return []
        file = relpath(self.root / RECORD_FILE, self.tree.top)
        return [flatten(f"{file}: {notice}") for notice in self.record.notices()]

    @property
    def formatters(self) -> list[Validator]:
        """The rewriting commands that run in fixes and guarded edits, and in no sweep."""
        return build_formatters(self.config, self.tree)

    def settings(self) -> list[Path]:
        """Return the paths of the bases, plugins, recipes, rules and record."""
        modules = (getattr(sys.modules.get(name), "__file__", None) for name in self.config.plugins)
        plugins = (name for name in self.config.plugins if name.endswith(".py"))
        names = (
            *(str(base.table.source) for base in self.config.bases),
            *self.config.places(RECIPES_DIRECTORY),
            *self.config.places(RULES_DIRECTORY),
            *(rule.file for rule in self.rules),
            RECORD_FILE,
            *self.baselines,
            *plugins,
            *filter(None, modules),
        )
        return [Path(normpath(self.root / name)) for name in names]

    def settler(self, plan: Plan, *, eager: bool = False) -> Callable[[Result], Iterator[Result]]:
        """Return a function that takes a raw result, and yields the results that are now final.

        They come in the plan's order, except that the record's own is last, since it depends on
        the rest. With ``eager`` a finding comes at once, unless a record might yet accept it.
        """
        add = Settler(plan, eager=eager and not self.record).add
        if self.record is None:
            return lambda raw: (finish(result, plan) for result in add(raw))
        from pytest_defence.record.acceptance import Acceptance

        accept = Acceptance(self.record, plan).settle
        return lambda raw: (finish(final, plan) for result in add(raw) for final in accept(result))

    def settled(self, plan: Plan, raw: Sequence[Result]) -> list[Result]:
        """Return all that ``settler`` would yield, given a raw result for each pair at once."""
        results = Settler(plan).add_all(raw)
        if self.record and self.record.bears_on(results):
            from pytest_defence.record.acceptance import Acceptance

            results = Acceptance(self.record, plan).settle_all(results)
        return [r if is_bare_pass(r.verdict) else finish(r, plan) for r in results]

    def has_findings(self, plan: Plan, raw: Sequence[Result]) -> bool:
        """Return whether a finding is left once these raw results are settled."""
        settled = self.settled(plan.only(result.pair for result in raw), raw)
        return any(isinstance(final.verdict, Finding) for final in settled)

    def with_validator(self, adapter: Adapter) -> Project:
        """Return the project with one more validator, set up by its table in the config."""
        named = (settings for settings in self.config.validators if settings.name == adapter.name)
        validator = Validator(self.tree, next(named, Settings(adapter.name)), adapter)
        return replace(self, validators={**self.validators, adapter.name: validator})


def _with_built_ins(tree: Tree, config: Config, configured: Mapping[str, Validator]) -> Project:
    """Add what the rules, record and context call for. Each is imported only if it is used."""
    project = Project(tree, config, configured)

    def add(adapter: BuiltIn) -> Project:
        if adapter.name in configured:
            where = f"{config.source}: validators.{adapter.name}"
            raise UsageError(f"{where}: a built-in validator has this name. Choose another.")
        extended = project.with_validator(adapter)
        return extended if extended.validators[adapter.name].settings.enabled else project

    if any(_settings_tree(tree, place) for place in config.places(RULES_DIRECTORY)):
        from pytest_defence.rules.proof import Proof
        from pytest_defence.rules.rule import missing_rules, rules_of
        from pytest_defence.rules.ruleset import RuleSet, one_by_one

        if rules := rules_of(config, tree, taken=configured):
            project = add(RuleSet(rules))
            project = add(Proof(rules, strict=config.suppressions == "strict"))
            singly = one_by_one(project.validators.get("rules"), rules)
            project = replace(project, validators={**project.validators, **singly}, rules=rules)
        if all(settings.enabled for settings in config.validators if settings.name == "rules"):
            project = replace(
                project, missing_rules=missing_rules(tree.for_settings(RULES_DIRECTORY))
            )
    if config.suppressions != "allow":
        from pytest_defence.rules.suppressions import Suppressions

        project = add(Suppressions(configured.values()))
    if config.suppressions == "strict":
        from pytest_defence.rules.strict import Strict, without_own_exclusion

        project = add(Strict(config, project.validators, project.rules))
        project = replace(project, config=without_own_exclusion(config))
    if _has_region(tree, config.context_file):
        from pytest_defence.rules.context import ContextCheck, region

        expected = region(project.validators, project.rules)
        project = add(ContextCheck(config.context_file, expected))
    if source := _settings_tree(tree, RECORD_FILE):
        from pytest_defence.record.decisions import RecordCheck, load_record

        project = replace(project, record=load_record(source, project.validators))
        project = add(RecordCheck())
    return project


def _with_local(project: Project, source: Tree) -> Project:
    """Add one person's validators. They come last, so nothing that others share can see them."""
    from pytest_defence.config.local import read_local

    configured = (settings.name for settings in project.config.validators)
    taken = {*PARSERS, *BUILT_IN, "strict", *configured, *project.validators}
    local = read_local(project.config, source, taken)
    added = {n: v for n, v in build_validators(local, project.tree).items() if n not in taken}
    return replace(project, validators={**project.validators, **added}, local=tuple(added))


def _settings_tree(tree: Tree, name: str) -> Tree | None:
    """Return the tree that has these settings, if any does. A dangling link counts as present."""
    source = tree.for_settings(name)
    is_link = source.resolve(name) != normpath(source.root / name)
    return source if is_link or source.exists(name) else None


def _has_region(tree: Tree, file: str) -> bool:
    """Whether ``defence context`` has written to this file."""
    with contextlib.suppress(OSError):
        lines = tree.read(file).split(b"\n") if tree.kind(file) == "file" else []
        return REGION_START.encode() in map(bytes.rstrip, lines)
    return False
