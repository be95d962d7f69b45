"""The pytest entry point. Without one of our flags it adds options and does nothing else."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from pytest_defence.options import SWEEP_OPTIONS

_PARSER = pytest.StashKey[pytest.Parser]()
# An option that says what to check implies `--defence`. Those that say how can sit in `addopts`.
_STARTERS = ("defence", "defence_only", "defence_select", "defence_since", "defence_shard")


def pytest_addoption(parser: pytest.Parser) -> None:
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
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, None, None]:
    early_config.stash[_PARSER] = parser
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
        from pytest_defence.session import start

        start(session, config.stash[_PARSER])
