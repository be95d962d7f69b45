"""A parallel run equals a serial one."""

import json

import pytest

from tests.support import FINDS_BAD, IN_PROJECT

TESTS = "def test_a(): pass\ndef test_b(): pass\ndef test_c(): pass\n"
MIXED = """
for file in files:
    if "skip" in text(file):
        print(json.dumps({"file": file, "skipped": "not mine"}))
    elif "mute" not in text(file):
        reply(file, *[error()] * ("bad" in text(file)))
"""


@pytest.mark.parametrize("mode", ["load", "loadscope", "loadfile", "loadgroup", "worksteal"])
def test_every_mode_gives_the_serial_outcomes(box, mode):
    words = ["fine", "bad", "skip", "mute"]
    box.tool(MIXED).write({f"{n}.txt": words[n % 4] for n in range(40)} | {"test_x.py": TESTS})
    serial = box.pytest("--defence")
    box.log.unlink()
    parallel = box.pytest("--defence", "-n", "2", "--dist", mode)
    assert parallel.ids == serial.ids
    assert set(serial.ids.values()) == {"passed", "failed", "skipped", "xfailed"}
    assert parallel.ids["test_a"] == "skipped"
    assert parallel.returncode == 1
    assert sorted(f for run in box.runs() for f in run) == sorted(f"{n}.txt" for n in range(40))
    assert len(box.runs()) <= 3


def test_tests_wait_for_the_slowest_validator_and_then_run(box):
    box.tool("time.sleep(0.5); open('done', 'w'); reply(files[0])", settings=IN_PROJECT)
    box.write({"a.txt": "", "test_x.py": TESTS.replace("pass", "open('done').close()")})
    run = box.pytest("--defence", "-n", "2")
    assert (run.returncode, len(run.ids)) == (0, 6)
    assert "[100%]" in run.stdout


def test_dist_each_repeats_the_sweep(box):
    run = (
        box.tool().write({"a.txt": "bad"}).pytest("--defence", "-n", "2", "--dist", "each", "a.txt")
    )
    assert [case.get("name") for case in run.cases] == ["a.txt::t"] * 2
    assert (run.returncode, box.runs()) == (1, [["a.txt"]] * 2)


def test_dist_each_keeps_a_pair_with_its_worker_while_another_answers(box):
    late = """import os, time
while os.environ["PYTEST_XDIST_WORKER"] == "gw1" and not os.path.exists("started"):
    time.sleep(0.02)
"""
    conftest = """import threading
def pytest_runtest_call():
    open("started", "w").close()
    for thread in threading.enumerate():
        if thread.name.startswith("ThreadPoolExecutor"):
            thread.join(20)
def pytest_runtest_logreport(report):
    if report.nodeid == "a.txt::t":
        with open("workers", "a") as log:
            print(report.worker_id, file=log)
"""
    box.tool(late + FINDS_BAD, settings=IN_PROJECT)
    box.write({"a.txt": "bad", "conftest.py": conftest})
    run = box.pytest("--defence", "-n", "2", "--dist", "each", "a.txt")
    assert [case.get("name") for case in run.cases] == ["a.txt::t"] * 2
    assert (box.root / "workers").read_text().split() == ["gw0"] * 3 + ["gw1"] * 3


def test_last_failed_carries_from_a_parallel_run(box):
    box.write({"a.json": "{", "b.json": "{}", "test_x.py": TESTS}).pytest("--defence", "-n", "2")
    assert box.pytest("--defence", "--lf").ids == {"a.json::jsonlint": "failed"}
    assert box.pytest("--defence", "--lf", "-n", "2").ids == {"a.json::jsonlint": "failed"}


def test_a_file_that_appears_while_workers_start_changes_nothing(box):
    conftest = """import os
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    open(f"{worker}.json", "w").close()
"""
    run = box.write({"conftest.py": conftest}).pytest("--defence-only", "-n", "2")
    assert run.ids == {"conftest.py::py-syntax": "passed"}


def test_a_worker_killed_once_loses_nothing(box):
    once = f"""
if not os.path.exists({str(box.outside / "once")!r}):
    open({str(box.outside / "once")!r}, "w").close()
    os.kill(os.getppid(), signal.SIGKILL)
"""
    box.tool(once + FINDS_BAD).write({f"{n}.txt": "" for n in range(6)} | {"test_x.py": TESTS})
    run = box.pytest("--defence", "-n", "2")
    assert "replacing crashed worker" in run.stdout
    assert (run.returncode, list(run.ids.values())) == (0, ["passed"] * 11)


@pytest.mark.parametrize("restarts", [8, 0])
def test_a_file_that_kills_every_worker_is_not_checked(box, restarts):
    killer = "if any('kill' in text(f) for f in files): os.kill(os.getppid(), signal.SIGKILL)"
    box.tool(killer + FINDS_BAD).write({"a.txt": "", "b.txt": "kill", "c.txt": "bad", "d.txt": ""})
    run = box.pytest("--defence-select=t", "-n", "2", f"--max-worker-restart={restarts}")
    assert (run.returncode, run.ids["b.txt::t"], run.ids["gate"]) == (1, "xfailed", "failed")
    assert len(run.ids) == 5
    if restarts:
        assert [run.ids[f"{n}.txt::t"] for n in "acd"] == ["passed", "failed", "passed"]


def test_a_test_that_crashes_its_worker_is_still_xdist_s_affair(box):
    box.write({"test_x.py": "import os\ndef test_crash(): os._exit(1)\n" + TESTS})
    run = box.pytest("--defence", "-n", "2")
    assert run.ids.pop("test_crash") in ("failed", "error")
    assert list(run.ids.values()) == ["passed"] * 4


def test_a_diagnostic_reaches_its_file_from_another_worker(box):
    body = "reply(files[0], *[error(file='a.txt', line=7)] * ('z' in text(files[0])), ok=True)"
    box.tool(body, "{file}").write({"a.txt": "", "m.txt": "", "z.txt": "z"})
    report = box.outside / "report.json"
    run = box.pytest("--defence-select=t", "-n", "2", f"--defence-report=json:{report}")
    assert run.ids == {"a.txt::t": "failed", "m.txt::t": "passed", "z.txt::t": "passed"}
    assert json.loads(report.read_text())["results"][0]["errors"][0]["line"] == 7


def test_exit_first_stops_a_parallel_sweep(box):
    run = box.write({f"{n}.json": "{" for n in range(9)}).pytest("--defence", "-n", "2", "-x")
    assert (run.returncode, list(run.ids.values())) == (1, ["failed"])


def test_last_failed_with_only_a_test_to_run_again(box):
    box.write({"a.json": "{}", "test_x.py": f"{TESTS}def test_bad(): assert 0"}).pytest("--defence")
    assert box.pytest("--defence", "--lf", "-n", "2").ids == {"test_bad": "failed"}


def test_workers_collect_no_pair(box):
    conftest = "def pytest_itemcollected(item):\n    assert not hasattr(item.config, 'workerinput')"
    run = box.write({"conftest.py": conftest}).pytest("--defence-only", "-n", "2", "-v")
    assert (run.returncode, run.ids) == (0, {"conftest.py::py-syntax": "passed"})
