"""A plain `defence check` repeats its last answer only while all that it saw is the same."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pytest_defence.cli import last_sweep
from pytest_defence.contracts import strace
from pytest_defence.system.files import TICK_NS
from pytest_defence.system.store import Store
from tests.support import DEFENCE, need

pytestmark = pytest.mark.skipif(not last_sweep.IS_POSSIBLE, reason="no sweep is repeated here")

CONFIG = """\
extends = ["../base.toml"]
[validators.ruff]
[validators.hygiene]
checks = ["trailing-whitespace", "missing-shebang"]
"""
FILES = {
    "defence.toml": CONFIG,
    ".gitignore": "ignored/\nsecret.json\n.ruff.toml\ndefence.local.toml\n",
    "ruff.toml": "extend = '../ruff-base.toml'\nextend-exclude = ['vendor']\n",
    "../ruff-base.toml": "lint.select = ['F']\n",
    "../base.toml": "",
    "ignored/linked.json": "[]\n",
    "app/a.py": "import os\n\nprint(os.sep)\n",
    "app/b.json": "[1]\n",
    "vendor/old.py": "import os\n",
    "secret.json": "{",
}


def sweep(box, *args):
    time.sleep(TICK_NS / 10**9)
    done = box.defence("check", *args)
    return done.returncode, done.stdout, done.stderr


def kept():
    return Store().get(last_sweep._SWEEPS, [last_sweep._name([])]).get(last_sweep._name([]))


def remembered(box):
    """Make the first sweep, in which the tools run, and check that its answer is kept."""
    first = sweep(box)
    assert kept()
    return first


@pytest.fixture
def project(box):
    need("ruff")
    box.write(FILES)
    os.symlink("ignored/linked.json", box.root / "link.json")
    return box.commit()


def same_size_and_time(box):
    path = box.root / "app/b.json"
    before = path.stat()
    path.write_text("[1,\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def another_ruff(box):
    box.write({"app/.venv/pyvenv.cfg": "", "app/.venv/bin/ruff": "#!/bin/sh\nexit 2\n"})
    (box.root / "app/.venv/bin/ruff").chmod(0o755)


NO_PRINTING = "lint.select = ['T20']\n"
FORBID = "[validators.no-print]\nforbid = 'print'\n"
CHANGES = {
    "the same size and time": same_size_and_time,
    "a new file": lambda box: box.write({"new/deep/c.json": "{"}),
    "a file removed": lambda box: box.write({"app/b.json": None}),
    "a mode": lambda box: (box.root / "app/a.py").chmod(0o755),
    "a link's target": lambda box: box.write({"ignored/linked.json": "{"}),
    "only the index": lambda box: box.git("add", "--force", "secret.json"),
    "git's own excludes": lambda box: (
        box.git("rm", "--cached", "app/b.json"),
        box.write({".git/info/exclude": "b.json\n"}),
    ),
    "a tool's config outside": lambda box: box.write({"../ruff-base.toml": NO_PRINTING}),
    "an ignored config of a tool": lambda box: box.write({"app/.ruff.toml": NO_PRINTING}),
    "what a tool excludes": lambda box: box.write({"ruff.toml": "lint.select = ['F']\n"}),
    "a base": lambda box: box.write({"../base.toml": FORBID}),
    "a local config": lambda box: box.write({"defence.local.toml": FORBID}),
    "another copy of the tool": another_ruff,
    "a variable": lambda box: box.pytester._monkeypatch.setenv("DEFENCE_SKIP", "ruff"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_after_a_change_it_answers_as_a_run_without_the_cache(project, change):
    before = remembered(project)
    change(project)
    after = sweep(project)
    assert after != before
    assert after == sweep(project, "--no-cache")


def test_what_a_whole_program_read_outside_the_project_counts(box):
    need("mypy")
    box.config("[validators.mypy]").write({"a.py": "import lib\nx: int = lib.x\n"})
    box.write({"mypy.ini": "[mypy]\nmypy_path = ../libs\n", "../libs/lib.py": "x = 1\n"}).commit()
    assert remembered(box)[0] == 0
    assert sweep(box.write({"../libs/lib.py": "x = 'a'\n"}))[0] == 1


def test_a_tool_that_gave_no_verdict_is_asked_again(box):
    flag = (box.outside / "flag").as_posix()
    box.tool(f"os.path.exists({flag!r}) or sys.exit(3)\nreply(files[0])", settings="cache = true")
    assert sweep(box.write({"a.txt": "a"}).commit())[0] == 1
    Path(flag).touch()
    assert sweep(box)[0] == 0


def test_findings_are_repeated_without_the_engine(project):
    project.write({"app/b.json": "{", "app/c.py": "import os\n"})
    script = "import sys\nfrom pytest_defence.cli import main\nstatus = main(['check'])\n"
    script += "print(status, 'pytest_defence.workspace' in sys.modules)"
    outputs = []
    for _ in range(2):
        time.sleep(TICK_NS / 10**9)
        outputs.append(subprocess.check_output([sys.executable, "-c", script], text=True))
    assert "F401" in outputs[0]
    assert outputs[0].endswith("\n1 True\n")
    assert outputs[1] == outputs[0].replace("1 True", "1 False")


def test_each_directory_and_list_of_paths_has_its_own_answer(project):
    whole = remembered(project)
    for _ in range(2):
        assert sweep(project, "app") == sweep(project, "app", "--no-cache") != whole
        assert project.defence("check", cwd="vendor").stdout != whole[1]


@pytest.mark.parametrize(
    "config",
    [
        "cache = false",
        "[validators.jsonlint]\ncache = false",
        "plugins = ['plugin.py']",
        "[validators.own]\ncmd = 'git version {file}'\noutput = 'exit-code'\nwrites_files = false",
    ],
)
def test_it_is_not_kept_if_anything_unseen_took_part(box, config):
    plugin = "from pytest_defence import Adapter\nclass Own(Adapter):\n"
    plugin += "    name = match = 'own'\n    def check(self, batch): return {}\n"
    plugin += "def pytest_defence_adapters(): return [Own()]\n"
    box.config(config).write({"a.json": "[]", "plugin.py": plugin}).commit()
    assert sweep(box)[0] == sweep(box)[0] == 0
    assert not kept()


def test_it_expires_with_the_oldest_verdict_in_it(box):
    box.tool(settings="cache = true", top="cache_ttl_hours = 1").write({"a.txt": "a"}).commit()
    box.check()
    with sqlite3.connect(Path(os.environ["DEFENCE_CACHE_DIR"], "verdicts.sqlite")) as database:
        database.execute("UPDATE verdicts SET stored = ?", [(expiry := time.time() + 1) - 3600])
    database.close()
    sweep(box)
    time.sleep(max(0, expiry - time.time()))
    runs = len(box.runs())
    sweep(box)
    assert len(box.runs()) > runs


@pytest.mark.catalogue
def test_it_holds_every_path_that_strace_sees_the_run_use(project):
    need("strace", "mypy", "black", "codespell", "flake8", "isort")
    tools = ("mypy", "black", "codespell", "flake8", "isort", "ruff-format")
    project.config(CONFIG + "".join(f"[validators.{name}]\n" for name in tools)).commit()
    subprocess.run([DEFENCE, "check"])  # The tools run in this one, and not in the next.
    first = json.loads(kept())
    Store().save({last_sweep._SWEEPS: {last_sweep._name([]): ""}})
    (logs := project.outside / "logs").mkdir()
    time.sleep(TICK_NS / 10**9)
    subprocess.run([*strace.command(shutil.which("strace"), logs), DEFENCE, "check"])
    for log in list(logs.iterdir()):  # Git is asked again, so what it reads need not be held.
        calls = log.read_text().partition("\n")[2]
        if calls.count("execve(") and not calls.count("clone3("):
            log.unlink()
    held = {os.path.abspath(path) for path in (*first["dated"], *first["passed"])}
    places = (str(project.root.parent), str(Path.home()), sys.prefix)
    used = {access.path for access in strace.accesses(logs, str(project.root))}
    is_pythons = re.compile(r"__pycache__|/__init__\.|/bin/python|/pyvenv\.cfg|\.pth$").search
    used = {path for path in used if path.startswith(places) and not is_pythons(path)}
    used -= {path for path in used if path.startswith(sys.prefix) and os.path.isdir(path)}
    assert str(project.root.parent / "ruff-base.toml") in used
    absent = {path for path in used if not os.path.lexists(path)}
    dated = set(map(os.path.abspath, first["dated"]))
    held |= {path for path in absent if os.path.dirname(path) in dated}
    assert sorted(used - held) == []
