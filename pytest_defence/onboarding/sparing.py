"""Leaves out of a first config the files that only our own additions would fail."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_defence.catalogue.hygiene._checks import CHECKS
from pytest_defence.config.precommit import CONFIG_NAMES, one_or_all
from pytest_defence.config.settings import PARSERS, RECORD_FILE
from pytest_defence.engine.validators import Validator, build_validators
from pytest_defence.model import diagnostics_of
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.onboarding.manifests import catalogue
from pytest_defence.onboarding.survey import SAMPLE_PATHS
from pytest_defence.rules.context import region
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import literal

# These checks find more than their hooks do. Real conflict markers are spared only as samples.
_STRICTER = ("rst-backticks", "rst-directive-colons", "rst-inline-touching", "merge-conflict")
# Hooks with no bundled tool that hold a format to the project's own layout or word list.
_STYLE_HOOKS = {
    ".md": re.compile(r"markdown|mdl\b|\bmd\b|dprint|\bvale\b"),
    ".toml": re.compile(r"toml-sort|format-toml|^tom\w+-format"),
}
_AMERICAN = re.compile(r"(?i)en-GB_to_en-US|locale\W+en-us|^en-us$")  # Our name is British.
_ADOPTION = '[[baseline]]\nfile = "defence-baseline.jsonl"\n'


def spare_unparsed(
    draft: Draft, parsers: Sequence[str], files: Sequence[str], *, anywhere: bool
) -> Iterator[str]:
    """Leave out the files that do not parse today, and name them."""
    for name in parsers:
        failing = (result.pair.path for result in draft.failing([name], files))
        if spared := [file for file in failing if anywhere or SAMPLE_PATHS.matches(file)]:
            section = draft.validators.setdefault(name, Section())
            _exclude(section.keys, spared)
            section.comment = "These do not parse. Take out any that should."
            yield from spared


def spare_from_stricter_checks(draft: Draft, files: Sequence[str]) -> Iterator[str]:
    """Leave out the files that a hook may have passed and its replacement fails, and say so."""
    for name, section in draft.validators.items():
        stricter = [check for check in section.keys.get("checks", ()) if check in _STRICTER]
        failing = draft.failing([name], files) if stricter else []
        for check in stricter:
            spared = []
            for pair, verdict, *_ in failing:
                codes = {diagnostic.code for diagnostic in diagnostics_of(verdict)}
                may_spare = check != "merge-conflict" or SAMPLE_PATHS.matches(pair.path)
                if CHECKS[check].code in codes and may_spare:
                    spared.append(pair.path)
            if spared:
                _exclude(section.keys["options"][check], spared)
                yield f"{check} finds more than its hook did, so it leaves out {', '.join(spared)}."


def spare_our_files(draft: Draft, *, agents: bool, record: bool) -> Iterator[str]:
    """Exclude the files that we write from the validators that would object, and say so.

    ``record`` is for a project that is told to adopt its findings.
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
    return extension in _STYLE_HOOKS and bool(_STYLE_HOOKS[extension].search(name))


def _exclude(keys: dict[str, Any], files: Sequence[str]) -> None:
    excluded = keys.get("exclude") or []
    if isinstance(excluded, str):
        excluded = [excluded]
    keys["exclude"] = one_or_all([*excluded, *(f"/{literal(file)}" for file in files)])
