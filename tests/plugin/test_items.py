"""A pair is an ordinary item: it runs, its hooks fire, and marks apply to it."""

import json

import pytest

from tests.support import FINDS_BAD

BOTH_WAYS = pytest.mark.parametrize("workers", [(), ("-n", 2)], ids=["serial", "xdist"])
MUTE = FINDS_BAD.replace("reply(", "'mute' in text(file) or reply(")
MARKING = """import pytest
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name == "t":
            item.add_marker(pytest.mark.{})
"""
# What an editor does: it learns each item's file in the protocol, and is asked for `FILE::NAME`.
EDITOR = """import json, pytest
paths, seen = {}, {"found": [], "results": {}}
def absolute(nodeid, path): return "::".join([str(path), *nodeid.split("::")[1:]])
@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    paths[item.nodeid] = item.path
    return (yield)
def pytest_exception_interact(node, call):
    seen["results"][absolute(node.nodeid, node.path)] = call.excinfo.typename
def pytest_runtest_logreport(report):
    if report.when == "call":
        seen["results"].setdefault(absolute(report.nodeid, paths[report.nodeid]), report.outcome)
def pytest_sessionfinish(session):
    assert not any(item.parent.path.is_dir() for item in session.items)
    seen["found"] = [absolute(item.nodeid, item.path) for item in session.items]
    (session.config.rootpath.parent / "seen").write_text(json.dumps(seen))
"""


def report_of(box, *args):
    path = box.outside / "report.json"
    run = box.pytest(f"--defence-report=json:{path}", *args)
    return run, json.loads(path.read_text())


def test_an_editor_gets_a_result_for_each_id_that_it_discovered(box):
    box.tool(MUTE).write({"a.txt": "bad", "b.txt": "mute", "conftest.py": EDITOR})
    box.write(
        {f"d/{n}.json": "{}" for n in range(210)} | {"pytest.ini": "[pytest]\naddopts = --defence"}
    )
    seen = box.root.parent / "seen"
    box.pytest("--collect-only")
    found = json.loads(seen.read_text())["found"]
    assert found[-1] == f"{box.root}/defence::gate"
    box.pytest(*found)
    results = json.loads(seen.read_text())["results"]
    assert sorted(results) == sorted(found)
    unclean = {id.rpartition("/")[2]: each for id, each in results.items() if each != "passed"}
    failed = dict.fromkeys(["a.txt::t", "defence::gate"], "AssertionError")
    assert unclean == {**failed, "b.txt::t": "skipped"}
    assert box.runs() == [["a.txt", "b.txt"]]


@BOTH_WAYS
def test_every_runtest_hook_fires_once_for_each_item(box, workers):
    hooks = "".join(
        f"def pytest_runtest_{name}(item): open('../log', 'a').write(f'{name} {{item.nodeid}},')\n"
        for name in ("protocol", "setup", "call", "teardown")
    )
    box.write({"conftest.py": hooks, "a.json": "{}"}).pytest("--defence-only", "a.json", *workers)
    assert (box.root.parent / "log").read_text().split(",")[:-1] == [
        f"{name} {nodeid}"
        for nodeid in ("a.json::jsonlint", "defence::gate")
        for name in ("protocol", "setup", "call", "teardown")
    ]


def test_another_plugin_can_run_the_items_and_the_tool_still_runs_once(box):
    conftest = """import pytest
@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session):
    for item in session.items:
        try: item.runtest()
        except AssertionError as error: print("caught", error)
"""
    box.tool().write({"conftest.py": conftest, "a.txt": "bad", "b.txt": ""})
    run = box.pytest("--defence-select=t", "-s")
    assert "caught a.txt:1:1: T1 bad" in run.stdout
    assert (run.ids, box.runs()) == (
        {"a.txt::t": "failed", "b.txt::t": "passed"},
        [["a.txt", "b.txt"]],
    )


def test_hooks_that_were_written_for_functions_do_not_trip(box):
    conftest = """def pytest_runtest_setup(item):
    item.function.__doc__, item.obj.__name__, item.module.__name__, item.originalname
    assert not (item.cls or item.instance or item.fixturenames or item.funcargs)
"""
    assert box.write({"conftest.py": conftest}).pytest("--defence-only").returncode == 0


