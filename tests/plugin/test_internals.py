"""What we assume of pytest, xdist and pytest-cov beyond their promises, piece by piece.

Each test is named for its piece of ``pytest_internals.py``.
"""

import json
import re
from xml.etree import ElementTree

import pytest

from pytest_defence.pytest_internals import selects_by_name
from tests.support import FINDS_BAD, IN_PROJECT

MANY = {f"{n}.json": "{}" for n in range(210)}
COVERAGE = ("-ppytest_cov.plugin", "--cov=lib", "--cov-fail-under=90")


def test_import_from_bytecode(box):
    probe = """import sys
def test_probe():
    assert "@pytest_ar" not in vars(sys.modules["pytest_defence.engine.plan"])
    assert "@pytest_ar" in globals()
"""
    conftest = "import pytest\npytest.register_assert_rewrite('pytest_defence.engine')"
    run = box.write({"test_a.py": probe, "conftest.py": conftest}).pytest("--defence")
    assert run.ids["test_probe"] == "passed"


def test_failure(box, monkeypatch):
    monkeypatch.setenv("CI", "true")  # pytest then trims nothing from its short summary.
    run = box.write({"a.json": "[?]"}).pytest("--defence-only")
    headline = "a.json:1:2: defence.syntax Expecting value"
    assert f"FAILED a.json::jsonlint - {headline}\n=" in run.stdout
    assert run.stdout.count("1 | [?]") == 1
    assert run.cases[0].find("failure").get("message") == headline


@pytest.mark.parametrize("option", ["-k", "-m"])
def test_typed_options_and_exempt_from(box, option):
    box.write(
        {"pytest.ini": f"[pytest]\naddopts = {option} nothing b.json", "a.json": "{}", "b.json": ""}
    )
    box.write({"test_a.py": "def test_a(): pass"})
    assert set(box.pytest("a.json", "--defence", "test_a.py").ids) == {
        "a.json::jsonlint",
        "test_a.py::py-syntax",
    }
    assert box.pytest("--defence", option, "nothing", "a.json").ids == {}


@pytest.mark.parametrize(
    ("watcher", "expected"), [("", 2), ("def pytest_runtest_makereport(): pass", 211)]
)
def test_passes_are_watched(box, watcher, expected):
    counter = """import sys
calls = []
def pytest_runtest_logstart():
    frame = sys._getframe()
    while frame := frame.f_back:
        calls.extend([1] * (frame.f_code.co_name == "_run_item"))
def pytest_terminal_summary(): print("through the protocol:", len(calls))
"""
    box.write(MANY | {"conftest.py": counter + watcher})
    run = box.pytest("--defence-select=jsonlint", "-ppytest_timeout", "-ppytest_cov.plugin")
    assert f"through the protocol: {expected}\n" in run.stdout


def test_hooks_above(box):
    skip = "import pytest\ndef pytest_runtest_setup(item):\n    if {}: pytest.skip('no')"
    box.write(
        {"conftest.py": skip.format("item.path.stem == 'a'"), "tests/conftest.py": skip.format(1)}
    )
    box.write(dict.fromkeys(["d/e/a.json", "d/e/b.json", "tests/d/b.json"], "{}"))
    run = box.pytest("--defence-only", "--defence-select=jsonlint")
    assert list(run.ids.values()) == ["skipped", "passed", "skipped"]


def test_report_pass(box):
    """The first pair takes the short path and the last the protocol. Their reports are alike."""
    log = box.outside / "log"
    box.write(MANY).pytest("--defence-only", "-ppytest_reportlog.plugin", f"--report-log={log}")
    events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    def shapes(nodeid):
        reports = [each for each in events if each.get("nodeid") == nodeid]
        return [(r["when"], r["outcome"], r["location"][1], r["sections"], set(r)) for r in reports]

    assert shapes("0.json::jsonlint") == shapes("99.json::jsonlint")
    assert len(shapes("0.json::jsonlint")) == 3


def test_tear_down(box):
    tests = "class TestZ:\n    def test_y(self): assert 0\n    def test_z(self): pass"
    run = box.tool("pass").write({"a.txt": "", "test_z.py": tests}).pytest("--defence", "-x")
    assert (run.ids["gate"], "error" in run.ids.values()) == ("failed", False)


def test_without_file_names(box):
    output = box.write(MANY | {"test_a.py": "def test_a(): pass"}).pytest("--defence").stdout
    assert "0.json" not in output
    assert "\ntest_a.py ." in output


