"""``defence watch``, as a running command. ``defence check`` says what each report should be."""

import contextlib
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import DEFENCE, FINDS_BAD, IN_PROJECT, is_running, need, posix_only, wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about inotify")
# It reads a file, and if that says "slow", waits for the test before it answers.
WAITS = """
texts = {file: text(file) for file in files}
if any("slow" in content for content in texts.values()):
    with open(os.environ["SIGNALS"] + "/started", "w") as started:
        started.write(str(os.getpid()))
    while not os.path.exists(os.environ["SIGNALS"] + "/go"):
        time.sleep(0.02)
for file in files:
    reply(file, *[error()] * ("bad" in texts[file]))
"""


class Watch:
    """The command, with its output in a pipe."""

    def __init__(self, box, *args, cwd="."):
        self.box, self.errors = box, box.outside / "stderr"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [DEFENCE, "watch", *args],
                cwd=box.root / cwd,
                env=os.environ | {"SIGNALS": str(box.outside)},
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        self.process.communicate()
        assert "Traceback" not in self.errors.read_text()

    def next(self):
        """The next report. Its last line is kept in ``status``."""
        report = ""
        while not re.match(r"\d\d:\d\d:\d\d ", line := self._next_line()):
            report += line
        self.status = line[9:].strip()
        return report.lstrip("\n")

    def _next_line(self):
        line = self._lines.get(timeout=60)
        assert line is not None, self.errors.read_text()
        return line

    def catches_up(self, *args, cwd="."):
        """Wait for the report that ``defence check`` gives, and return it."""
        report = self.next()
        expected = self.box.defence("check", "--no-cache", *args, cwd=cwd).stdout
        while report != expected or not self.status.startswith("Checked"):
            report = self.next()  # A change of several steps may be checked between them.
        return report


def test_a_save_is_checked_alone_and_the_other_findings_stay(box):
    box.tool().write({"a.txt": "bad", "b.txt": "ok", "c.txt": "ok"}).commit()
    with Watch(box) as watch:
        assert "a.txt:1:1: T1" in watch.next()
        box.log.unlink()
        box.write({"b.txt": "bad"})
        report = watch.next()
        assert watch.status == "Checked after a change to b.txt. Waiting for a save."
        assert {name for run in box.runs() for name in run} == {"b.txt"}
    assert "a.txt:1:1: T1" in report
    assert report == box.defence("check").stdout


@pytest.mark.parametrize("in_git", [True, False])
def test_files_and_directories_come_and_go(box, in_git):
    box.write({"a.json": "{}", "old/b.json": "{"})
    (box.root / "empty/deeper").mkdir(parents=True)
    if in_git:
        box.commit()
    with Watch(box) as watch:
        watch.next()
        (box.root / "a.json~").write_text("[")
        os.replace(box.root / "a.json~", box.root / "a.json")  # As many editors save.
        assert "a.json:1" in watch.catches_up()
        os.rename(box.root / "old", box.root / "new")
        assert "old/" not in watch.catches_up()
        box.write({"empty/deeper/c.json": "{"})
        assert "c.json:1" in watch.catches_up()
        shutil.rmtree(box.root / "new")
        assert "new/" not in watch.catches_up()


def test_a_commit_finds_its_answers_in_the_cache(box):
    need("ruff", "mypy")
    box.config("[validators.ruff]\n[validators.mypy]\n")
    box.write({"lib.py": "def f() -> int:\n    return 1\n"})
    box.write({"app.py": "from lib import f\n\nx: int = f()\n"}).commit()
    with Watch(box) as watch:
        watch.next()
        box.write({"lib.py": 'def f() -> str:\n    return ""\n'})
        assert "app.py:3:10: assignment" in watch.next()
    box.git("add", "lib.py")
    results = box.check("--staged").results
    assert {"lib.py::ruff", "lib.py::mypy", "app.py::mypy"} <= results.keys()
    assert [pair for pair, result in results.items() if not result["cached"]] == []


def test_a_check_that_a_save_overtakes_is_not_shown(box):
    box.tool(WAITS, settings=IN_PROJECT).write({"a.txt": "slow"})
    with Watch(box) as watch:
        wait_for((box.outside / "started").exists)
        box.write({"a.txt": "bad"})
        (box.outside / "go").touch()
        assert "a.txt:1:1: T1" in watch.next()
        assert watch.status.startswith("Checked after a change to a.txt")


def test_settings_may_change_and_be_broken_for_a_while(box, monkeypatch):
    plugin = """
from pytest_defence import Adapter, Diagnostic, Finding
class Moody(Adapter):
    name, match, in_process = "moody", "*.txt", True
    def check(self, batch):
        return dict.fromkeys(batch.files, Finding((Diagnostic("%s"),)))
def pytest_defence_adapters():
    return [Moody]
"""
    monkeypatch.setenv("PYTHONPATH", str(box.outside))
    (box.outside / "moody.py").write_text(plugin % "first")
    box.write({"a.txt": "", "b.json": "{", ".gitignore": "defence.local.toml\n"})
    box.config("").commit()
    with Watch(box) as watch:
        watch.next()
        box.config("[validators")
        assert watch.next().startswith("error: ")
        assert watch.status.startswith("NOT CHECKED")
        box.write({"b.json": "{}"}).config("plugins = ['moody']\n[validators.moody]\n")
        assert "moody first" in watch.catches_up()
        (box.outside / "moody.py").write_text(plugin % "and second")
        assert "moody and second" in watch.catches_up()
        box.write({"defence.local.toml": "[validators.no]\nforbid = 'x^|^$'\nnonsense = 1\n"})
        while "defence.local.toml" not in watch.next():
            pass