@BOTH_WAYS
@pytest.mark.parametrize(
    ("mark", "outcome", "runs"),
    [
        ("skip(reason='later')", "skipped", 0),
        ("skipif(True, reason='later')", "skipped", 1),
        ("xfail(reason='later')", "xfailed", 1),
    ],
)
def test_a_mark_applies_and_counts_as_not_checked(box, workers, mark, outcome, runs):
    box.tool().write({"a.txt": "bad", "conftest.py": MARKING.format(mark)})
    run, report = report_of(box, "--defence-select=t", "a.txt", *workers)
    assert (run.returncode, run.ids, len(box.runs())) == (0, {"a.txt::t": outcome}, runs)
    assert (report["summary"]["checked"], report["summary"]["not_checked"]) == (0, 1)
    assert report["results"][0]["skipped"].endswith(": later")


@pytest.mark.parametrize("top", ["require = ['t']", "suppressions = 'forbid'"])
@pytest.mark.parametrize("mark", ["skip", "xfail(run=False)"])
def test_a_mark_hides_nothing_that_the_project_insists_on(box, top, mark):
    box.tool(top=top).write({"a.txt": "bad", "b.txt": "", "conftest.py": MARKING.format(mark)})
    run = box.pytest("--defence-select=t")
    assert (run.returncode, run.ids) == (1, {"a.txt::t": "failed", "b.txt::t": "passed"})
    assert "marks do not apply, since" in run.stdout


def test_nor_does_a_hook_that_skips_everything(box):
    conftest = "import pytest\ndef pytest_runtest_setup(): pytest.skip('not today')"
    run = box.tool(top="require = ['t']").write({"a.txt": "bad", "conftest.py": conftest})
    run = run.pytest("--defence-select=t")
    assert (run.returncode, run.ids) == (1, {"a.txt::t": "failed"})


def test_a_skip_in_the_call_itself_leaves_no_verdict(box):
    conftest = "import pytest\ndef pytest_runtest_call(): pytest.skip('not today')"
    run = box.tool(top="require = ['t']").write({"a.txt": "bad", "conftest.py": conftest})
    run = run.pytest("--defence-select=t")
    assert run.returncode == 1
    assert "not today, but t is required" in run.stdout


@pytest.mark.parametrize("args", [("-k", "txt"), ("--deselect", "defence::gate"), ("--runxfail",)])
def test_nothing_turns_a_missing_verdict_green(box, args):
    box.tool("pass").write({"a.txt": "", "conftest.py": MARKING.format("xfail")})
    assert box.pytest("--defence-select=t", *args).ids["gate"] == "failed"


def test_a_gate_that_passes_is_shown_but_not_counted(box):
    run = box.write({"a.json": "{}"}).pytest("--defence-only", "-v")
    assert "defence::gate PASSED" in run.stdout
    assert " 1 passed in " in run.stdout
    assert run.ids == {"a.json::jsonlint": "passed"}


def test_a_failure_stands_at_the_line_of_its_finding(box):
    run = box.write({"d/a.py": "x = 1\n\ny = (\n", "b.json": "{}"}).pytest("--defence-only")
    places = [(case.get("file"), case.get("line"), case.get("classname")) for case in run.cases]
    assert places == [("b.json", "1", "b.json"), ("d/a.py", "3", "d/a.py")]


@pytest.mark.parametrize(
    ("addopts", "typed", "swept"),
    [
        ("--defence", ["--no-defence"], False),
        ("--defence-only --defence-select=jsonlint", ["--no-defence"], False),
        ("--no-defence", ["--defence"], True),
    ],
)
def test_no_defence_undoes_addopts(box, addopts, typed, swept):
    box.write({"pytest.ini": f"[pytest]\naddopts = {addopts}", "a.json": "{}"})
    run = box.write({"test_a.py": "def test_a(): pass"}).pytest(*typed)
    assert ("a.json::jsonlint" in run.ids, run.ids["test_a"]) == (swept, "passed")


@BOTH_WAYS
def test_a_sweep_from_addopts_does_not_hold_back_a_test_that_is_named(box, workers):
    tests = "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_a(n): pass\n"
    box.tool().write({"pytest.ini": "[pytest]\naddopts = --defence", "test_x.py": tests})
    box.write({"test_y.py": "def test_y(): pass", "a.txt": "bad"})
    run = box.pytest("test_x.py::test_a", "test_y.py", "a.txt", *workers)
    assert (run.ids["test_a[1]"], run.ids["test_y"], run.returncode) == ("passed", "skipped", 1)
    assert box.pytest("--defence", "test_x.py::test_a", "a.txt").ids["test_a[1]"] == "skipped"
