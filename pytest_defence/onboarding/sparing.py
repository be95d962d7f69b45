"""Keeps a first config from failing what only our own additions would fail."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_defence.catalogue.hygiene._checks import CHECKS
from pytest_defence.config.precommit import CONFIG_NAMES, one_or_all
from pytest_defence.config.settings import PARSERS, RECORD_FILE
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator, build_validators
from pytest_defence.model import Finding, Result, diagnostics_of
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.onboarding.importer import Row
from pytest_defence.onboarding.manifests import catalogue, other_hooks
from pytest_defence.onboarding.survey import SAMPLE_PATHS
from pytest_defence.record.acceptance import Acceptance
from pytest_defence.record.adoption import adoptable
from pytest_defence.record.baseline import Entry
from pytest_defence.record.decisions import Record
from pytest_defence.rules.context import region
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import literal
from pytest_defence.workspace import Workspace

# These checks find more than their hooks do. Real conflict markers are spared only as samples.
_STRICTER = ("rst-backticks", "rst-directive-colons", "rst-inline-touching", "merge-conflict")
_AMERICAN = re.compile(r"(?i)en-GB_to_en-US|locale\W+en-us|^en-us$")  # Our name is British.
HAZARD = "A program that reads one of these may reject or misread it."
SCOPE = "The findings that the first config of pytest-defence began with."
_ADOPTION = (
    f'[[baseline]]\nfile = "defence-baseline.jsonl"\nhazard = "{HAZARD}"\nscope = "{SCOPE}"\n'
)


def spare_unparsed(
    draft: Draft, parsers: Sequence[str], files: Sequence[str], *, anywhere: bool
) -> Iterator[Result]:
    """Yield the findings of the files that do not parse today, for the baseline.

    A baseline cannot hold a file on which its parser has no verdict, so that one is excluded.
    """
    for name in parsers:
        for result in draft.failing([name], files):
            if not (anywhere or SAMPLE_PATHS.matches(result.pair.path)):
                continue
            if result.verdict.status == "finding":
                yield result
            else:
                section = draft.validators.setdefault(name, Section())
                _exclude(section.keys, [result.pair.path])
                section.comment = "The parser has no verdict on these."


def spare_from_stricter_checks(draft: Draft, files: Sequence[str]) -> Iterator[Result]:
    """Yield the findings that a hook may have passed and its check of ``hygiene`` fails."""
    for name, section in draft.validators.items():
        checks = section.keys.get("checks", ())
        codes = {CHECKS[check].code for check in checks if check in _STRICTER}
        for result in draft.failing([name], files) if codes else ():
            spared = codes
            if not SAMPLE_PATHS.matches(result.pair.path):
                spared = codes - {CHECKS["merge-conflict"].code}
            found = [error for error in diagnostics_of(result.verdict) if error.code in spared]
            if found:
                yield result._replace(verdict=Finding(tuple(found)))


def spare_passed(draft: Draft, rows: Sequence[Row], files: Sequence[str]) -> Iterator[Result]:
    """Yield the findings that a tool's file says its hook did not have."""
    for row in rows:
        if not (row.validator and row.passed):
            continue
        pattern = re.compile("|".join(row.passed))
        for result in draft.failing([row.validator], files):
            found = [error for error in diagnostics_of(result.verdict) if pattern.search(error.msg)]
            if found:
                yield result._replace(verdict=Finding(tuple(found)))


def baseline_entries(draft: Draft, results: Sequence[Result]) -> set[Entry]:
    """Return the entries with which a baseline accepts these findings."""
    workspace = Workspace.of([draft.load()], draft.tree)
    names = tuple({result.pair.validator for result in results})
    plan = workspace.plan(workspace.tree, Request(workspace.root, select=names))
    return adoptable(Acceptance(Record(), plan), results)


def spare_our_files(draft: Draft, *, agents: bool, record: bool) -> Iterator[str]:
    """Exclude the files that we write from the validators that would object, and say so.

    ``record`` is for a project that gets a baseline, or is told to adopt its findings.
    """
    config = draft.load()
    validators = build_validators(config, draft.tree)
    texts = {"defence.toml": draft.text}
    if agents:
        texts[config.context_file] = region(validators, ())
    if record:
        texts[RECORD_FILE] = _ADOPTION
    for file, text in texts.items():
        objectors = [
            name
            for name, validator in validators.items()
            if name in draft.validators
            and validator.select([file])
            and _may_object(validator, file, text)
        ]
        for name in objectors:
            _exclude(draft.validators[name].keys, [file])
        if objectors:
            yield f"{file} holds text that we write, so it is left out of {', '.join(objectors)}."


def _may_object(validator: Validator, file: str, text: str) -> bool:
    """Tell whether a validator may report a finding in a text that we write."""
    settings = validator.settings
    if settings.forbid:
        return any(re.search(settings.forbid, part) for part in (text, *split_lines(text)))
    # Our config quotes pre-commit's, so whatever excludes that file must exclude ours.
    excused = settings.exclude and any(map(settings.exclude.matches, CONFIG_NAMES))
    if excused and file == "defence.toml" and validator.adapter.name not in PARSERS:
        return True
    adapter = validator.adapter
    if adapter.guesses and not settings.is_own:
        names = (*adapter.config_files, *adapter.definition.strings("reads"))
        configs = map(validator.tree.text_if_any, names)
        return any(map(_AMERICAN.search, (*settings.args, *configs)))
    return _enforces_style(settings.hook or adapter.name, os.path.splitext(file)[1])


def _enforces_style(name: str, extension: str) -> bool:
    """Tell whether a tool or a hook holds files with this extension to the project's style."""
    for adapter in catalogue():
        is_this_tool = name in adapter.hooks or adapter.name in name
        if is_this_tool and extension in adapter.definition.table("init").strings("styles"):
            return True
    pattern = other_hooks().table("styles").regex(extension)
    return bool(pattern and pattern.search(name))


def _exclude(keys: dict[str, Any], files: Sequence[str]) -> None:
    excluded = keys.get("exclude") or []
    if isinstance(excluded, str):
        excluded = [excluded]
    keys["exclude"] = one_or_all([*excluded, *(f"/{literal(file)}" for file in files)])
