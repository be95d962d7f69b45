"""What every entry point calls: load the project, plan a request over a tree, and run the plan."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_defence.config.load import load_config
from pytest_defence.config.settings import (
    RECORD_FILE,
    REGION_START,
    RULES_DIRECTORY,
    Config,
    Settings,
)
from pytest_defence.engine.execute import execute
from pytest_defence.engine.plan import Plan, make_plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.engine.settle import Settler, quote
from pytest_defence.engine.validators import BuiltIn, Validator, build_validators
from pytest_defence.errors import UsageError
from pytest_defence.model import Result
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Record
    from pytest_defence.rules.rule import Rule


def tree_at(cwd: str | os.PathLike[str] = ".", *, staged: bool = False) -> Tree:
    """The disk or git's index, with names that start from ``cwd``."""
    here = Path(os.path.realpath(cwd))
    if not staged:
        return Disk(here)
    from pytest_defence.tree.index import Index

    return Index(here)


@dataclass(frozen=True)
class Workspace:
    """A project's settings, and the ``tree`` that they were read from."""

    tree: Tree
    config: Config
    validators: Mapping[str, Validator]
    rules: Sequence[Rule] = ()
    record: Record | None = None

    @classmethod
    def load(cls, here: Tree | Path, targets: Sequence[Target] = ()) -> Workspace:
        """The project around ``here`` or, if that has no target or config, around the targets."""
        here = here if isinstance(here, Tree) else tree_at(here)
        config = load_config(here.root, here)
        paths = [target.path for target in targets]
        elsewhere = not any(path.is_relative_to(config.root) for path in paths)
        if paths and (elsewhere or config.source is None):
            shared = Path(os.path.commonpath(paths))
            theirs = load_config(
                shared if here.kind(shared) == "directory" else shared.parent, here
            )
            config = theirs if elsewhere or theirs.source else config
        tree = here.at(config.root)
        return _with_built_ins(tree, config, build_validators(config, tree))

    @property
    def root(self) -> Path:
        return self.config.root

    def plan(self, tree: Tree, request: Request) -> Plan:
        """The only maker of pairs."""
        return make_plan(self.config, self.validators, tree, request)

    def plan_edit(self, tree: Tree, files: Iterable[str], **request: Any) -> Plan:
        """The plan for the files of an edit, by their project-relative names."""
        targets = tuple(Target(tree.root / file) for file in files)
        return self.plan(tree, Request(self.root, targets, edit=True)._replace(**request))

    def run(
        self,
        plan: Plan,
        cancelled: Cancellation | None = None,
        progress: Callable[[], object] = lambda: None,
    ) -> Run:
        """Check every pair. ``progress`` is called as each is computed."""
        run, settle = Run(plan, [], bool(self.record)), self.settler(plan)
        with contextlib.closing(self.execute(plan, cancelled)) as results:
            for raw in results:
                progress()
                run.results += settle(raw)
        return run

    def execute(
        self, plan: Plan, cancelled: Cancellation | None = None, cores: int | None = None
    ) -> Generator[Result, None, None]:
        """What the tools say of each pair, in any order. Close the generator to stop them."""
        return execute(self.config, plan, cancelled, cores)

    def settler(self, plan: Plan, *, eager: bool = False) -> Callable[[Result], Iterator[Result]]:
        """A function that takes each raw result, and yields whichever results are final by then.

        They come in the plan's order, except that the record's own is last, since it depends on
        the rest. With ``eager`` a finding comes at once, unless a record might yet accept it.
        """
        add, tree = Settler(plan, eager=eager and not self.record).add, plan.tree
        if self.record is None:
            return lambda raw: (quote(each, tree) for each in add(raw))
        from pytest_defence.record.acceptance import Acceptance

        accept = Acceptance(self.record, plan).settle
        return lambda raw: (quote(final, tree) for each in add(raw) for final in accept(each))

    def with_validator(self, adapter: BuiltIn) -> Workspace:
        """With one more, set up as its table in the config says, if it has one."""
        named = (each for each in self.config.validators if each.name == adapter.name)
        validator = Validator(self.tree, next(named, Settings(adapter.name)), adapter)
        return replace(self, validators={**self.validators, adapter.name: validator})


def _with_built_ins(tree: Tree, config: Config, configured: Mapping[str, Validator]) -> Workspace:
    """Add what the rules, record and context call for. Each is imported only if it is used."""
    workspace = Workspace(tree, config, configured)

    def add(adapter: BuiltIn) -> Workspace:
        if adapter.name in configured:
            where = f"{config.source}: validators.{adapter.name}"
            raise UsageError(f"{where}: a built-in validator has this name. Choose another.")
        extended = workspace.with_validator(adapter)
        return extended if extended.validators[adapter.name].settings.enabled else workspace

    if source := _holding(tree, RULES_DIRECTORY):
        from pytest_defence.rules.proof import Proof
        from pytest_defence.rules.rule import load_rules
        from pytest_defence.rules.ruleset import RuleSet, one_by_one

        if rules := load_rules(source, taken=configured):
            workspace = add(RuleSet(rules))
            workspace = add(Proof(rules))
            singly = one_by_one(workspace.validators.get("rules"), rules)
            workspace = replace(
                workspace, validators={**workspace.validators, **singly}, rules=rules
            )
    if config.suppressions == "forbid":
        from pytest_defence.rules.suppressions import Suppressions

        workspace = add(Suppressions(configured.values()))
    if _has_region(tree, config.context_file):
        from pytest_defence.rules.context import ContextCheck, region

        expected = region(workspace.validators, workspace.rules)
        workspace = add(ContextCheck(config.context_file, expected))
    if source := _holding(tree, RECORD_FILE):
        from pytest_defence.record.decisions import RecordCheck, load_record

        workspace = replace(workspace, record=load_record(source, workspace.validators))
        workspace = add(RecordCheck())
    return workspace


def _holding(tree: Tree, name: str) -> Tree | None:
    """The tree to read these settings from, if there are any. A dangling link is not "none"."""
    source = tree.for_settings(name)
    return source if source.exists(name) or source.real_name(name) != name else None


def _has_region(tree: Tree, file: str) -> bool:
    """Whether ``defence context`` has written to this file."""
    with contextlib.suppress(OSError):
        lines = tree.read(file).split(b"\n") if tree.kind(file) == "file" else []
        return REGION_START.encode() in map(bytes.rstrip, lines)
    return False
