"""`--new-since`: only the findings that the merge base lacks fail."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_defence.engine.comparison.earlier import _new
from pytest_defence.model import Diagnostic
from tests.support import FINDS_BAD

TODO = '[validators.todo]\nforbid = "TO+DO"\nmatch = "*.txt"\n'
LINES = "".join(f"line {number}\n" for number in range(12))
OLD = f"TODO first\n{LINES}"


@pytest.fixture
def repo(box):
    return box.config(TODO).write({"a.txt": OLD, "b.txt": "TODO untouched\n"}).commit()


def failing(box, *args):
    """The place of each finding that fails."""
    checked = box.check("--new-since", "main", *args)
    places = [
        f"{result['file']}:{error['line']}"
        for result in checked.results.values()
        for error in result["errors"]
        if error["severity"] == "error"
    ]
    assert checked.code == bool(places)
    return places


@pytest.mark.parametrize(
    ("files", "new"),
    [
        ({"a.txt": f"above\n{OLD}"}, []),
        ({"a.txt": f"{LINES}TODO first\n"}, []),
        ({"a.txt": f"TODO first, and more than its line had room for\n{LINES}"}, []),
        ({"a.txt": None, "moved/c.txt": f"{OLD}more\n"}, []),
        ({"a.txt": f"{OLD}TODO second\n"}, ["a.txt:14"]),
        ({"a.txt": f"{LINES}TODO another thing\n"}, ["a.txt:13"]),
        ({"copy.txt": OLD}, ["copy.txt:1"]),
    ],
    ids=["shifted", "moved line", "joined", "renamed", "added", "swapped", "copied"],
)
def test_only_what_the_change_brings_fails(repo, files, new):
    repo.git("checkout", "-qb", "topic")
    assert failing(repo.write(files)) == new
    repo.git("add", "-A")
    assert failing(repo.write({"a.txt": "TODO unstaged\n"}), "--staged") == new


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 8)), st.integers(0, 8))
def test_of_identical_findings_the_one_on_the_added_line_is_new(old, added):
    def text_and_findings(places):
        lines = []
        for number in range(9):
            lines += [f"line {number}", "TODO"] if number in places else [f"line {number}"]
        found = [Diagnostic("m", n) for n, line in enumerate(lines, 1) if line == "TODO"]
        return found, "\n".join(lines)

    after, text = text_and_findings(old | {added})
    (new,) = _new(*text_and_findings(old - {added}), after, text)
    assert text.split("\n")[new.line - 2] == f"line {added}"


def test_a_formatter_fails_only_for_lines_that_it_did_not_object_to(box):
    box.config("[validators.ruff-format]").write({"a.py": "a=1\nb = 2\n"}).commit()
    assert failing(box.write({"a.py": "c = 3\na=1\nb = 2\n"})) == []
    assert failing(box.write({"a.py": "a=1\nb = 2\nc=3\n"})) != []


def test_a_tool_that_says_nothing_is_believed_only_about_an_unchanged_file(box):
    keys = "cmd = ['sh', '-c', '! grep -q bad $0', '{file}']\noutput = 'exit-code'\nmatch = '*.txt'"
    box.config(f"[validators.t]\n{keys}").write({"a.txt": "bad\n", "b.txt": "bad\n"}).commit()
    assert failing(box.write({"b.txt": "bad\nbad\n"})) == ["b.txt:None"]


def test_nothing_is_old_if_the_base_cannot_be_checked(box):
    box.tool(f"if 'crash' in text(files[0]): sys.exit(3)\n{FINDS_BAD}")
    box.write({"a.txt": "bad\ncrash\n"}).commit().write({"a.txt": "bad\n"})
    assert failing(box) == ["a.txt:1"]
    assert "could not be checked" in box.defence("check", "--new-since=main").stdout


def test_each_project_of_a_workspace_is_compared_and_an_old_finding_holds_no_runner(box):
    runner = "cmd = 'sh -c true {files}'\noutput = 'exit-code'\nmatch = '*.txt'\nrole = 'runner'"
    files = {"api/defence.toml": f"{TODO}[validators.run]\n{runner}", "api/a.txt": OLD}
    box.config(f"projects = ['api']\n{TODO}").write({"a.txt": OLD, **files}).commit()
    box.write({"a.txt": f"{OLD}TODO new\n", "api/a.txt": f"{OLD}more\n"})
    assert failing(box) == ["a.txt:14"]
    assert box.check("--new-since=main").statuses()["api/a.txt::run"] == "clean"


@pytest.mark.parametrize("args", [[], ["-n", "1"]], ids=["serial", "xdist"])
def test_under_pytest_an_item_with_old_findings_passes_and_shows_them(repo, args):
    repo.write({"a.txt": f"more\n{OLD}", "c.txt": "TODO\n"})
    done = repo.pytest("--defence-new-since=main", *args)
    assert (done.ids["a.txt::todo"], done.ids["c.txt::todo"]) == ("passed", "failed")
    assert "a.txt:2" in done.output
    assert "1 finding that the merge base has too" in done.output


def test_every_report_tells_old_from_new(repo):
    formats = ("sarif", "gitlab", "github", "markdown", "html", "json")
    flags = [f"--report={name}:{repo.outside / name}" for name in formats]
    repo.write({"a.txt": f"{OLD}TODO second\n"}).defence("check", "--new-since=main", *flags)
    reports = {name: (repo.outside / name).read_text("utf-8") for name in formats}
    levels = [result["level"] for result in json.loads(reports["sarif"])["runs"][0]["results"]]
    assert sorted(levels) == ["error", "warning"]
    assert len({entry["severity"] for entry in json.loads(reports["gitlab"])}) == 2
    assert [reports["github"].count(f"::{level} ") for level in ("error", "warning")] == [1, 1]
    assert json.loads(reports["json"])["summary"]["waived"] == 1
    assert "that the merge base has too" in reports["markdown"]
    assert "that the merge base has too" in reports["html"]


def test_a_new_finding_is_listed_however_many_old_ones_come_before_it(repo):
    many = "".join(f"TODO {number}\n" for number in range(300))
    repo.write({"a.txt": many}).commit().write({"a.txt": f"{many}TODO new\n"})
    assert "a.txt:301" in repo.defence("check", "--new-since=main").stdout


def test_a_shallow_clone_is_told_what_to_fetch(repo):
    repo.git("checkout", "-qb", "topic")
    repo.write({"a.txt": f"{OLD}more\n"}).commit()
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), "../shallow")
    done = repo.defence("check", "--new-since=origin/main", cwd="../shallow")
    assert done.returncode == 2
    repo.git("-C", "../shallow", *done.stderr.rpartition(": git ")[2].split())
    assert repo.check("--new-since=origin/main", cwd="../shallow").code == 0


def test_strict_refuses_it_and_so_does_since(repo):
    assert repo.defence("check", "--new-since=main", "--since=main").returncode == 2
    done = repo.config(f'suppressions = "strict"\n{TODO}').defence("check", "--new-since=main")
    assert (done.returncode, "refuses new-since" in done.stderr) == (2, True)
