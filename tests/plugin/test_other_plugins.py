"""To every other plugin, a pair is an ordinary item."""

import json
import re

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


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_allure_reports_every_pair(box, parallel):
    box.write({f"{n}.json": "{}" for n in range(210)} | {"bad.json": "{"})
    results = box.outside / "allure"
    box.pytest("-pallure_pytest.plugin", f"--alluredir={results}", "--defence-only", *parallel)
    cases = [json.loads(each.read_text()) for each in results.glob("*-result.json")]
    assert len({each["historyId"] for each in cases}) == len(cases) == 212  # With the gate.
    (failed,) = [each for each in cases if each["status"] != "passed"]
    assert failed["status"] == "failed"
    assert "bad.json:1:2: defence.syntax" in failed["statusDetails"]["message"]


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_a_github_annotation_has_the_line_and_the_text(box, monkeypatch, parallel):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    box.write({"d/a.json": "[\n1,\n?]"})
    run = box.pytest(
        "-ppytest_github_actions_annotate_failures.plugin", "--defence-only", *parallel
    )
    (annotation,) = re.findall(r"::error .*", run.output)
    assert annotation.startswith("::error file=d/a.json,line=3::")
    assert "d/a.json:3:1: defence.syntax Expecting value" in annotation


def test_a_rerun_plugin_repeats_no_tool_and_no_count(box):
    box.tool().write({"a.txt": "bad"})
    run = box.pytest("-ppytest_rerunfailures", "--reruns=2", "--defence-select=t")
    assert (run.returncode, box.runs()) == (1, [["a.txt"]])
    assert "2 rerun" in run.stdout
    assert "t  1 with findings" in run.stdout