def test_without_progress(box):
    output = box.write({"a.json": "{}"}).pytest("--defence-only").stdout
    assert re.findall(r"\d+%", output) == ["100%"]


def test_correct_last_failed(box):
    box.tool("pass").write({"a.txt": ""}).pytest("--defence-only")
    assert json.loads((box.root / ".pytest_cache/v/cache/lastfailed").read_text()) == {
        "a.txt::t": True
    }


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_rewrite_junit(box, family):
    box.write({"a/b.json": "\n?", "a.b.json": "{}"})
    run = box.pytest("--defence-only", "-o", f"junit_family={family}", "--junit-prefix=p")
    named = [tuple(map(case.get, ("classname", "name", "line"))) for case in run.cases]
    assert named == [
        ("p.a.b.json", "a.b.json::jsonlint", "1"),
        ("p.a/b.json", "a/b.json::jsonlint", "2"),
    ]
    assert ElementTree.parse(box.outside / "junit.xml").find("testsuite").get("tests") == "2"


def test_stop_coverage(box):
    box.write({"lib.py": "x = 1\n", ".coverage": "mine"})
    assert box.pytest("--defence-only", *COVERAGE).returncode == 0
    assert (box.root / ".coverage").read_text() == "mine"


@pytest.mark.parametrize("workers", [(), ("-n", 2)])
def test_waive_coverage(box, workers):
    box.write({"lib.py": "def f():\n    return 1\n", "test_a.py": "import lib\ndef test_a(): pass"})
    assert "FAIL Required test coverage" in box.pytest("--defence", *COVERAGE, *workers).stdout
    held = box.write({"a.json": "{"}).pytest("--defence", *COVERAGE, *workers)
    assert (held.returncode, held.ids["test_a"]) == (1, "skipped")
    assert "Required test coverage" not in held.output
    assert "Coverage failure" not in held.output


def test_open_channel_and_attribute_to(box):
    run = box.write({"a.json": "{"}).pytest("--defence-only", "-n", "1", "-v")
    assert "[gw0] [100%] FAILED a.json::jsonlint" in run.stdout
    assert "[gw0] linux -- Python 3." in run.stdout


def test_has_ended(box):
    """The worker gives up before it can be told anything, and its connection stays open."""
    conftest = """import pytest
def pytest_sessionstart(session):
    if hasattr(session.config, "workerinput"):
        pytest.exit("not here", 0)
"""
    run = box.write({"conftest.py": conftest}).pytest("--defence-only", "-n", "1")
    assert (run.returncode > 0, run.ids["conftest.py::py-syntax"]) == (True, "xfailed")


def test_start_stand_in(box):
    once = """
if not os.path.exists("../once"):
    open("../once", "w").close()
    os.kill(os.getppid(), signal.SIGKILL)
"""
    box.tool(once + FINDS_BAD, settings=IN_PROJECT).write({"a.txt": "bad"})
    run = box.pytest("--defence-select=t", "-n", "1")
    assert run.ids == {"a.txt::t": "failed"}


@pytest.mark.parametrize("workers", [(), ("-n", "1")])
def test_unimportable_conftest(box, workers):
    box.write({"tests/conftest.py": "import not_installed_here", "a.json": "{"})
    run = box.pytest("--defence-only", *workers)
    assert (run.returncode, run.ids["a.json::jsonlint"]) == (1, "failed")
    assert re.search("warning: pytest could not import a conftest.*not_installed_here", run.stdout)
    assert box.pytest("--defence").returncode == 4


def test_lean(box):
    conftest = """import pytest
KEY = pytest.StashKey()
def pytest_itemcollected(item):
    item.stash[KEY] = item.name
    if item.nodeid == "1.json::jsonlint":
        item.keywords["chosen"] = True
    if item.nodeid == "2.json::jsonlint":
        item.parent.extra_keyword_matches.add("chosen")
def pytest_runtest_setup(item):
    assert item.name == "gate" or item.stash[KEY] == "jsonlint"
    assert {"defence", item.name} <= set(item.keywords)
    assert ("chosen" in item.keywords) == (item.nodeid == "1.json::jsonlint")
"""
    box.write({"conftest.py": conftest, "1.json": "1", "2.json": "2", "3.json": "3"})
    run = box.pytest("--defence-only", "-k", "chosen or 1.json")
    assert run.ids == {"1.json::jsonlint": "passed", "2.json::jsonlint": "passed"}


def test_selects_by_name():
    expressions = ["defence", "ruff or mypy", "a and not b", "not slow", "a or not b", " "]
    assert list(map(selects_by_name, expressions)) == [True] * 3 + [False] * 3
