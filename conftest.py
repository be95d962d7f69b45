import os

import pytest
from hypothesis import settings

from tests.support import Sandbox

pytest_plugins = ["pytester"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the user's cache, requirements or git identity, or the outer xdist run."""
    for name in list(os.environ):
        if name.startswith(("DEFENCE_", "SUPERTOOL_", "GIT_", "PYTEST_XDIST", "FORCE_COLOR")):
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(private / "cache"))
    monkeypatch.setenv("DEFENCE_STATE_DIR", str(private / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture
def box(pytester, monkeypatch, tmp_path):
    """An empty project, with both front doors."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins only slow it down.
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_defence.plugin")
    return Sandbox(pytester, tmp_path)
