"""The files that a first config leaves out, since our own additions would fail them."""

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
from pytest_defence.onboarding.survey import SPECIMENS
from pytest_defence.rules.context import region
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import literal

# These checks find more than their hooks do. Real conflict markers are spared only as samples.
_STRICTER = ("rst-backticks", "rst-directive-colons", "rst-inline-touching", "merge-conflict")
# Hooks with no bundled tool that hold a format to the project's own layout or word list.
_STYLISTS = {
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
        if spared := [file for file in failing if anywhere or SPECIMENS.matches(file)]:
            section = draft.validators.setdefault(name, Section())
            _exclude(section.keys, spared)
            section.comment = "These do not parse. Take out any that should."
            yield from spared


def spare_from_stricter_checks(draft: Draft, files: Sequence[str]) -> Iterator[str]:
    """Leave out the files that a hook may have passed and its replacement fails, and say so."""
    for name, section in draft.validators.items():
        stricter = [each for each in section.keys.get("checks", ()) if each in _STRICTER]
        failing = draft.failing([name], files) if stricter else []
        for check in stricter:
            spared = [
                each.pair.path
                for each in failing
                if any(said.code == CHECKS[check].code for said in diagnostics_of(each.verdict))
                if check != "merge-conflict" or SPECIMENS.matches(each.pair.path)
            ]
            if spared:
                _exclude(section.keys["options"][check], spared)
                yield f"{check} finds more than its hook did, so it leaves out {', '.join(spared)}."


def spare_our_files(draft: Draft, *, agents: bool, record: bool) -> Iterator[str]:
    """Keep the text that we write from those who would object to it, and say so.

    ``record`` is for a project that is told to adopt its findings.
    """
    config = draft.load()
    validators = build_validators(config, draft.tree)
    instructions = {config.context_file: region(validators, ())} if agents else {}
    adoption = {RECORD_FILE: _ADOPTION} if record else {}
    for file, text in {"defence.toml": draft.text, **instructions, **adoption}.items():
        objectors = [
            name
            for name, each in validators.items()
            if name in draft.validators and each.select([file]) and _may_object(each, file, text)
        ]
        for name in objectors:
            _exclude(draft.validators[name].keys, [file])
        if objectors:
            yield f"{file} holds text that we write, so it is left out of {', '.join(objectors)}."


def _may_object(validator: Validator, file: str, text: str) -> bool:
    """Our config quotes the old one, so it needs the same excuses."""
    settings = validator.settings
    if settings.forbid:
        return any(re.search(settings.forbid, each) for each in (text, *split_lines(text)))
    excused = settings.exclude and any(map(settings.exclude.matches, CONFIG_NAMES))
    if excused and file == "defence.toml" and validator.adapter.name not in PARSERS:
        return True
    adapter = validator.adapter
    if adapter.guesses and not settings.is_own:
        names = (*adapter.config_files, *adapter.definition.strings("reads"))
        configs = map(validator.tree.text_if_any, names)
        return any(map(_AMERICAN.search, (*settings.args, *configs)))
    return _styles(settings.hook or adapter.name, os.path.splitext(file)[1])


def _styles(name: str, extension: str) -> bool:
    """Whether a tool or a hook holds files of this kind to the project's own style."""
    for adapter in catalogue():
        is_its_own = name in adapter.hooks or adapter.name in name
        if is_its_own and extension in adapter.definition.table("init").strings("styles"):
            return True
    return extension in _STYLISTS and bool(_STYLISTS[extension].search(name))


def _exclude(keys: dict[str, Any], files: Sequence[str]) -> None:
    before = keys.get("exclude") or []
    before = [before] if isinstance(before, str) else before
    keys["exclude"] = one_or_all([*before, *(f"/{literal(each)}" for each in files)])
