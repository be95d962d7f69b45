"""SARIF, GitHub annotations and GitLab's Code Quality."""

import gzip
import json

import pytest
from sarif_pydantic import Sarif

from pytest_defence.reports import FORMATS
from tests.rules.support import exception, rule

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
    assert lines[1] == f"::error {place}::T1 100%25 ::error ::forged"
    assert [line.partition(" ")[0] for line in lines] == ["::error"] * 3 + ["::notice", ""]


@pytest.mark.parametrize("format", ["sarif", "github", "markdown"])
def test_pytest_under_xdist_writes_the_same_report(project, format):
    path = project.outside / "out/report"
    project.pytest("--defence-only", "-n", "2", f"--defence-report={format}:{path}")
    assert path.read_text() == project.defence("check", "--format", format).stdout


def test_a_reply_cannot_make_a_report_invalid(box):
    box.tool("reply(files[0], error(line=2, end_line=1, see_also='ask the team'))")
    box.write({"a.txt": "a\nb\n"})
    assert "line=2,endLine=2" in box.defence("check", "--format", "github").stdout
    log = json.loads(box.defence("check", "--format", "sarif").stdout)
    assert "helpUri" not in log["runs"][0]["tool"]["driver"]["rules"][0]


def printed(box, format, *args):
    return json.loads(box.defence("check", "--format", format, *args).stdout)


def thousand_each(box, files, message="'bad'"):
    box.tool(f"for f in files: reply(f, *[error({message}, line=n + 1) for n in range(1000)])")
    return box.write({f"{n:02}.txt": "" for n in range(files)})


@pytest.mark.large
def test_github_gets_no_accepted_findings_and_plain_sarif_keeps_them(box):
    thousand_each(box, 26).write(exception(paths="*.txt") | {"a.json": "{"})
    box.defence("check", "--report=sarif:../all", "--report=sarif-github:../github")
    whole, github = (json.loads((box.root / f"../{n}").read_text()) for n in ("all", "github"))
    assert sum(bool(each["suppressions"]) for each in whole["runs"][0]["results"]) == 26_000
    assert [each["ruleId"] for each in github["runs"][0]["results"]] == ["defence.syntax"]


@pytest.mark.parametrize("format", ["sarif", "sarif-github"])
def test_rules_have_the_descriptions_that_github_requires(box, format):
    box.tool(settings="summary = 'Be good.'\ndocs = 'https://example.invalid/{code}'")
    box.write(rule() | {"a.txt": "bad", "a.json": "{", "a.py": "float(1)"})
    rules = {r["id"]: r for r in printed(box, format)["runs"][0]["tool"]["driver"]["rules"]}
    keys = ("shortDescription", "fullDescription", "help")
    assert [rules["T1"][key]["text"] for key in keys] == [
        "T1 (t)",
        "Be good.",
        "Be good. See https://example.invalid/T1",
    ]
    assert rules["shop.money"]["fullDescription"]["text"] == "Keep money exact."
    assert "Decimal(price)" in rules["shop.money"]["help"]["text"]
    assert "## Right" in rules["defence.syntax"]["help"]["text"]
    assert all(0 < len(each[key]["text"]) <= 1024 for each in rules.values() for key in keys[:2])


@pytest.mark.large
def test_github_gets_25000_results_with_the_gaps_and_the_overflow_first(box):
    thousand_each(box, 26).write({"a.json": "{}"})
    results = printed(box, "sarif-github", "--skip=jsonlint", "--require=*")["runs"][0]["results"]
    assert len(results) == 25_000
    assert results[0]["message"]["text"].startswith("This report lacks 1,002 results")
    assert results[1]["message"]["text"].startswith("NOT CHECKED by jsonlint, 1 file")


@pytest.mark.large
def test_github_gets_no_more_than_it_lets_one_upload(box):
    noise = "__import__('random').Random(f'{f}{n}').randbytes(990).hex()"
    done = thousand_each(box, 10, noise).defence("check", "--format", "sarif-github")
    assert len(gzip.compress(done.stdout.encode(), 6)) < 10_000_000
    first, *rest = json.loads(done.stdout)["runs"][0]["results"]
    assert f"lacks {10_000 - len(rest):,} results" in first["message"]["text"]


