"""Splits the command line between the sweep and the project's tests."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_defence.engine.request import Target
from pytest_defence.errors import UsageError
from pytest_defence.items import GATE
from pytest_defence.system.paths import joinpath, slashed
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace


class TestArguments(NamedTuple):
    """The arguments that are left for pytest's own collection."""

    paths: Sequence[str] | None
    """The paths to collect. ``None`` leaves pytest's choice as it is."""
    own_filters: Sequence[str]
    """Which of ``-k`` and ``-m`` were not typed, and so must not narrow the sweep."""
    never_held: Sequence[tuple[str, str]] = ()
    """The tests, each as a path and what follows it, that run even after a finding."""


def targets_of(arguments: Iterable[str], here: Tree, config: pytest.Config) -> dict[str, Target]:
    targets = {}
    for argument in arguments:
        # The gate stands for the whole sweep.
        if slashed(argument) in (GATE, joinpath(config.rootpath, GATE)):
            targets[argument] = Target(here.root)
            continue
        try:
            targets[argument] = Target.parse(argument, here)
        except UsageError:
            if not config.option.pyargs:
                raise
    return targets


def for_tests(
    typed: argparse.Namespace,
    paths: Mapping[str, Target],
    workspace: Workspace,
    config: pytest.Config,
) -> tuple[TestArguments, list[Target]]:
    """Split the arguments into pytest's and the sweep's targets.

    pytest gets only those that may hold tests, since it imports any file, even ``setup.py``.
    """
    filters = [name for name in ("keyword", "markexpr") if not getattr(typed, name)]
    if config.option.defence_only:
        return TestArguments([], filters), list(paths.values())
    if config.option.defence_all:
        filters = ["keyword", "markexpr"]
    tests, targets, named = [], [], []
    for argument in typed.file_or_dir:
        target = paths.get(argument)
        if target is None:
            tests.append(argument)
        elif _names_a_test(target, workspace, config):
            tests.append(argument)
            targets.append(Target(target.path))
            named.append((str(target.path), str(target.validator)))
        else:
            targets.append(target)
            is_path = target.validator is None and not argument.endswith(GATE)
            if is_path and _holds_tests(argument, target.path, config):
                tests.append(argument)
    return TestArguments(tests if typed.file_or_dir else None, filters, named), targets


def _names_a_test(target: Target, workspace: Workspace, config: pytest.Config) -> bool:
    if target.validator in (None, *(validator.name for validator in workspace.validators)):
        return False
    return _is_test_file(target.path, config)


def _holds_tests(argument: str, path: Path, config: pytest.Config) -> bool:
    if not path.is_dir():
        return _is_test_file(path, config)
    # pytest refuses a `[`. That is its error to give only if there are tests to lose.
    return "[" not in argument or any(is_test_module(file, config) for file in path.rglob("*.py"))


def is_test_module(path: Path, config: pytest.Config) -> bool:
    """Tell whether pytest takes a Python file for tests without being given its name."""
    return any(map(path.match, config.getini("python_files")))


def _defines_a_test(path: Path, config: pytest.Config) -> bool:
    try:
        functions = re.findall(rb"(?m)^[ \t]*(?:async +)?def +(\w+)", path.read_bytes())
    except OSError:
        return False
    patterns = config.getini("python_functions")
    return any(
        name.startswith(pattern) or fnmatch(name, pattern)
        for name in map(bytes.decode, functions)
        for pattern in patterns
    )


def _is_test_file(path: Path, config: pytest.Config) -> bool:
    doctests = config.getoption("doctestmodules", False)
    if path.suffix == ".py":
        return doctests or is_test_module(path, config) or _defines_a_test(path, config)
    globs = config.getoption("doctestglob", None) or []
    if doctests and not globs:
        globs = ["*.txt", "*.rst"]
    return any(map(path.match, globs))
