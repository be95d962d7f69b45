"""A commit costs what changed. These count what a run touches, and never seconds."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import need, posix_only

pytestmark = posix_only

CONFIG = "[validators.ruff]\n[validators.ruff-format]\n[validators.hygiene]\n"
# Every path that our own process opens, lists or looks at goes to standard error.
WATCHED = """import json, os, sys
seen = []
def watch(name):
    real = getattr(os, name)
    def watched(path, *args, **options):
        seen.append([name, str(path)])
        return real(path, *args, **options)
    setattr(os, name, watched)
for name in ("stat", "lstat", "access"):
    watch(name)
events = ("open", "os.listdir", "os.scandir", "subprocess.Popen")
sys.addaudithook(lambda event, args: event in events and seen.append([event, str(args[0])]))
from pytest_defence.cli import main
status = main(sys.argv[1:])
print(json.dumps([status, seen, list(sys.modules)]), file=sys.stderr)"""


class Watched:
    def __init__(self, *args):
        done = subprocess.run([sys.executable, "-c", WATCHED, *args], capture_output=True)
        self.status, self.calls, self.modules = json.loads(done.stderr.split(b"\n")[-2])

    def touched(self, word, *kinds):
        return [path for kind, path in self.calls if word in path and kind in (kinds or [kind])]


@pytest.fixture
def project(box):
    need("ruff")
    others = {f"others/o{number}/bystander.py": "import os\n\nos.sep\n" for number in range(70)}
    box.config(CONFIG).write({"ruff.toml": "lint.select = ['F', 'I']\n", **others})
    return box.write({"app/a.py": "x = 1\n"}).commit()


def stage(box, files):
    box.write(files).git("add", *files)


@pytest.mark.parametrize("text", ["x = 2\n", "import os\nx=2 \n"], ids=["clean", "with a fix"])
def test_a_commit_touches_no_other_file(project, text):
    stage(project, {"app/a.py": text})
    run = Watched("fix", "--staged")
    assert (run.status, project.git("show", ":app/a.py")) == (0, b"x = 2\n")
    assert run.touched("a.py")
    assert run.touched("others/") == []


@pytest.mark.catalogue
def test_nor_does_it_with_isort_and_a_tool_that_rewrites(project):
    need("isort", "pyupgrade")
    project.config("[validators.isort]\n[validators.pyupgrade]\n").commit()
    stage(project, {"app/a.py": "import sys\nimport os\n\nset([1])\n"})
    run = Watched("fix", "--staged")
    assert (run.status, project.read("app/a.py")) == (0, b"import os\nimport sys\n\n{1}\n")
    assert run.touched("others/") == []


def test_an_ordinary_commit_starts_git_thrice_and_loads_nothing_for_fixing(project):
    stage(project, {"app/a.py": "x = 2\n"})
    run = Watched("fix", "--staged")
    assert len(run.touched("git", "subprocess.Popen")) == 3
    slow = {"argparse", "logging", "shutil", "tempfile", "pytest_defence.edits.rounds"}
    assert slow.isdisjoint(run.modules)


def test_a_commit_of_checked_files_loads_no_workers(project):
    stage(project, {"app/a.py": "x = 2\n"})
    project.check("--staged")
    assert "pytest_defence.engine.execution.dispatch" not in Watched("fix", "--staged").modules


def test_to_fix_whitespace_starts_no_helper(project):
    stage(project, {"app/a.txt": "a \n"})
    run = Watched("fix", "--staged")
    assert (run.status, project.read("app/a.txt")) == (0, b"a\n")
    assert "pytest_defence.engine.execution.helpers" not in run.modules


def test_a_new_module_reaches_only_the_files_that_import_it(project):
    project.write({"user.py": "import app.helper\nimport pytest\n\npytest, app\n"}).commit()
    stage(project, {"app/helper.py": ""})
    assert project.check("--staged").statuses("::ruff") == {
        "app/helper.py::ruff": "clean",
        "user.py::ruff": "finding",
    }


def test_a_huge_untracked_file_is_not_opened(project):
    with open(project.root / "dump.sql", "wb") as dump:
        dump.truncate(1_500_000_000)
    stage(project, {"app/a.py": "x=2\n"})
    run = Watched("fix", "--staged")
    assert (run.status, project.read("app/a.py")) == (0, b"x = 2\n")
    assert run.touched("dump.sql", "open") == []


def test_since_does_not_rewrite_the_index(project):
    index = project.root / ".git/index"
    os.utime(project.root / "app/a.py", (1, 1))
    before = index.read_bytes()
    assert project.check("--since=HEAD").results == {}
    assert index.read_bytes() == before


def test_a_warm_sweep_lists_and_opens_only_what_changed(project):
    project.check()
    project.write({"app/a.py": "x = 2\n"})
    run = Watched("check")
    assert run.status == 0
    assert run.touched("a.py", "open")
    assert run.touched("others/", "open", "os.listdir", "os.scandir", "access") == []