def test_a_branch_switch_of_many_files(box):
    box.write({"a.json": "{"}).commit().git("switch", "-qc", "many")
    box.write({f"d{n % 30}/{n}.json": "{}" for n in range(1100)})
    box.write({"a.json": None, "d3/z.json": "["}).commit().git("switch", "-q", "main")
    with Watch(box) as watch:
        watch.next()
        box.git("switch", "-q", "many")
        assert "1,101 files checked" in watch.catches_up()
        box.write({"d3/z.json": "[]"})
        assert "z.json" not in watch.catches_up()


@linux_only
def test_what_is_ignored_takes_no_watch_and_starts_no_check(box):
    box.tool().write({"src/a.txt": "ok", ".gitignore": "build/\n*.log\n"}).commit()
    box.write({".git/info/exclude": "mine/\n", "env/pyvenv.cfg": ""})
    unwatched = [f"{top}/lib/x.txt" for top in ("build", "mine", "env", "src/node_modules")]
    box.write(dict.fromkeys(unwatched, "ok"))
    wanted = {(box.root / name).stat().st_ino for name in (".", "src")}

    def watched():
        inodes = set()
        for info in Path(f"/proc/{watch.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                inodes.update(re.findall(r"inotify wd:\w+ ino:(\w+)", info.read_text()))
        return {int(inode, 16) for inode in inodes}

    with Watch(box) as watch:
        watch.next()
        wait_for(lambda: watched() == wanted)
        box.log.unlink()
        box.write(dict.fromkeys([*unwatched, "src/debug.log"], "bad"))
        box.write({"src/a.txt": "fine"})
        watch.next()
        assert watch.status.startswith("Checked after a change to src/a.txt.")
        assert {name for run in box.runs() for name in run} == {"a.txt"}


@linux_only
def test_it_looks_for_itself_where_there_are_no_events(box):
    name = os.fsdecode(b"caf\xe9/a.json")  # watchfiles cannot be given this directory.
    box.write({name: "{}"})
    with Watch(box) as watch:
        watch.next()
        wait_for(lambda: "once a second" in watch.errors.read_text())
        box.write({name: "{"})
        assert "1 with findings" in watch.next()


def test_a_tool_that_keeps_changing_its_own_input_is_named(box):
    writes = "open('a.txt', 'a').write('x')\n" + FINDS_BAD
    box.tool(writes, settings=IN_PROJECT).write({"a.txt": "ok"})
    with Watch(box) as watch:
        watch.next()
        assert watch.status == "OUT OF DATE: a.txt changed meanwhile."
        box.tool(settings=IN_PROJECT + "\ntimeout = 99")
        while not watch.status.startswith("Checked"):
            watch.next()


def test_a_new_package_or_tool_is_noticed_at_the_next_save(box):
    box.tool().write({"a.txt": "ok", "b.json": "{}"})
    with Watch(box) as watch:
        watch.next()
        box.log.unlink()
        box.write({"node_modules/.package-lock.json": "{}", "b.json": "[]"})
        watch.next()
        assert ["a.txt"] in box.runs()


def test_a_named_path_is_watched_although_it_is_ignored(box):
    box.write({".gitignore": "out/\n", "out/a.json": "{}", "b.json": "{"}).commit()
    with Watch(box, "out") as watch:
        watch.next()
        box.write({"out/a.json": "["})
        assert "b.json" not in watch.catches_up("out")


def test_offline_installs_nothing(box, monkeypatch):
    monkeypatch.delenv("DEFENCE_OFFLINE")
    box.config("[validators.black]\npackages = ['black==24.1.0']\n").write({"a.py": ""})
    with Watch(box, "--offline") as watch:
        assert "NOT CHECKED by black" in watch.next()
        assert "installing" not in watch.errors.read_text()


@pytest.mark.parametrize(
    ("config", "args"), [("[validators", []), ("", ["--select", "nope"]), ("", ["missing"])]
)
def test_a_mistake_at_the_start_ends_it(box, config, args):
    done = box.config(config).defence("watch", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("defence: error: ")


@posix_only
def test_a_terminal_shows_one_report_and_ctrl_c_ends_the_tools(box):
    from tests.terminals import Terminal

    box.tool(WAITS).write({"a.txt": "bad"})
    started = box.outside / "started"
    with Terminal(DEFENCE, "watch", env={"SIGNALS": str(box.outside)}) as terminal:
        assert "T1 bad" in terminal.wait_for("Waiting for a save")
        box.write({"a.txt": "ok"})
        assert "T1 bad" not in terminal.wait_for("Checked after a change to a.txt")
        box.write({"a.txt": "slow"})
        terminal.wait_for("OUT OF DATE: checking a.txt")
        wait_for(lambda: started.exists() and started.read_text())
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish().process.returncode == 130
    wait_for(lambda: not is_running(started.read_text()))
