"""The tools that a project's files show it to use, where no hook names them."""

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

SPECIMENS = Globs(
    [
        "{test,tests,testing,testdata,fixtures,examples,samples,docs,templates}/",
        "{vendor,_vendor,vendored,third_party,node_modules}/",
        r"re:\{\{",
    ],
    "exclude",
)
"""Where a project keeps files that are not its own working code."""
_TASKS = Globs(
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
    """The sign of it, unless there are only files in its language."""
    include: list[str]
    missing: str | None
    """How to install its tool, if that is absent."""
    only_parses: bool


def survey(tree: Tree, files: Sequence[str]) -> Iterator[Choice]:
    for name in BUNDLED:
        validator = Validator(tree, Settings(name), bundled(name))
        # A sign that is one of the tool's own globs means that its language is reason enough.
        signs = [each for each in validator.adapter.detect if each not in validator.match.patterns]
        configs = _showing(tree, files, signs)
        by_language = len(signs) < len(validator.adapter.detect)
        by_language = by_language and not _has_rival(tree, files, validator.adapter)
        if not (configs or by_language):
            continue
        include = _places(tree, files, validator, configs)
        matched = validator.select(Globs(include).filter(files) if include else files)
        if matched:
            absence = absence_of(validator, matched)
            config = next(iter(configs), None)
            yield Choice(name, len(matched), config, include, absence, validator.syntax)


def _showing(tree: Tree, files: Sequence[str], signs: Sequence[str]) -> list[str]:
    """The files that are one of these signs, those nearest the top first."""
    found = {
        file
        for glob, _, pattern in (sign.partition(":") for sign in signs)
        for file in Globs(glob).filter(files)
        if not SPECIMENS.matches(file) and re.search(pattern, tree.text_if_any(file), re.M)
    }
    return sorted(found, key=lambda file: (file.count("/"), file))


def _has_rival(tree: Tree, files: Sequence[str], adapter: Adapter) -> bool:
    """Whether the project uses another tool for the same job, so its language is no sign."""
    rival = adapter.definition.table("init").string("rival")
    return bool(rival and _showing(tree, files, bundled(rival).detect))


def _places(
    tree: Tree, files: Sequence[str], validator: Validator, configs: list[str]
) -> list[str]:
    """The directories that have a config for it. For a type checker, those that it is run on."""
    directories = {re.sub(r"(?:^|/)\.(?:github|config)$", "", os.path.dirname(c)) for c in configs}
    if configs and "" not in directories:
        return [f"/{literal(each)}/" for each in sorted(directories)]
    if not validator.program_scoped:
        return []
    commands = (
        words.split()
        for file in _TASKS.filter(files)
        for words in re.findall(
            rf"(?m)(?:^|run:?|[=@\"'])[ \t]*{validator.adapter.tool} ([^\"'#;&|\n]+)",
            tree.text_if_any(file),
        )
    )
    paths = {
        normpath(word)
        for words in commands
        for word in words
        if tree.kind(word) == "directory" or (tree.exists(word) and validator.match.matches(word))
    }
    return [] if "." in paths else [f"/{literal(each)}" for each in sorted(paths)]


def absence_of(validator: Validator, files: Sequence[str]) -> str | None:
    """How to install its tool, if that is absent where these files would need it."""
    try:
        for directory in validator.programs(files) if validator.adapter.tool else ():
            validator.batch(directory=directory).which()
    except NotInstalled as absence:
        return str(absence)
    return None
