"""SARIF and GitHub annotations."""

import json

import pytest
from sarif_pydantic import Sarif

TOOL = """
for file in files:
    if "skip" in text(file):
        print(json.dumps({"file": file, "skipped": "not mine"}))
    elif "bad" in text(file):
        lines = [n for n, line in enumerate(text(file).split(chr(10)), 1) if line == "bad"]
        reply(file, *[error("100%\\n::error ::forged", line=n) for n in lines])
"""


@pytest.fixture
def project(box):
    return box.tool(TOOL).write({"a, é:.txt": "bad\nbad", "b.txt": "skip", "c.txt": "mute"})


def sarif(box):
    return Sarif.model_validate_json(box.defence("check", "--format", "sarif").stdout).runs[0]


def test_an_independent_library_reads_the_sarif_back(project):
    run = sarif(project)
    places = [result.locations[0].physical_location for result in run.results]
    assert [(each.artifact_location.uri, each.region.start_line) for each in places] == [
        ("a%2C%20%C3%A9%3A.txt", 1),
        ("a%2C%20%C3%A9%3A.txt", 2),
    ]
    (invocation,) = run.model_dump(by_alias=True)["invocations"]
    assert invocation["executionSuccessful"] is False
    notified = [each["message"]["text"] for each in invocation["toolExecutionNotifications"]]
    assert notified == [
        "NOT CHECKED by t: t gave no verdict for this file",
        "skipped by t: not mine",
    ]


def test_fingerprints_are_distinct_and_survive_a_shift(project):
    def fingerprints():
        return [result.partial_fingerprints["defence/v1"] for result in sarif(project).results]

    before = fingerprints()
    project.write({"a, é:.txt": "\n\nbad\nbad"})
    assert fingerprints() == before
    assert len(set(before)) == 2


def test_annotations_are_escaped_and_relative_to_the_repository(project):
    project.git("init", "-q", "..")
    lines = project.defence("check", "--format", "github").stdout.split("\n")
    place = "file=project/a%2C é%3A.txt,line=1,col=1,title=t (T1)"
    assert lines[0] == f"::error {place}::T1 100%25 ::error ::forged"
    assert [line.partition(" ")[0] for line in lines] == ["::error"] * 3 + ["::notice", ""]


@pytest.mark.parametrize("format", ["sarif", "github"])
def test_pytest_under_xdist_writes_the_same_report(project, format):
    path = project.outside / "out/report"
    project.pytest("--defence-only", "-n", "2", f"--defence-report={format}:{path}")
    assert path.read_text() == project.defence("check", "--format", format).stdout


def test_a_reply_cannot_make_a_report_invalid(box):
    box.tool("reply(files[0], error(line=2, end_line=1, see_also='ask the team'))")
    box.write({"a.txt": "a\nb\n"})
    assert "line=2,endLine=2" in box.defence("check", "--format", "github").stdout
    log = json.loads(box.defence("check", "--format", "sarif").stdout)
    assert log["runs"][0]["tool"]["driver"]["rules"] == [{"id": "T1"}]
