"""The pytest entry point. Without one of our flags it adds options and does nothing else."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_defence.options import SWEEP_OPTIONS

if TYPE_CHECKING:
    from pytest_defence.contracts.fakes import FakeTool
    from pytest_defence.contracts.runner import AdapterRunner

_PARSER = pytest.StashKey[pytest.Parser]()
SWEEP_ITEMS = pytest.StashKey[Sequence[pytest.Item]]()
# An option that says what to check implies `--defence`. Those that say how can sit in `addopts`.
_STARTERS = (
    "defence",
    "defence_only",
    "defence_select",
    "defence_since",
    "defence_staged",
    "defence_shard",
)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if config := pluginmanager.get_plugin("pytestconfig"):
        config.stash[_PARSER] = parser
    group = parser.getgroup("defence", "check files with validators (pytest-defence)")
    group.addoption(
        "--defence",
        action="store_true",
        help="run each (file, validator) pair as an item, and then the tests",
    )
    group.addoption(
        "--defence-only", action="store_true", help="run the pairs alone; import no test module"
    )
    group.addoption(
        "--defence-keep-going", action="store_true", help="run the tests even after a finding"
    )
    for name, option in SWEEP_OPTIONS.items():
        group.addoption(f"--defence-{name}", **option)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if getattr(options, "defence_only", False):
        options.cov_source = []  # pytest-cov starts here, and would fail a run with no tests.
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "defence: a (file, validator) pair of pytest-defence")
    if config.option.defence_only and hasattr(config.option, "cov_source"):
        config.option.cov_source = []


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if any(getattr(config.option, name) not in (None, False) for name in _STARTERS):
        sys.meta_path.insert(0, finder := _PlainImports())
        config.add_cleanup(
            lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None
        )
        from pytest_defence.plugin.start import start

        start(session, config.stash[_PARSER])


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Add the pairs. This module's turn comes after each conftest's and before pytest's own.

    So ``-k`` and ``-m`` select them, but a hook written for test functions neither trips over
    them nor drops them.
    """
    items[:0] = config.stash.get(SWEEP_ITEMS, ())


class _PlainImports:
    """Loads our modules from their bytecode. pytest would compile each anew to rewrite asserts."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_defence.") else None


@pytest.fixture
def run_adapter(tmp_path: Path) -> AdapterRunner:
    """Run a Python adapter or a command on files made for the test, and return their payloads."""
    from pytest_defence.contracts.runner import AdapterRunner

    return AdapterRunner(tmp_path)


@pytest.fixture
def fake_tool(tmp_path: Path) -> FakeTool:
    """Make an ``env`` in which a tool is absent, hangs, crashes, or prints nothing or noise."""
    from pytest_defence.contracts.fakes import FakeTool

    return FakeTool(tmp_path)


@pytest.fixture
def skip_if_stalled() -> Callable[..., object]:
    """``skip_if_stalled(payload, inner_s=...)`` skips the test if the adapter only timed out."""
    from pytest_defence.contracts import skip_if_stalled

    return skip_if_stalled
