"""The ``strict`` validator: each narrowing of a defence is a finding, for the record to accept."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.hosts import RuleHost
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.adapters.survey import Scene
from pytest_defence.config.load import CONFIG_NAMES, config_in
from pytest_defence.config.settings import RECORD_FILE, Config
from pytest_defence.engine.planning.audits import Audit
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Diagnostic, Fix, NoVerdict, Verdict
from pytest_defence.rules import addopts
from pytest_defence.rules.narrowing import hosted_rules, narrowings
from pytest_defence.rules.proof import UNDOCUMENTED
from pytest_defence.rules.rule import Rule
from pytest_defence.rules.tool_files import tool_files
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of

_ADVICE = (Fix(f"undo it, or have the owner justify it in {RECORD_FILE}"),)


class Strict(Audit):
    """Reports narrowings on the config's item. It takes no settings, so nothing can narrow it."""

    name = "strict"
    summary = f"Narrow no defence without an entry in {RECORD_FILE}, and document each one."
    bookkeeping = True

    def __init__(
        self, config: Config, validators: Mapping[str, Validator], rules: Sequence[Rule]
    ) -> None:
        for rule in rules:
            if rule.id == self.name:
                path = config.root / rule.file
                raise UsageError(f"{path}: id: 'strict' is the name of a validator")
        self.config, self._validators, self._rules = config, validators, rules
        self._file = config.source.name if config.source else ""

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return [self._file] if self._file in files else []

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        files = batch.tree.files().files
        yield from (batch.root / name for name in addopts.FILES)
        if self.config.projects:
            yield from (batch.root / f for f in files if os.path.basename(f) in CONFIG_NAMES)
        for validator in self._defences():
            rules = [rule.file for rule in hosted_rules(validator, batch.tree, files)]
            names = (*tool_files(validator, batch.tree, files), *rules, *directories_of(rules))
            yield from (batch.root / name for name in names)

    def insists(self, request: Request, tree: Tree) -> bool:
        """Tell whether to run though deselected: the option that did so may be one to report."""
        given: dict[str, Collection[str | None]] = {
            "--defence-select": request.select,
            "--defence-skip": request.skip,
            "--defence-since": [request.since],
            "--defence-shard": [request.shard],
        }
        if request.staged:
            given["--defence-staged"] = [""]
        if request.affected:
            given["--defence-affected"] = [""]
        if not any(value is not None for values in given.values() for value in values):
            return False
        options = addopts.narrowing_options(tree)
        return any(option.value in given.get(option.flag, ()) for option in options)

    def audit(self, files: Collection[str], scene: Scene) -> Mapping[str, Verdict]:
        if not files and scene.covers(self._file) and self._file not in scene.everything():
            files = [self._file]  # It is obeyed, although git does not list it.
        return {file: self._judge(scene.tree, scene.everything()) for file in files}

    def _judge(self, tree: Tree, files: Collection[str]) -> Verdict:
        """Judge the config as the tree has it, since that may be an edit that is not yet saved."""
        try:
            config = config_in(tree.root, tree) or self.config
            found = narrowings(config, self._validators, self._rules, tree, files, of_checks=False)
        except UsageError as error:
            return NoVerdict(tidy(str(error)))
        diagnostics = [
            replace(narrowing.finding, suggestions=_ADVICE)
            for narrowing in found
            if narrowing.needs_entry
        ]
        for validator in self._defences():
            for message in _undeclared(validator, tree, files):
                diagnostics.append(Diagnostic(tidy(message), code=UNDOCUMENTED))
        return verdict_of(diagnostics)

    def _defences(self) -> list[Validator]:
        return [validator for validator in self._validators.values() if validator.role == "defence"]


def without_own_exclusion(config: Config) -> Config:
    """Return the config with no ``exclude`` of its own file, which would hide every narrowing."""
    if not (config.source and config.exclude.matches(config.source.name)):
        return config
    patterns = (*config.exclude.patterns, f"!/{config.source.name}")
    return config._replace(exclude=Globs(patterns, config.exclude.dialect))


def _undeclared(validator: Validator, tree: Tree, files: Collection[str]) -> Iterator[str]:
    """Yield what a defence fails to declare, which we cannot know of a project's own tool."""
    name, settings, adapter = validator.name, validator.settings, validator.adapter
    docs = settings.docs if settings.docs and "://" not in settings.docs else None
    has_docs = bool(docs and tree.exists(os.path.dirname(docs) if "{code}" in docs else docs))
    for code, text in settings.identifiers.items():
        if not text.strip():
            yield f"{name} declares {code} with no documentation"
    if isinstance(adapter, RuleHost):
        for rule in hosted_rules(validator, tree, files):
            if not (rule.note.strip() or rule.id in settings.identifiers):
                yield f"{rule.id} in {rule.file} has no note to say why, and what to write instead"
    elif settings.forbid or adapter.role != "defence":
        if not (settings.identifiers or has_docs):
            yield f"{name} is a defence, so it needs identifiers, or docs that are on disk"
        if settings.suppressions is None and not (settings.forbid or adapter.suppressions):
            yield f"{name} is a defence, so it needs suppressions, which may be []"
