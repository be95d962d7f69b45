"""A command finds in the sandbox what it would find in the project."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_defence.tree.disk import Disk
from pytest_defence.tree.sandbox import Needs, Sandboxes
from tests.support import IN_PROJECT, need, posix_only, sandboxes

pytestmark = posix_only

EXIT_CODE = "output = 'exit-code'"
LARGE = b"x" * (17 * 2**20)


def status(box, *args):
    (found,) = set(box.check(*args).statuses("::t").values())
    return found


def copies(name):
    return [path for sandbox in sandboxes() for path in sandbox.rglob(name)]


def test_a_tool_that_only_reads_what_the_disk_holds_gets_no_copy(box):
    need("ruff")
    box.config("[validators.ruff]").write({"a.py": "", "notes.txt": ""}).commit()
    box.write({"a.py": "import os\n"}).git("add", "a.py")
    box.write({"notes.txt": "unstaged"})
    assert box.check("--staged").statuses("::ruff") == {"a.py::ruff": "finding"}
    assert sandboxes() == []


def test_a_command_runs_in_the_project_only_if_it_is_vouched_for(box):
    is_at_home = f'test "$PWD" = "{box.root}"'
    assert (
        status(box.write({"a.txt": ""}).shell(is_at_home, f"{EXIT_CODE}\n{IN_PROJECT}")) == "clean"
    )
    assert status(box.shell(is_at_home, EXIT_CODE)) != "clean"


def test_a_second_run_copies_only_what_has_changed(box):
    box.shell("true").write({"a.txt": "a", "b.txt": "b"}).commit().check()
    before = {name: copies(name)[0].stat().st_ino for name in ("a.txt", "b.txt")}
    os.link(copies("a.txt")[0], box.outside / "keeps-the-inode")
    box.write({"a.txt": "new"}).check()
    assert copies("a.txt")[0].read_text() == "new"
    assert [copies(name)[0].stat().st_ino == ino for name, ino in before.items()] == [False, True]


def test_a_sandbox_that_was_tampered_with_is_repaired(box):
    box.shell("grep -qx good notes && ! test -e stray", EXIT_CODE)
    assert status(box.write({"a.txt": "", "notes": "good\n"}).commit()) == "clean"
    (copy,) = copies("notes")
    copy.write_text("evil\n")
    copy.with_name("stray").touch()
    assert status(box) == "clean"


def test_git_shows_a_command_the_tree_that_is_checked(box):
    box.shell("git diff --exit-code && git log -1 --format=%D | grep -q main", EXIT_CODE)
    os.symlink("a.txt", box.write({"a.txt": "a\n"}).root / "link")
    assert status(box.commit()) == "clean"
    box.write({"a.txt": "staged\n"}).git("add", "a.txt")
    box.write({"a.txt": "unstaged\n"})
    assert (status(box, "--staged"), status(box)) == ("clean", "no_verdict")


def test_a_submodule_has_its_own_repository(box):
    box.write({"lib/b.md": "", "a.txt": ""})
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "inner"]):
        box.git("-C", "lib", *words)
    box.shell("git -C lib log -1 --format=%s | grep -qx inner && git -C lib tag v1", EXIT_CODE)
    assert status(box.commit()) == status(box) == "clean"
    assert box.git("-C", "lib", "tag") == b""


def test_small_ignored_files_and_empty_directories_are_there(box):
    box.shell("test -f pkg/_version.py && test -d empty", EXIT_CODE)
    box.write({"a.txt": "", "pkg/a.py": "", "pkg/_version.py": "", ".gitignore": "_version.py"})
    (box.root / "empty").mkdir()
    assert status(box.commit()) == "clean"


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cksum data/* > OUT", {"data/a.csv": "1", "data/model.bin": LARGE}),
        ("ls assets > OUT; true", {f"assets/{n}": "" for n in range(101)}),
        ("cat assets/* | cksum > OUT", {"assets/a": "a", "assets/large": LARGE}),
        ("find . -name .git -prune -o -size +10000k -print > OUT", {"dump.sql": LARGE}),
    ],
    ids=["a large file", "many files", "a large file in a directory", "a size"],
)
def test_what_is_too_large_is_copied_once_a_command_opens_it(box, line, files):
    box.shell(line).write({"a.txt": "", ".gitignore": "assets\n*.sql", **files})
    subprocess.run(["sh", "-c", line], check=True)
    assert status(box.commit()) == "clean"
    right = box.read("OUT")
    assert box.write({"OUT": "stale"}).defence("fix").returncode == 0
    assert box.read("OUT") == right


def test_a_command_that_opens_what_cannot_be_copied_gives_no_verdict(box):
    box.shell("head -c 1 dump.sql").write({"a.txt": "", "dump.sql": ""})
    os.truncate(box.root / "dump.sql", 2**30)
    assert "dump.sql, which is too large" in box.check("a.txt").reason("a.txt::t")
    assert status(box.shell("true"), "a.txt") == "clean"


def test_a_run_that_fails_says_what_was_left_out_and_how_to_bring_it_in(box):
    box.write(
        {f"build/{n}": "" for n in range(101)} | {"a.txt": "", ".gitignore": "build"}
    ).commit()
    assert "left out build" in box.shell("test -f build/7", EXIT_CODE).check().reason("a.txt::t")
    assert (
        status(box.shell("test -f build/7", f"{EXIT_CODE}\nfingerprint_paths = ['build']"))
        == "clean"
    )


def test_copies_keep_the_times_that_make_goes_by(box):
    box.shell("if [ a.txt -nt z.out ]; then cp a.txt z.out; fi").write({"a.txt": "1", "z.out": "2"})
    for newer, expected in (("z.out", "clean"), ("a.txt", "finding"), ("z.out", "clean")):
        for name in ("a.txt", "z.out"):
            os.utime(box.root / name, (0, 2000 if name == newer else 1000))
        assert status(box) == expected


def test_a_stamp_in_an_ignored_cache_does_not_outlive_its_run(box):
    box.shell("test -e .cache/stamp || { mkdir .cache; touch .cache/stamp; cp a.txt z.out; }")
    box.write({"a.txt": "1", "z.out": "2", ".gitignore": ".cache"}).commit()
    assert [status(box), status(box)] == ["finding", "finding"]


def test_the_sandbox_is_never_named_in_a_file_or_a_message(box):
    box.shell("echo $PWD/staticfiles/a > out").write({"a.txt": "", "out": ""})
    assert box.defence("fix").returncode == 0
    assert box.read("out").decode() == f"{box.root}/staticfiles/a\n"
    said = box.shell("echo $PWD/staticfiles/a; exit 1").check().reason("a.txt::t")
    assert said.endswith(": staticfiles/a")


def test_copies_that_may_be_secret_are_removed_after_the_run(box):
    box.write({"a.txt": "", "local.py": "", "app.yaml": "password: hunter2hunter2\n"})
    box.write({".gitignore": "local.py", "vault": "", ".gitattributes": "vault filter=crypt\n"})
    box.shell("cat local.py app.yaml vault").commit()
    box.git("config", "filter.crypt.clean", "cat")
    assert status(box) == "clean"
    assert [name for name in ("a.txt", "local.py", "app.yaml", "vault") if copies(name)] == [
        "a.txt"
    ]


def test_all_that_is_stored_is_private_whichever_tool_comes_first(box):
    need("mypy")
    box.config("[validators.mypy]\n[validators.hygiene]").write({"a.py": "x = 1 \n"}).commit()
    old = os.umask(0o022)
    try:
        done = subprocess.run([sys.executable, "-m", "pytest_defence", "fix"], capture_output=True)
    finally:
        os.umask(old)
    assert done.returncode == 0, done.stdout
    for variable in ("DEFENCE_CACHE_DIR", "DEFENCE_STATE_DIR"):
        top = Path(os.environ[variable])
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (top, *top.iterdir())}
        assert len(modes) > 1
        assert not any(mode & 0o077 for mode in modes.values()), modes


def test_sandboxes_go_after_thirty_unused_days_or_with_clean(box):
    box.shell("true").write({"a.txt": ""}).check()
    (ours,) = sandboxes()
    for name, days in (("old", 31), ("recent", 29)):
        (other := ours.with_name(name)).mkdir()
        os.utime(other, (0, other.stat().st_mtime - days * 24 * 3600))
    box.check()
    assert set(sandboxes()) == {ours, ours.with_name("recent")}
    assert box.defence("clean").stdout.startswith("Removed 2 sandboxes")
    assert sandboxes() == []


@pytest.mark.parametrize("order", ["link real", "real link"])
def test_a_small_sandbox_has_a_file_under_each_name_that_is_needed(box, order):
    (box.write({"real/a.conf": "text"}).root / "link").symlink_to("real")
    paths = [f"{box.root.as_posix()}/{directory}/a.conf" for directory in order.split()]
    with Sandboxes() as sandboxes, sandboxes.lend(Disk(box.root), Needs(paths, False)) as sandbox:
        assert [Path(sandbox.path_of(path)).read_text() for path in paths] == ["text", "text"]