def test_github_gets_whole_regions_in_real_files(box):
    box.tool("reply(files[0], error('[a](b)', line=None), error(line=2, col=2))")
    box.write({"real": "one\nthree\n"})
    (box.root / "a.txt").symlink_to("real")
    Sarif.model_validate(log := printed(box, "sarif-github"))
    results = log["runs"][0]["results"]
    places = [each["locations"][0]["physicalLocation"] for each in results]
    assert {each["artifactLocation"]["uri"] for each in places} == {"real"}
    assert [each["region"] for each in places] == [
        {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 4},
        {"startLine": 2, "startColumn": 2, "endLine": 2, "endColumn": 6},
    ]
    assert results[0]["message"]["text"] == "[a] (b)"


def test_a_missing_verdict_is_the_first_of_the_ten_annotations_that_github_shows(box):
    box.tool(TOOL).write({f"{n:02}.txt": "bad" for n in range(11)} | {"z.txt": "mute"})
    lines = box.defence("check", "--format", "github").stdout.split("\n")[:-1]
    assert lines[0].startswith("::error file=z.txt,title=t%3A NOT CHECKED::")
    assert lines[9] == "::error title=defence::3 more errors are in this step's log"
    assert sum("title=t (T1)" in line for line in lines) == 11


def test_code_quality_has_what_gitlab_requires(project):
    project.git("init", "-q", "..")
    issues = printed(project, "gitlab")
    assert [(each["check_name"], each["severity"], each["location"]) for each in issues] == [
        (name, severity, {"path": f"project/{file}", "lines": {"begin": line}})
        for name, severity, file, line in (
            ("defence.not-checked", "critical", "c.txt", 1),
            ("defence.not-checked", "info", "b.txt", 1),
            ("T1", "major", "a, é:.txt", 1),
            ("T1", "major", "a, é:.txt", 2),
        )
    ]
    assert issues[1]["description"] == "skipped by t, 1 file: not mine"
    marks = [each["fingerprint"] for each in issues]
    project.write({"a, é:.txt": "\n\nbad\nbad"})
    assert [each["fingerprint"] for each in printed(project, "gitlab")] == marks
    assert len(set(marks)) == 4
    project.write(exception(paths="*.txt"))
    assert "T1" not in [each["check_name"] for each in printed(project, "gitlab")]


def test_every_format_says_each_kind_of_gap(project):
    project.write(exception("defence.not-checked", "d.txt", "validator = 't'"))
    project.write({"d.txt": "mute", "e.json": "{}"})
    reports = [f"--report={name}:../{name}" for name in FORMATS]
    texts = {"text": project.defence("check", "--skip=jsonlint", *reports).stdout}
    texts |= {name: (project.root / ".." / name).read_text() for name in FORMATS}
    for name, text in texts.items():
        for words in ("b.txt", "not mine", "c.txt", "d.txt", "no verdict", "e.json", "--skip"):
            assert words in text, name


def test_a_run_that_stops_early_says_so_in_its_reports(box):
    box.write({"a.json": "{", "b.json": "{}"})
    box.pytest("--defence-only", "-x", *(f"--defence-report={name}:../{name}" for name in FORMATS))
    for name in FORMATS:
        words = '"not_reached": 1' if name == "json" else "the run stopped first"
        assert words in (box.root / ".." / name).read_text(), name


@pytest.mark.parametrize("format", ["sarif", "sarif-github"])
def test_braces_in_sarif_are_not_placeholders(box, format):
    box.tool("reply(files[0], error(\"duplicate key '{0}'\"))", settings="summary = 'No {x}.'")
    (run,) = printed(box.write({"a.txt": ""}), format)["runs"]
    assert run["results"][0]["message"]["text"] == "duplicate key '{{0}}'"
    assert run["tool"]["driver"]["rules"][0]["fullDescription"]["text"] == "No {{x}}."
