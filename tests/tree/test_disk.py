"""Which files a sweep covers."""

import os
import subprocess
import sys

import pytest

from tests.support import DEFENCE, UNPRIVILEGED


def files(checked):
    return sorted({result["file"] for result in checked.results.values()})


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_files_are_left_out_with_git_or_without(box, in_git):
    box.write(
        {".gitignore": "gen/\n*.x.json\n/top.json\nd/*\n!d/e/\n", "a/.gitignore": "!k.x.json"}
    )
    kept = [".ci/a.json", "a/k.x.json", "a/top.json", "d/e/f.json"]
    box.write(dict.fromkeys([*kept, "gen/a.json", "a/b.x.json", "top.json", "d/a.json"], "{}"))
    if in_git:
        box.git("init")
    assert files(box.check()) == kept
    assert files(box.check("a")) == kept[1:3]
    assert files(box.check("gen", "top.json")) == ["gen/a.json", "top.json"]


def test_the_walk_leaves_out_environments(box):
    box.write({"e/pyvenv.cfg": "", "e/a.json": "{", "node_modules/a.json": "{", "a.json": "{}"})
    assert files(box.check()) == ["a.json"]


def test_a_deleted_file_has_no_item(box):
    box.write({"a.json": "{}", "b.json": "{}"}).commit()
    (box.root / "a.json").unlink()
    assert files(box.check()) == ["b.json"]


def test_links_are_not_reported_twice_or_followed_outside(box):
    (box.outside / "secret.json").write_text("{")
    box.write({"a.json": "{", "data": "{", "d/b.json": "{}"}).commit()
    (box.root / "d/b.json").unlink()
    (box.root / "d").rmdir()
    (box.outside / "b.json").write_text("{")
    links = {"twin": "a.json", "own": "data", "gone": "x", "out": box.outside / "secret.json"}
    for name, target in links.items():
        (box.root / f"{name}.json").symlink_to(target)
    (box.root / "d").symlink_to(box.outside)
    assert box.check().statuses() == {
        "a.json::jsonlint": "finding",
        "gone.json::jsonlint": "skipped",
        "out.json::jsonlint": "skipped",
        "own.json::jsonlint": "finding",
    }


def test_a_named_pipe_costs_one_verdict(box):
    os.mkfifo(box.write({"b.json": "{}"}).root / "a.json")
    checked = box.check()
    assert list(checked.statuses().values()) == ["no_verdict", "clean"]
    assert "named pipe" in checked.reason("a.json::jsonlint")


def test_an_unreadable_file_costs_one_verdict(box):
    (box.write({"a.json": "{}", "b.json": "{}"}).root / "a.json").chmod(0)
    done = subprocess.run([*UNPRIVILEGED, DEFENCE, "check"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot be read: Permission denied" in done.stdout
    assert "1 clean, 1 NOT CHECKED" in done.stdout


def test_since_covers_every_kind_of_change_after_the_merge_base(box):
    box.write({f"{n}.json": "{}" for n in ("old", "main", "committed", "unstaged")}).commit()
    box.git("branch", "topic")
    box.write({"main.json": "[]"}).commit().git("checkout", "topic")
    box.write({"committed.json": "[]"}).commit().write({"staged.json": "[]"}).git("add", "-A")
    box.write({"unstaged.json": "[]", "untracked.json": "[]"})
    changed = ["committed.json", "staged.json", "unstaged.json", "untracked.json"]
    assert files(box.check("--since", "main")) == changed


def test_a_commit_takes_a_whole_program_even_for_a_deletion(box):
    box.tool(settings="scope = 'program'").write(
        {"lib.txt": "", "use.txt": "bad", "a.md": ""}
    ).commit()
    box.write({"a.md": "x"}).git("add", "-A")
    assert box.check("--staged").results == {}
    box.git("rm", "lib.txt")
    assert box.check("--staged").statuses() == {"use.txt::t": "finding"}


@pytest.mark.parametrize("in_git", [True, False])
def test_a_directory_that_cannot_be_listed_has_no_verdict(box, in_git):
    box.write({"a.json": "{}", "locked/b.json": "{"})
    if in_git:
        box.git("init", "-q")
    (box.root / "locked").chmod(0)

    def run(*words):
        return subprocess.run([*UNPRIVILEGED, *words], capture_output=True, text=True)

    for format in ("text", "json", "sarif", "github"):
        done = run(DEFENCE, "check", "--format", format)
        assert (done.returncode, "could not be listed" in done.stdout) == (1, True)
    done = run(sys.executable, "-m", "pytest", "--defence-only", "-rx")
    assert (done.returncode, "XFAIL locked::listing" in done.stdout) == (1, True)
    box.config("exclude = ['locked']")
    assert run(DEFENCE, "check").returncode == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [("index", "index file"), ("owner", "dubious ownership"), ("missing", "git")],
)
def test_a_git_that_fails_is_never_a_silent_green(box, monkeypatch, fault, message):
    box.write({"build/bad.py": "(", "a.json": "{}"}).commit().write({".gitignore": "build\n"})
    assert box.check().code == 1
    if fault == "index":
        box.write({".git/index": "corrupt"})
    elif fault == "owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    else:
        monkeypatch.setenv("PATH", str(box.outside))
    checked = box.check()
    assert checked.statuses() == {".::listing": "no_verdict", "a.json::jsonlint": "clean"}
    assert message in checked.reason(".::listing").partition(": ")[2]
    assert (checked.code, box.pytest("--defence-only").returncode) == (1, 1)


def test_a_node_id_cannot_name_a_group(box):
    done = box.write({"a.py": ""}).defence("check", "a.py::*")
    assert (done.returncode, "names one validator" in done.stderr) == (2, True)
