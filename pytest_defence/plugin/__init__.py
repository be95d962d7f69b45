"""The pytest entry point. Without one of our flags it adds options and does nothing else.

With one, ``arguments`` splits the command line, ``collection`` adds the items, the ``sweep`` runs
them and the ``summary`` closes. Under xdist the ``controller`` has each ``worker`` compute.
``host`` keeps all this from changing the project's own tests.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_defence import import_hook
from pytest_defence.options import SWEEP_OPTIONS

if TYPE_CHECKING:
    from pytest_defence.contracts.fakes import FakeTool
    from pytest_defence.contracts.runner import AdapterRunner

_PARSER = pytest.StashKey[pytest.Parser]()
_WARNING = pytest.StashKey[str]()
_RESTORE = pytest.StashKey[Callable[[list[pytest.Item]], object]]()
# An option that says what to check implies `--defence`. Those that say how can sit in `addopts`.
_STARTING_SUFFIXES = (
    *("", "-only", "-all", "-fix"),
    *("-select", "-since", "-new-since", "-staged", "-affected", "-shard"),
)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if import_hook.is_installed():  # A run within a run has put pytest's own hook first.
        import_hook.install()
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
        "--defence-all",
        action="store_true",
        help="sweep the whole project, whatever tests the paths, -k and -m choose",
    )
    group.addoption(
        "--defence-keep-going", action="store_true", help="run the tests even after a finding"
    )
    group.addoption("--defence-fix", action="store_true", help="first fix what the validators can")
    group.addoption("--no-defence", action="store_true", help="undo a --defence from addopts")
    for name, option in SWEEP_OPTIONS.items():
        group.addoption(f"--defence-{name}", **option)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    _stop_coverage_if_no_tests(early_config, options)
    try:
        return (yield)
    except Exception as error:  # No test is to run, so the tests' own packages may well be absent.
        from pytest_defence.pytest_internals import unimportable_conftest

        if not _is_defence_only(early_config, options):
            raise
        warning = unimportable_conftest(error)
        if not warning:
            raise
        early_config.stash[_WARNING] = warning


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "defence: a (file, validator) pair of pytest-defence")
    _stop_coverage_if_no_tests(config, config.option)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if _is_on(config, config.option):
        import_hook.install()
        from pytest_defence.pytest_internals import import_from_bytecode

        import_from_bytecode(config)
        from pytest_defence.plugin.sweep import start

        parser, warning = config.stash[_PARSER], config.stash.get(_WARNING, None)
        config.stash[_RESTORE] = start(session, parser, typed=_is_typed(config), warning=warning)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Restore dropped pairs. This runs after each conftest's hook, and before ``-k`` and ``-m``."""
    if restore := config.stash.get(_RESTORE, None):
        restore(items)


def _is_on(config: pytest.Config, options: argparse.Namespace) -> bool:
    typed_off = "--no-defence" in config.invocation_params.args
    if options.no_defence and (typed_off or not _is_typed(config)):
        return False
    values = (
        getattr(options, f"defence{suffix}".replace("-", "_")) for suffix in _STARTING_SUFFIXES
    )
    return any(value not in (None, False) for value in values)


def _is_defence_only(config: pytest.Config, options: argparse.Namespace) -> bool:
    return getattr(options, "defence_only", False) and _is_on(config, options)


def _is_typed(config: pytest.Config) -> bool:
    """Tell whether the command line itself asks for a sweep, and not just ``addopts``."""
    flags = {str(word).partition("=")[0] for word in config.invocation_params.args}
    return any(f"--defence{suffix}" in flags for suffix in _STARTING_SUFFIXES)


def _stop_coverage_if_no_tests(config: pytest.Config, options: argparse.Namespace) -> None:
    if _is_defence_only(config, options):
        from pytest_defence.pytest_internals import stop_coverage

        stop_coverage(options)


@pytest.fixture
def run_adapter(tmp_path: Path) -> AdapterRunner:
    """Run a Python adapter or a command on files made for the test, and return their payloads."""
    import_hook.install()
    from pytest_defence.contracts.runner import AdapterRunner

    return AdapterRunner(tmp_path)


@pytest.fixture
def fake_tool(tmp_path: Path) -> FakeTool:
    """Make an ``env`` in which a tool is absent, hangs, crashes, or prints nothing or noise."""
    import_hook.install()
    from pytest_defence.contracts.fakes import FakeTool

    return FakeTool(tmp_path)


@pytest.fixture
def skip_if_stalled() -> Callable[..., object]:
    """``skip_if_stalled(payload, inner_s=...)`` skips the test if the adapter only timed out."""
    import_hook.install()
    from pytest_defence.contracts import skip_if_stalled

    return skip_if_stalled
