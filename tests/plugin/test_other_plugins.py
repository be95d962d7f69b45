"""Items send their reports directly. Other plugins must not be able to tell."""

import json

import pytest

from tests.support import FINDS_BAD


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_reporting_timing_shuffling_and_coverage_plugins(box, monkeypatch, parallel):
    box.tool("time.sleep(2.2)" + FINDS_BAD.replace("reply(", "'mute' in text(file) or reply("))
    box.write({"a.txt": "bad", "b.txt": "mute", "lib.py": "x = 1\n"})
    box.write({"test_a.py": "def test_a():\n    import lib\n"})
    plugins = ["pytest_metadata.plugin", "pytest_html.plugin", "pytest_reportlog.plugin"]
    plugins += ["pytest_randomly", "pytest_timeout", "pytest_cov.plugin"]
    html, log = box.outside / "report.html", box.outside / "log.jsonl"
    run = box.pytest(
        *(f"-p{name}" for name in plugins),
        *["--defence", "--defence-keep-going", "--timeout=2", "--durations=1", *parallel],
        *[f"--html={html}", f"--report-log={log}", "--cov=lib", "--cov-report=term"],
    )
    assert run.ids == {
        **dict.fromkeys(["defence.toml::tomllint", "lib.py::py-syntax"], "passed"),
        **dict.fromkeys(["test_a.py::py-syntax", "test_a"], "passed"),
        "a.txt::t": "failed",
        "b.txt::t": "xfailed",
        "gate": "failed",
    }
    assert list(run.ids)[-2:] == ["test_a", "gate"]
    slowest = run.stdout.partition("slowest 1 duration")[2].split("\n")[1]
    assert slowest.endswith(".txt::t")
    assert "100%" in next(line for line in run.stdout.split("\n") if line.startswith("TOTAL"))
    assert "a.txt:1:1: T1 bad" in html.read_text()
    events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
    calls = {each["nodeid"]: each for each in events if each.get("when") == "call"}
    assert calls["a.txt::t"]["longrepr"].startswith("a.txt:1:1: T1 bad")
    assert calls["b.txt::t"]["wasxfail"].startswith("NOT CHECKED")


def test_a_large_sweep_is_shown_as_dots_and_the_tests_as_usual(box):
    box.write({f"{n}.json": "{}" for n in range(250)} | {"test_a.py": "def test_a(): pass"})
    output = box.pytest("--defence").stdout
    assert "0.json" not in output
    assert "\ntest_a.py ." in output
