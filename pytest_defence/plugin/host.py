"""Leaves the project's own tests as plain pytest would run them, with the same exit status."""

from __future__ import annotations

import sys
from pathlib import Path

import pytest

from pytest_defence import pytest_internals as internals
from pytest_defence.plugin.arguments import TestArguments, is_test_module
from pytest_defence.system.paths import realpath
from pytest_defence.system.spawning import children
from pytest_defence.tree import Tree

_TEST_DIRECTORIES = {"tests", "test"}


def end_our_processes() -> None:
    """End what a sweep keeps running, since a test may wait for every child of its process."""
    if client := sys.modules.get("pytest_defence.servers.client"):
        client.release_daemons()
    if supervisor := sys.modules.get("pytest_defence.servers.supervisor"):
        supervisor.dismiss_residents()
    children.dismiss_watchdog()


def expects_tests(config: pytest.Config, arguments: TestArguments, tree: Tree) -> bool:
    """Tell whether the command was meant to run tests, so that running none is a failure."""
    typed_filters = {"keyword", "markexpr"}.difference(arguments.own_filters)
    if any(internals.selects_by_name(getattr(config.option, name)) for name in typed_filters):
        return False  # It matched pairs and no test, so it was written for the pairs.
    cwd = config.invocation_params.dir
    if arguments.paths is None:
        return bool(config.getini("testpaths")) or _has_tests(Path(realpath(cwd)), config, tree)
    return any(_has_tests(Path(realpath(cwd / path)), config, tree) for path in arguments.paths)


def _has_tests(place: Path, config: pytest.Config, tree: Tree) -> bool:
    """Tell whether a path that pytest was to collect looks as if it has tests."""
    if not place.is_dir():
        return True  # pytest is given no other file than one of tests.
    test_paths = [Path(realpath(config.rootpath / path)) for path in config.getini("testpaths")]
    test_paths += (place / name for name in _TEST_DIRECTORIES)
    if place.name in _TEST_DIRECTORIES:
        return True
    if any(path.is_relative_to(place) and path.is_dir() for path in test_paths):
        return True
    for name in tree.files().files:
        path = tree.root / name
        if path.suffix != ".py" or not path.is_relative_to(place):
            continue
        if is_test_module(path, config) or _TEST_DIRECTORIES.intersection(name.split("/")):
            return True
    return False
