"""While the sweep is green, the project's own tests go as they do under plain pytest."""

import json

import pytest

from tests.support import posix_only

PASSING = "def test_ok(): pass\n"
SKIPS_ITSELF = "import pytest\npytest.importorskip('no_such_module')\n"
SLOW = "import pytest\n@pytest.mark.slow\ndef test_slow(): pass\n"
FORGIVES = """def pytest_sessionfinish(session, exitstatus):
    session.exitstatus = {5: 42}.get(exitstatus, exitstatus)
"""
UNIMPORTABLE = {"test_a.py": PASSING, "test_b.py": "import no_such_module\n"}
BOTH_WAYS = pytest.mark.parametrize("workers", [(), ("-n", 1)], ids=["serial", "xdist"])
HOSTS = {
    "skipped at import": ({"test_a.py": SKIPS_ITSELF}, [], 5),
    "skipped at import, under xdist": ({"test_a.py": SKIPS_ITSELF}, ["-n", 1], 5),
    "skipped at import, and named": ({"test_a.py": SKIPS_ITSELF}, ["test_a.py", "-v"], 5),
    "deselected": ({"test_a.py": SLOW}, ["-m", "not slow"], 5),
    "deselected in addopts": ({"test_a.py": SLOW, "pytest.ini": "[pytest]\naddopts=-m x"}, [], 5),
    "misnamed": ({"tests/check.py": PASSING}, [], 5),
    "misnamed in a named directory": ({"tests/check.py": PASSING}, ["tests"], 5),
    "misnamed in a package": ({"pkg/tests/check.py": PASSING}, [], 5),
    "testpaths": ({"t/check.py": PASSING, "pytest.ini": "[pytest]\ntestpaths = t"}, [], 5),
    "a conftest that changes 5": ({"test_a.py": "", "conftest.py": FORGIVES}, [], 42),
    "a named file with an odd name": ({"check.py": "def test_a(): assert 0\n"}, ["check.py"], 1),
    "an error in collection": (UNIMPORTABLE, [], 2),
    "an error in collection, with -x": (UNIMPORTABLE, ["-x"], 2),
    "an error in collection, under xdist": (UNIMPORTABLE, ["-n", 1], 1),
}


def own_tests(run):
    return {name: outcome for name, outcome in run.ids.items() if "::" not in name}


@pytest.mark.parametrize(("files", "args", "status"), HOSTS.values(), ids=HOSTS)
def test_the_outcomes_and_the_exit_status_are_plain_pytests(box, files, args, status):
    plain = box.write(files).pytest(*args)
    swept = box.pytest("--defence", *args)
    assert (swept.returncode, own_tests(swept)) == (plain.returncode, plain.ids)
    assert swept.returncode == status
    assert len(swept.ids) > len(plain.ids)


@pytest.mark.parametrize(
    "args",
    [["a.json"], ["src"], ["test_a.py::py-syntax"], ["-m", "defence"], ["-k", "json"], ["a.md"]],
)
def test_a_command_that_asks_for_no_tests_passes_without_them(box, args):
    box.write({"test_a.py": SKIPS_ITSELF, "a.json": "1", "src/a.py": "", "a.md": ""})
    assert box.pytest("--defence", *args).returncode == 0


def test_a_project_with_no_tests_passes_and_a_finding_always_fails(box):
    assert box.write({"a.json": "1"}).pytest("--defence").returncode == 0
    assert "no test ran" in box.write({"test_a.py": ""}).pytest("--defence").stdout
    assert box.write({"a.json": "{"}).pytest("--defence").returncode == 1
    assert box.write(UNIMPORTABLE).pytest("--defence").returncode == 1


STATE = """
import gc, json, logging, os, random, signal, sys, threading, warnings

def has_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True

AT_IMPORT = has_children()

def test_state(request):
    state = {
        "children": [AT_IMPORT, has_children()],
        "threads": threading.active_count(),
        "descriptors": len(os.listdir("/dev/fd")),
        "environment": {k: v for k, v in os.environ.items() if "XDIST" not in k},
        "places": [os.getcwd(), sys.path],
        "interpreter": [sys.getswitchinterval(), sys.getrecursionlimit(), sys.dont_write_bytecode],
        "collector": [gc.isenabled(), gc.get_threshold()],
        "signals": [str(signal.getsignal(number)) for number in range(1, 32)],
        "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
        "warnings": str(warnings.filters),
        "logging": [logging.root.level, len(logging.root.handlers)],
        "random": random.random(),
        "items": [item.nodeid for item in request.session.items],
    }
    with open("../state.json", "w") as file:
        json.dump(state, file)
"""


@posix_only
@BOTH_WAYS
def test_a_test_finds_no_child_of_ours_and_no_other_trace(box, workers):
    box.tool().write({"a.txt": "", "test_a.py": STATE})
    box.write({"conftest.py": "import random\nrandom.seed(1)\n"}).commit()
    states = []
    for flags in ([], ["--defence"], ["--defence-all", "--defence-staged", "--defence-fix"]):
        run = box.pytest(*flags, *workers, "-W", "error")
        assert run.returncode == 0, run.output
        states.append(json.loads((box.root.parent / "state.json").read_text()))
        box.write({"a.txt": f"{flags}"}).git("add", "a.txt")
    assert states[0]["children"] == [False, False]
    assert states[1] == states[0]
    assert states[2] == states[0]


@BOTH_WAYS
def test_the_tests_paths_narrow_the_sweep_aloud_unless_it_is_of_all(box, workers):
    box.write({"tests/test_a.py": PASSING, "test_b.py": PASSING.replace("ok", "b"), "a.json": "1"})
    run = box.pytest("--defence", "tests", *workers)
    assert run.stdout.count("only tests/ was swept; --defence-all sweeps") == 1
    assert "a.json::jsonlint" not in run.ids

    run = box.pytest("--defence-all", "tests", "-k", "ok", *workers)
    assert (run.ids["a.json::jsonlint"], own_tests(run)) == ("passed", {"test_ok": "passed"})
    assert "was swept" not in run.stdout


def test_all_is_the_whole_project_from_any_directory(box, monkeypatch):
    box.config("").write({"a.json": "{", "sub/b.json": "1"})
    monkeypatch.chdir("sub")
    assert box.pytest("--defence-all").returncode == 1


@pytest.mark.parametrize(
    "hook",
    [
        "def pytest_collection_modifyitems(items):\n for item in items: item.add_marker('skip')",
        "def pytest_runtest_setup():\n pytest.skip('there is no database')",
    ],
)
def test_under_ci_the_pairs_run_though_a_conftest_skips_every_item(box, monkeypatch, hook):
    monkeypatch.setenv("CI", "true")
    box.tool(settings="optional = true").write({"a.txt": "bad", "b.txt": "", "test_a.py": PASSING})
    run = box.write({"conftest.py": f"import pytest\n{hook}"}).pytest("--defence-select=t")
    assert run.ids == {"a.txt::t": "failed", "b.txt::t": "passed", "test_ok": "skipped"}


@pytest.mark.parametrize("args", [(), ("--runxfail",), ("-n", 1)])
def test_each_junit_message_for_no_verdict_starts_with_not_checked(box, args):
    box.tool("sys.exit(9)").write({f"{number}.txt": "" for number in range(5)})
    run = box.pytest("--defence-only", "--defence-select=t", *args)
    assert [case[0].get("message")[:11] for case in run.cases] == ["NOT CHECKED"] * 6
