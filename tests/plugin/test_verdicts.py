"""The verdict table, row by row, through pytest and through the command."""

import pytest

HANG = "time.sleep(60)"
ROWS = {
    "accepted": ("reply(files[0])", "passed"),
    "accepted with a warning": ("reply(files[0], error(severity='warning'), ok=True)", "passed"),
    "a defect": ("reply(files[0], error())", "failed"),
    "a defect beside a fault": ("reply(files[0], error(), error(code='adapter'))", "failed"),
    "declined": ("print(json.dumps({'skipped': 'not mine'}))", "skipped"),
    "declined, with verdict keys": ("reply(files[0], skipped='not mine')", "skipped"),
    "a timeout": (HANG, "xfailed"),
    "a crash": ("os.kill(os.getpid(), signal.SIGKILL)", "xfailed"),
    "a crash after a clean reply": ("reply(files[0]); sys.exit(3)", "xfailed"),
    "only adapter errors": ("reply(files[0], error(code='adapter'))", "xfailed"),
    "an empty reply": ("pass", "xfailed"),
    "not JSON": ("print('all good')", "xfailed"),
    "no verdict key": ("print('{}')", "xfailed"),
    "an ok that is not a boolean": ("reply(files[0], ok='true')", "xfailed"),
    "a reply about another file": ("reply('defence.toml')", "xfailed"),
    "two replies that differ": ("reply(files[0], error()); reply(files[0])", "xfailed"),
}


@pytest.mark.parametrize(("body", "outcome"), ROWS.values(), ids=ROWS)
def test_each_kind_of_reply(box, body, outcome):
    timeout = 0.5 if body == HANG else 60
    box.tool(body, "{file}", f"cache = true\ntimeout = {timeout}").write({"a.txt": "a"})
    red = outcome in ("failed", "xfailed")

    run = box.pytest("--defence-only", "--defence-require=t", "a.txt")
    gate = {"gate": "failed"} if outcome == "xfailed" else {}
    assert run.ids == {"a.txt::t": outcome, **gate}
    assert run.returncode == red

    again = box.check("a.txt")
    statuses = {"passed": "clean", "failed": "finding", "xfailed": "no_verdict"}
    assert again.statuses() == {"a.txt::t": statuses.get(outcome, "skipped")}
    assert again.code == red
    assert again.results["a.txt::t"]["cached"] == (outcome in ("passed", "failed"))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[validators.t]\ncmd = 'no-such-tool {file}'", "no-such-tool is not installed"),
        ("[validators.t]\ncmd = '{python} -m no_such {file}'", "No module named no_such"),
    ],
)
def test_what_cannot_run_skips_unless_it_is_required(box, monkeypatch, config, cause):
    box.config(config).write({"a.txt": "abc"})
    run = box.pytest("--defence-only", "a.txt")
    assert (run.returncode, run.ids) == (0, {"a.txt::t": "skipped"})
    assert cause in run.output

    monkeypatch.setenv("DEFENCE_REQUIRE", "T")
    run = box.pytest("--defence-only", "a.txt")
    assert (run.returncode, run.ids) == (1, {"a.txt::t": "xfailed", "gate": "failed"})
    assert run.cases[0].find("skipped").get("message").startswith("NOT CHECKED")
    assert "FAILED defence::gate" in run.output


def test_a_failure_reads_like_a_compiler_s(box):
    run = box.write({"a.py": "x = 1\ny = 'é' +* 2\n"}).pytest("--defence-only")
    expected = "a.py:2:10: defence.syntax invalid syntax\n    1 | x = 1\n    2 | y = 'é' +* 2\n"
    assert expected + "      |          ^\n" in run.stdout
    assert expected in run.cases[0].find("failure").text
    assert "pytest_defence/" not in run.stdout


def test_a_cause_that_many_files_share_is_explained_once(box, monkeypatch):
    monkeypatch.setenv("CI", "true")  # pytest then prints its short summary in full.
    box.tool("sys.exit('the licence server is down')").write({f"{n}.txt": "" for n in range(300)})
    run = box.pytest("--defence-only")
    assert run.stdout.count("licence server") == 1
    assert "NOT CHECKED by t, 300 files" in run.stdout
    assert len(box.runs()) <= 4 * 8


def test_the_gate_is_reported_after_maxfail_too(box):
    box.tool("pass").write({"a.txt": "", "test_z.py": "def test_z(): assert 0"})
    run = box.pytest("--defence", "-x")
    assert run.ids["test_z"] == run.ids["gate"] == "failed"


def test_the_run_ends_with_file_counts(box):
    box.write({"a.json": "{}", "b.json": "{", "c.txt": "", "d.md": "", "e.json": "{}"})
    box.tool("print(json.dumps({'skipped': 'no'}))")
    run = box.pytest("--defence-only", "--deselect", "e.json")
    counts = "3 files checked, 1 with findings, 1 not checked, 1 matched by no validator"
    assert f"{counts}; 1 pair deselected" in run.stdout
