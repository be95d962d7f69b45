import compileall
import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import pytest_defence
from tests import support
from tests.support import WINDOWS, Sandbox

pytest_plugins = ["pytester"]

TOOLS = Path(__file__).with_name(".tools") / "bin"  # Filled by scripts/install-tools.
if not WINDOWS:
    os.environ["PATH"] = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
if os.environ.get("DEFENCE_OLDEST_TOOLS"):
    os.environ["PATH"] = f"{TOOLS.parent}/oldest/node_modules/.bin{os.pathsep}{os.environ['PATH']}"
# pytester gives each test a new home, where rustup would find no toolchain.
os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))

# A shell starts a background job with these ignored, and every child of ours would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in () if WINDOWS else ("SIGQUIT", "SIGHUP"):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        signal.signal(signal.Signals[name], lambda *_: None)

gc.set_threshold(50_000)

SLOW_MARKERS = {"catalogue", "agents", "browser", "kills", "large"}

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """Tests start the product hundreds of times, so it needs bytecode wherever they run."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(Path(pytest_defence.__file__).parent, quiet=1)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all the tests.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    support.is_everyday_test = SLOW_MARKERS.isdisjoint(mark.name for mark in item.iter_markers())


@pytest.fixture
def remove_if_passed(request):
    """Directories to remove after the test. pytest lists all the earlier ones to make another."""
    directories, failures = [], request.session.testsfailed
    yield directories
    if request.session.testsfailed == failures:
        for directory in directories:
            shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture(scope="session")
def users(tmp_path_factory):
    return tmp_path_factory.mktemp("users")


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch, users, remove_if_passed):
    """No test sees the user's cache, requirements or git identity, or the outer xdist run."""
    for name in set(os.environ) - {"DEFENCE_REQUIRE_TOOLS"}:
        if name.startswith(("DEFENCE_", "SUPERTOOL_", "GIT_", "PYTEST_XDIST", "FORCE_COLOR")):
            monkeypatch.delenv(name)
    # With these, every test would be at a gate.
    for name in ("CI", "PRE_COMMIT", "__TOX_ENVIRONMENT_VARIABLE_ORIGINAL_CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DEFENCE_OFFLINE", "1")
    for name in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    private = Path(tempfile.mkdtemp(dir=users))
    remove_if_passed.append(private)
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(private / "cache"))
    monkeypatch.setenv("DEFENCE_STATE_DIR", str(private / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    if WINDOWS:
        monkeypatch.setattr(os, "symlink", _skip_for_a_link)
        monkeypatch.setattr(os, "mkfifo", lambda *_: pytest.skip("no named pipes"), raising=False)


def _skip_for_a_link(target, link, *_):
    if not str(link).endswith("current"):  # pytest's own, which it can do without.
        pytest.skip("no symbolic links")


@pytest.fixture
def box(pytester, monkeypatch, tmp_path, remove_if_passed):
    """An empty project, with both front doors."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins only slow it down.
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_defence.plugin")
    remove_if_passed += [pytester.path, Path(os.environ["PYTEST_DEBUG_TEMPROOT"]), tmp_path]
    return Sandbox(pytester, tmp_path)
