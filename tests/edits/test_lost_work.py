"""Fixing loses nothing: not to a fixer that ends badly, a filter, a link or another writer."""

import os
import subprocess
import sys

import pytest

from pytest_defence.system import writing
from pytest_defence.system.files import read_version
from tests.edits.test_fix import fix
from tests.support import need, posix_only, wait_for
from tests.trees import everything

HYGIENE = "[validators.hygiene]\n"
HUNDRED_LINES = "".join(f"line {n}\n" for n in range(100))


def stage(box, files):
    box.write(files).git("add", *files)


@posix_only
@pytest.mark.parametrize("code", [1, 2])
def test_what_a_failing_command_left_half_written_is_no_fix(box, code):
    box.shell(f"head -3 a.txt > t; mv t a.txt; echo failed >&2; exit {code}").commit()
    stage(box, {"a.txt": HUNDRED_LINES})
    assert box.defence("fix", "--staged").returncode == 1
    assert box.git("show", ":a.txt") == box.read("a.txt") == HUNDRED_LINES.encode()


def test_a_fixer_that_warns_of_a_full_disk_has_made_no_fix(box):
    body = "open(files[0], 'w').write('line'); print('No space left on device', file=sys.stderr)"
    box.tool(settings=f"fix = '{box.script(body, 'fix.py')} {{files}}'").write(
        {"a.txt": "bad line"}
    )
    code, fixed, refused = fix(box)
    assert (code, fixed, box.read("a.txt")) == (1, {}, b"bad line")
    assert "No space left" in refused["a.txt"][1]


@pytest.mark.parametrize("marker", [".venv/pyvenv.cfg", "node_modules/dep/package.json"])
def test_an_environment_that_git_does_not_ignore_is_left_out(box, marker):
    installed = marker.replace(os.path.basename(marker), "a.txt")
    box.config(HYGIENE).commit().write({marker: "{}", installed: "a \n", "own.txt": "a \n"})
    assert fix(box) == (0, {"own.txt": ["hygiene"]}, {})
    assert box.read(installed) == b"a \n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exchanges two names in one step")
def test_a_save_in_the_instant_before_the_rename_survives(tmp_path, monkeypatch):
    (path := tmp_path / "a.txt").write_text("old")
    old, sync = read_version(path), os.fsync

    def save_meanwhile(descriptor):
        monkeypatch.setattr(os, "fsync", sync)
        path.write_text("the editor's")

    monkeypatch.setattr(os, "fsync", save_meanwhile)
    assert not writing.replace_version(path, old, old._replace(data=b"fixed"), "token")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["the editor's"]


@posix_only
def test_apply_and_its_rollback_keep_a_hard_link(box):
    box.config("").write({"a.json": "[1]"})
    os.link(box.root / "a.json", other := box.outside / "other.json")
    for new, kept in (("[2]", "[2]"), ("[", "[2]")):
        box.defence("apply", "paste", "a.json", stdin=new)
        assert (other.read_text().strip(), other.samefile(box.root / "a.json")) == (kept, True)


@posix_only
@pytest.mark.kills
def test_recovery_keeps_later_work_on_a_hard_linked_file(box):
    box.tool("time.sleep(60 * ('new' in text(files[0])))", settings="rollback_on_fail = true")
    os.link(box.write({"a.txt": "old"}).root / "a.txt", other := box.outside / "other")
    command = [sys.executable, "-m", "pytest_defence", "apply", "paste", "a.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as applying:
        applying.stdin.write(b"new")
        applying.stdin.close()
        wait_for(lambda: other.read_text().startswith("new"))
        applying.kill()
    other.write_text("a week of work")
    box.defence("recover")
    assert box.read("a.txt") == b"a week of work"


def test_a_formatter_does_not_change_a_sibling_of_a_guarded_edit(box):
    formatter = box.script("open('sibling.txt', 'w').write('formatted')")
    box.config(f"[formatters.f]\ncmd = '{formatter} {{files}}'\nmatch = '*.json'")
    before = everything(box.write({"a.json": "{}", "sibling.txt": "mine"}))
    done = box.defence("apply", "paste", "a.json", stdin="{")
    assert (done.returncode, everything(box)) == (1, before)


@posix_only
def test_a_split_index_still_works_after_a_fix_and_a_push(box):
    box.config(HYGIENE).commit()
    box.git("config", "core.splitIndex", "true")
    box.git("config", "splitIndex.sharedIndexExpire", "now")
    box.git("init", "-q", "--bare", box.outside / "remote")
    box.defence("install", "--hook", "pre-push")
    stage(box, {f"{n}.txt": "a \n" for n in range(5)})
    assert box.defence("fix", "--staged").returncode == 0
    box.git("commit", "-qm", "fixed")
    box.git("push", "-q", box.outside / "remote", "main")
    assert box.git("status", "--porcelain") == b""


def test_a_staged_directory_that_has_become_a_link_out_is_not_written_through(box):
    stage(box.config(HYGIENE).commit(), {"d/a.txt": "a \n"})
    (box.root / "d").rename(elsewhere := box.outside / "elsewhere")
    os.symlink(elsewhere, box.root / "d")
    box.defence("fix", "--staged")
    assert ((elsewhere / "a.txt").read_text(), box.git("show", ":d/a.txt")) == ("a \n", b"a\n")


@pytest.mark.skipif(sys.platform != "linux", reason="Python sets attributes only on Linux")
def test_extended_attributes_survive_a_fix(box):
    path = box.config(HYGIENE).write({"a.txt": "a \n"}).root / "a.txt"
    try:
        os.setxattr(path, "user.origin", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    assert fix(box)[0] == 0
    assert (path.read_text(), os.getxattr(path, "user.origin")) == ("a\n", b"kept")


@pytest.fixture
def encrypting(box):
    """A filter that, like sops, works only beside its key in the work tree."""
    box.config(HYGIENE).write({".gitattributes": "*.txt filter=crypt\n", ".gitignore": "key\n"})
    box.write({"key": ""}).commit()
    for direction in ("clean", "smudge"):
        box.git("config", f"filter.crypt.{direction}", "cat key %f > /dev/null && tr a-z n-za-m")
    stage(box, {"a.txt": "secret \n"})


@posix_only
@pytest.mark.usefixtures("encrypting")
def test_a_fix_is_staged_through_the_filter(box):
    assert box.defence("fix", "--staged").returncode == 0
    assert (box.git("show", ":a.txt"), box.read("a.txt")) == (b"frperg\n", b"secret\n")


@posix_only
@pytest.mark.usefixtures("encrypting")
@pytest.mark.parametrize("direction", ["clean", "smudge"])
def test_a_filter_that_fails_stops_the_commit(box, direction):
    box.git("config", f"filter.crypt.{direction}", "false")
    assert box.write({"a.txt": "secret \nunstaged\n"}).defence("fix", "--staged").returncode != 0
    assert (box.git("show", ":a.txt"), box.read("a.txt")) == (b"frperg \n", b"secret \nunstaged\n")


def test_an_import_whose_only_use_is_unstaged_is_not_removed(box):
    need("ruff")
    body = "".join(f"x{n} = {n}\n" for n in range(10))
    stage(box.config("[validators.ruff]").commit(), {"a.py": f"import json\n\n{body}"})
    box.write({"a.py": (saved := f"import json\n\n{body}json.dumps(1)\n")})
    code, fixed, refused = fix(box, "--staged")
    assert (code, fixed, list(refused), box.read("a.py")) == (1, {}, ["a.py"], saved.encode())
