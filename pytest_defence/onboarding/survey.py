"""Finds the tools that a project's files show it to use, where no hook names them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.settings import Settings
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.system.paths import normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, literal

SAMPLE_PATHS = Globs(
    [
        "{test,tests,testing,testdata,fixtures,examples,samples,docs,templates}/",
        "{vendor,_vendor,vendored,third_party,node_modules}/",
        r"re:\{\{",
    ],
    "exclude",
)
"""Where a project keeps files that are not its own working code."""
_TASK_FILES = Globs(
    [
        "/{Makefile,justfile,tox.ini,tox.toml,pyproject.toml}",
        "/{scripts,tools,ci}/*.sh",
        "/.github/workflows/*",
    ]
)


class Choice(NamedTuple):
    name: str
    files: int
    config: str | None
    """The file that shows the tool is in use, or ``None`` if only the language does."""
    include: list[str]
    missing: str | None
    """How to install its tool, if that is absent."""
    only_parses: bool


def survey(tree: Tree, files: Sequence[str]) -> Iterator[Choice]:
    for name in BUNDLED:
        validator = Validator(tree, Settings(name), bundled(name))
        # A sign that is one of the tool's own globs means that its language is reason enough.
        detect = validator.adapter.detect
        signs = [sign for sign in detect if sign not in validator.match.patterns]
        configs = _files_with_signs(tree, files, signs)
        by_language = len(signs) < len(detect) and not _has_rival(tree, files, validator.adapter)
        if not (configs or by_language):
            continue
        include = _include_globs(tree, files, validator, configs)
        matched = validator.select(Globs(include).filter(files) if include else files)
        # A tool may check a file such as pyproject.toml, which is no sign of code in its language.
        added = () if configs else validator.adapter.also_checks(validator.batch(matched))
        if set(matched).difference(added):
            hint = install_hint(validator, matched)
            config = next(iter(configs), None)
            yield Choice(name, len(matched), config, include, hint, validator.syntax)


def _files_with_signs(tree: Tree, files: Sequence[str], signs: Sequence[str]) -> list[str]:
    """Return the files that match a sign, ``GLOB`` or ``GLOB:REGEX``, the shallowest first."""
    found = set()
    for sign in signs:
        glob, _, pattern = sign.partition(":")
        for file in Globs(glob).filter(files):
            if not SAMPLE_PATHS.matches(file) and re.search(pattern, tree.text_if_any(file), re.M):
                found.add(file)
    return sorted(found, key=lambda file: (file.count("/"), file))


def _has_rival(tree: Tree, files: Sequence[str], adapter: Adapter) -> bool:
    """Tell whether the project uses another tool for the same job, so the language is no sign."""
    rival = adapter.definition.table("init").string("rival")
    return bool(rival and _files_with_signs(tree, files, bundled(rival).detect))


def _include_globs(
    tree: Tree, files: Sequence[str], validator: Validator, configs: list[str]
) -> list[str]:
    """Return globs for the directories that configure a tool, or that a type checker is run on."""
    directories = {
        re.sub(r"(?:^|/)\.(?:github|config)$", "", os.path.dirname(config)) for config in configs
    }
    if configs and "" not in directories:
        return [f"/{literal(directory)}/" for directory in sorted(directories)]
    if not validator.program_scoped:
        return []
    command = rf"(?m)(?:^|run:?|[=@\"'])[ \t]*{validator.adapter.tool} ([^\"'#;&|\n]+)"
    words = []
    for file in _TASK_FILES.filter(files):
        for arguments in re.findall(command, tree.text_if_any(file)):
            words += arguments.split()
    paths = {
        normpath(word)
        for word in words
        if tree.kind(word) == "directory" or (tree.exists(word) and validator.match.matches(word))
    }
    return [] if "." in paths else [f"/{literal(path)}" for path in sorted(paths)]


def install_hint(validator: Validator, files: Sequence[str]) -> str | None:
    """Return how to install a validator's tool, if it is absent where these files need it."""
    if not validator.adapter.tool:
        return None
    try:
        for directory in validator.programs(files):
            validator.batch(directory=directory).which()
    except NotInstalled as error:
        return str(error)
    return None
