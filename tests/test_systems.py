"""What each system does in its own way has one outcome. CI runs these under Wine too."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_defence.catalogue.python._imports import top_names
from pytest_defence.engine.cache.answers import FEWEST_FILES
from pytest_defence.system import git, process, programs
from pytest_defence.system.locks import holding
from pytest_defence.system.writing import write_file
from tests.cli.test_watch import Watch
from tests.support import DEFENCE, FINDS_BAD, WINDOWS, is_running, need, sandboxes, wait_for

windows_only = pytest.mark.skipif(not WINDOWS, reason="only Windows behaves so")

RUFF = "[validators.ruff]\n[validators.ruff-format]\n"
BY_EXIT_CODE = "[validators.{}]\ncmd = '{} {{file}}'\nmatch = '*.txt'\noutput = 'exit-code'\n"
PROJECT = {
    "ruff.toml": 'force-exclude = true\nexclude = ["gen"]\n[lint]\nselect = ["F"]\n',
    "pkg/Good.py": "x = 1\n",
    "pkg/sub dir/café.py": "import os\n",
    "pkg/ugly.py": b"x=1\r\ny=2\r\n",
    "gen/made.py": "import os\n",
    "data/a&b %PATH% ^c.json": "{",
    ".gitignore": "/build/\n",
    "build/left.json": "{",
}
OUTCOMES = {
    "data/a&b %PATH% ^c.json::jsonlint": "failed",
    "gen/made.py::ruff": "skipped",
    "pkg/Good.py::ruff": "passed",
    "pkg/sub dir/café.py::ruff": "failed",
    "pkg/ugly.py::ruff": "passed",
    "pkg/ugly.py::ruff-format": "failed",
}
STATUS = {"failed": "finding", "passed": "clean", "skipped": "skipped"}
LEAVES_A_CHILD = """
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
with open({pids!r} + ".new", "w") as pids:
    print(os.getpid(), child.pid, file=pids)
os.replace({pids!r} + ".new", {pids!r})
time.sleep(300)
"""
# Wine's cmd.exe expands a percent sign again and again, where that of Windows does so once.
ODD_NAMES = ["a&echo.txt", "a^b.txt", "(a) b;c=d,e.txt", "!PATH!é.txt"]
NODE_TOOL = """#!/usr/bin/env node
for (const file of process.argv.slice(2)) {
  const errors = [{msg: require("fs").readFileSync(file, "utf8")}];
  console.log(JSON.stringify({tool: "t", file, ok: false, count: 1, errors}));
}
"""
MAIN = "import os; print(os.getpid(), flush=True); from pytest_defence.cli import main; main()"
# It stands for Ctrl-C on Windows, which is acted on only when the main thread runs Python code.
INTERRUPTED_BY_A_FILE = """
import _thread, os, sys, threading, time
from pytest_defence.cli import main
def interrupt():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
    _thread.interrupt_main()
threading.Thread(target=interrupt, daemon=True).start()
sys.exit(main(sys.argv[2:]))
"""


class Hanging:
    """A script that starts a child and hangs, and a command of ours to kill meanwhile."""

    def __init__(self, box):
        self.pids = box.outside / "pids"
        self.script = LEAVES_A_CHILD.format(pids=str(self.pids))

    def start(self, *args):
        command = [sys.executable, "-c", MAIN, *args]
        self.ours = subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)
        self.pid = int(self.ours.stdout.readline())  # On Windows a launcher stands in between.
        wait_for(self.pids.exists, 60)
        assert all(map(is_running, self.pids.read_text().split()))

    def kill(self):
        os.kill(self.pid, 9)
        self.ours.communicate()
        self.assert_ended()

    def assert_ended(self):
        wait_for(lambda: not any(map(is_running, self.pids.read_text().split())))


def test_a_sweep_with_ruff(box):
    box.config(RUFF).write(PROJECT)
    cold, warm = box.check(), box.check()
    assert cold.statuses().items() >= {pair: STATUS[it] for pair, it in OUTCOMES.items()}.items()
    assert not any("build/" in pair for pair in cold.results)
    assert warm.statuses() == cold.statuses()
    assert all(each["cached"] for pair, each in warm.results.items() if "gen/" not in pair)
    assert "pkg/sub dir/café.py:1:8: F401" in box.defence("check").stdout


@pytest.mark.parametrize("workers", [(), ("-n", 2)], ids=["serial", "xdist"])
def test_node_ids_have_slashes_and_can_be_run_again(box, workers):
    box.config(RUFF).write(PROJECT)
    assert box.pytest("--defence-only", *workers).ids.items() >= OUTCOMES.items()
    again = box.pytest("--defence-only", f"{Path('pkg/ugly.py')}::ruff-format")
    assert again.ids["pkg/ugly.py::ruff-format"] == "failed"
    assert "pkg/Good.py::ruff" not in again.ids


@pytest.mark.catalogue
def test_other_tools_tell_a_bad_file_from_a_good_one(box):
    bad = dict.fromkeys(("bandit", "black", "codespell", "flake8", "mypy"), "py") | {
        "yamllint": "yml"
    }
    need(*bad)
    box.config("".join(f"[validators.{name}]\n" for name in bad))
    box.write({"a b/good.py": "x = 1\n", "a b/bad.py": "x:int=''\nexec(x)  # teh\n"})
    statuses = (
        box.write({"a b/good.yml": b"---\na: 1\n", "a b/bad.yml": "a:   1"}).check().statuses()
    )
    for name, ending in bad.items():
        found = [statuses[f"a b/{stem}.{ending}::{name}"] for stem in ("good", "bad")]
        assert found == ["clean", "finding"], name
    assert box.defence("explain", "assignment").stdout.startswith("# assignment (mypy)")


def test_an_edit_that_keeps_size_and_time_is_seen(box):
    box.write({"a.json": "[1]"}).check()
    before = os.stat("a.json")
    box.write({"a.json": "[1,"})
    os.utime("a.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert box.check().statuses() == {"a.json::jsonlint": "finding"}


def test_a_large_sweep_sees_an_edit_and_a_new_module(box):
    files = {f"Pkg/m{number}.py": "" for number in range(FEWEST_FILES)}
    files |= {"ruff.toml": 'lint.select = ["I"]\n', "Pkg/a.py": "import ours\nimport theirs\n"}
    assert box.config("[validators.ruff]").write(files).check().code == 0
    before = os.stat(box.root)
    box.write({"ours.py": "", "Pkg/m0.py": "import sys, os\n"})
    os.utime(box.root, ns=(before.st_atime_ns, before.st_mtime_ns))
    statuses = box.check().statuses("::ruff")
    found = [pair for pair, status in statuses.items() if status != "clean"]
    assert found == ["Pkg/a.py::ruff", "Pkg/m0.py::ruff"]


def test_a_source_that_is_not_utf_8_has_known_imports(box):
    source = b"# coding: latin-1\n# We import caf\xe9.\n"
    box.write({"ruff.toml": 'lint.select = ["I"]\n', "a.py": source})
    assert top_names("a.py") == {"caf\udce9"}
    assert "valid UTF-8" in box.config("[validators.ruff]").check().reason("a.py::ruff")


def test_git_s_output_need_not_be_utf_8():
    assert git.records("user.name\nRen\udce9\0") == ["user.name\nRen\udce9"]


def test_a_watch_sees_a_save_in_a_new_directory(box):
    with Watch(box.write({"a.json": "{}"})) as watch:
        watch.next()
        box.write({"Sub/b.json": "{"})
        assert "Sub/b.json:1" in watch.catches_up()


def test_an_interrupt_ends_a_watch_without_waiting_for_the_tool(box):
    tool = Hanging(box)
    box.tool(tool.script).write({"a.txt": ""})
    command = [sys.executable, "-c", INTERRUPTED_BY_A_FILE, str(tool.pids), "watch"]
    assert process.run(command, cwd=box.root, timeout=50).code == 130
    tool.assert_ended()


def test_a_fix_keeps_line_ends(box):
    box.config(RUFF).write(PROJECT | {"data/a&b %PATH% ^c.json": "{}"})
    assert "--- a/pkg/ugly.py" in box.defence("fix", "--diff").stdout
    assert box.defence("fix").returncode == 0
    assert Path("pkg/ugly.py").read_bytes() == b"x = 1\r\ny = 2\r\n"
    assert Path("pkg/sub dir/café.py").read_bytes() == b""
    assert Path("gen/made.py").read_bytes() == b"import os\n"


def test_a_baseline_is_the_same_everywhere_and_holds_on_crlf(box):
    box.config(RUFF).write({"ruff.toml": PROJECT["ruff.toml"], "pkg/a.py": "import os\n\nx = 1\n"})
    hazard = ("--hazard", "An unused import slows the start of every command.")
    scope = ("--scope", "The oldest modules, until they are split.")
    assert box.defence("record", "adopt", "--select=ruff", *hazard, *scope).returncode == 0
    (baseline,) = box.root.glob("defence-baseline*")
    entry = {"path": "pkg/a.py", "validator": "ruff", "id": "F401", "identity": "fd8cccd528a5fc5b"}
    assert baseline.read_bytes() == b'{"version": 1}\n%b\n' % json.dumps(entry).encode()
    box.write({p: p.read_bytes().replace(b"\n", b"\r\n") for p in box.root.rglob("[ad]*.*")})
    assert box.check().code == 0
    assert box.write({"pkg/a.py": b"import os\r\nimport re\r\n"}).check().code == 1


def test_a_timeout_ends_the_tool_s_child(box):
    tool = Hanging(box)
    box.tool(tool.script, settings="timeout = 4").write({"a.txt": ""})
    assert "timed out after 4 s" in box.check().reason("a.txt::t")
    tool.assert_ended()


def test_an_edit_that_is_killed_is_recovered(box):
    editor = Hanging(box)
    box.script('open("sub/a.json", "w").write("[2")' + editor.script)
    box.write({"sub/a.json": b"[1]\r\n"})
    editor.start("guard", "sub/a.json", "--", sys.executable, str(box.outside / "tool.py"))
    assert "restored" not in box.defence("recover").stdout, "a live edit is left alone"
    editor.kill()
    assert Path("sub/a.json").read_bytes() == b"[2"
    assert "defence recover" in box.defence("check").stderr
    assert "sub/a.json" in box.defence("recover").stdout
    assert Path("sub/a.json").read_bytes() == b"[1]\r\n"


def test_a_kill_ends_the_tool_and_frees_its_sandbox(box):
    tool = Hanging(box)
    box.tool(tool.script, settings="output = 'rewrite'").write({"a.txt": "", "b/c.bin": "mine"})
    tool.start("check")
    box.defence("clean")
    assert sandboxes(), "it is still in use"
    tool.kill()
    box.defence("clean")
    assert not sandboxes()
    assert Path("b/c.bin").read_text() == "mine"


def test_a_crash_is_no_finding(box, fake_tool, monkeypatch):
    monkeypatch.setenv("PATH", fake_tool("lint", "crash")["PATH"])
    reason = box.config(BY_EXIT_CODE.format("t", "lint")).write({"a.txt": ""}).check().reason
    assert ("status 0xC0000005" if WINDOWS else "killed by signal 9") in reason("a.txt::t")


def launched(box):
    """A tool behind a launcher, as npm installs one: on Windows, a ``.cmd`` file."""
    box.script(FINDS_BAD)
    (directory := box.root / "node_modules/.bin").mkdir(parents=True)
    programs.write_launcher(directory / "lint", [sys.executable, "-S", f"{box.outside}/tool.py"])
    return box.config("[validators.t]\ncmd = 'lint {files}'\nmatch = '*.txt'")


def assert_each_is_one_argument(box, names):
    checked = box.write(dict.fromkeys(names, "bad")).check()
    assert checked.statuses("::t") == {f"{name}::t": "finding" for name in names}


def test_a_name_stays_one_argument_through_a_launcher(box):
    assert_each_is_one_argument(launched(box), ODD_NAMES)


@pytest.mark.catalogue
def test_a_name_stays_one_argument_through_a_shim_of_npm_s(box):
    need("npm")
    manifest = {"name": "lint", "version": "1.0.0", "bin": "lint.js"}
    box.write({"../lint/package.json": json.dumps(manifest), "../lint/lint.js": NODE_TOOL})
    install = ["npm", "install", "--offline", "--no-audit", "--install-links", "../lint"]
    box.write({"package.json": "{}"}).config(
        "[validators.t]\ncmd = 'lint {files}'\nmatch = '*.txt'"
    )
    assert (done := process.run(install, cwd=box.root, timeout=120)).code == 0, done
    assert_each_is_one_argument(box, [*ODD_NAMES, "%PATH%.txt", "100%.txt"])


@settings(max_examples=15)
@given(words=st.lists(st.text(" &^()!<>|\\,;=aé", max_size=8), max_size=6))
@example(words=["a\\", "b c\\", ""])
def test_any_words_reach_a_program_whole(tmp_path_factory, words):
    directory = tmp_path_factory.mktemp("a b")
    (directory / "say.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    programs.write_launcher(directory / "say", [sys.executable, "-S", str(directory / "say.py")])
    done = process.run([f"{directory}/say", *words], cwd=directory, timeout=60)
    assert json.loads(done.stdout) == words


def test_more_files_than_a_command_line_holds(box):
    names = [f"{'long' * 20}/{number}.txt" for number in range(400)]
    checked = launched(box).write(dict.fromkeys(names, "") | {names[-1]: "bad"}).check()
    assert list(checked.statuses("::t").values()).count("clean") == 399
    assert sum(map(len, box.runs())) == 400


def test_one_config_finds_its_script_and_its_environment_everywhere(box):
    script = "#!/usr/bin/env python3\nimport sys\nsys.exit('bad' in open(sys.argv[1]).read())\n"
    box.write({"scripts/lint": script, "a.txt": "bad", "b.txt": ""})
    Path("scripts/lint").chmod(0o755)
    (installed := box.root / ".env" / programs.SCRIPTS).mkdir(parents=True)
    programs.write_launcher(installed / "lint", [sys.executable, str(box.root / "scripts/lint")])
    box.config(BY_EXIT_CODE.format("s", "scripts/lint") + BY_EXIT_CODE.format("e", ".env/bin/lint"))
    assert box.check("a.txt", "b.txt").statuses() == {
        **{f"a.txt::{name}": "finding" for name in "se"},
        **{f"b.txt::{name}": "clean" for name in "se"},
    }


def test_a_program_in_the_project_is_not_taken_for_one_on_the_path(box):
    programs.write_launcher(box.root / "ours", [sys.executable, "-c", "pass"])
    box.config(BY_EXIT_CODE.format("t", "ours")).write({"a.txt": ""})
    assert "not installed" in box.check().reason("a.txt::t")


def test_output_survives_an_old_code_page(box, monkeypatch):
    box.write({"漢é.json": '["漢" "é"]'})
    assert "漢é.json:1:" in box.defence("check").stdout
    monkeypatch.setenv("PYTHONIOENCODING", "cp437")
    shown = subprocess.run([DEFENCE, "check"], capture_output=True)
    assert (shown.returncode, shown.stderr) == (1, b"")
    assert "\\u6f22é.json:1:" in shown.stdout.decode("cp437")
    assert list(box.check().results) == ["漢é.json::jsonlint"]
    assert box.pytest("--defence-only").ids["漢é.json::jsonlint"] == "failed"


def test_readers_share_a_lock_that_a_writer_has_alone(tmp_path):
    with holding(tmp_path, shared=True), holding(tmp_path, shared=True, wait=False) as second:
        assert second
        with holding(tmp_path, wait=False) as writer:
            assert not writer
    with holding(tmp_path, wait=False) as writer:
        assert writer


def test_a_language_server_lasts_for_one_command(box):
    server = Path(__file__).with_name("servers") / "scripted_lsp.py"
    line = f"{{python}} -S {server.as_posix()} {box.log.as_posix()}"
    box.config(f"[validators.lsp-diag]\nserver = '{line}'\nmatch = '*.txt'\nautospawn = false")
    checked = box.write({"a b/é.txt": "bad\n", "b.txt": "good\n"}).check()
    assert checked.statuses("diag") == {
        "a b/é.txt::lsp-diag": "finding",
        "b.txt::lsp-diag": "clean",
    }
    (pid,) = (event[1] for event in box.runs() if event[0] == "start")
    wait_for(lambda: not is_running(pid))


def test_init_sync_and_doctor(box, monkeypatch):
    if WINDOWS:  # Under Wine no index can be reached.
        monkeypatch.setenv("UV_OFFLINE", "1")
        monkeypatch.setenv("UV_FIND_LINKS", str(Path(sys.prefix).with_name("wheels")))
    box.write({"ruff.toml": "", "a.py": "import os\n"}).defence("init")
    assert "[validators.ruff]" in Path("defence.toml").read_text("utf-8")
    table = BY_EXIT_CODE.format("flakes", "{python} -m pyflakes").replace("txt", "py")
    box.config(f"[validators.ruff]\n{table}packages = ['pyflakes']")
    assert "defence sync" in box.check().reason("a.py::flakes")
    assert (synced := box.defence("sync")).returncode == 0, synced
    assert box.check().statuses("flakes") == {"a.py::flakes": "finding"}
    assert (doctor := box.defence("doctor")).returncode == 0, doctor.stdout


@windows_only
@pytest.mark.parametrize("spelling", ["upper()", "replace('/', chr(92))"])
def test_a_tool_may_spell_a_path_in_another_case_or_with_backslashes(box, spelling):
    box.tool(f"for file in files: reply(file.{spelling}, *[error()] * ('bad' in text(file)))")
    checked = box.write({"Sub/A.txt": "bad", "Sub/b.txt": ""}).check()
    assert checked.statuses("::t") == {"Sub/A.txt::t": "finding", "Sub/b.txt::t": "clean"}


@windows_only
def test_an_edit_is_checked_however_its_file_is_spelled(box):
    box.write({"Sub/a.json": "[1]"})
    assert box.defence("apply", "paste", "sub\\A.JSON", stdin="[").returncode == 1
    assert Path("Sub/a.json").read_text() == "[1]"


@windows_only
def test_a_program_of_more_files_than_a_command_line_holds(box):
    names = [f"{'long' * 20}/m{number}.py" for number in range(400)]
    box.config("[validators.mypy]").write(dict.fromkeys(names, "") | {"é.py": "x: int = ''"})
    statuses = box.check("--select", "mypy").statuses()
    assert statuses == {f"{name}::mypy": "clean" for name in names} | {"é.py::mypy": "finding"}


@windows_only
def test_a_file_that_another_program_has_open(box):
    box.write({"a.json": "[1]"})
    with open("a.json"):
        refused = box.defence("apply", "paste", "a.json", stdin="[2]")
    assert refused.returncode == 1
    assert "another program has it open" in refused.stdout
    assert os.listdir() == ["a.json"]
    assert Path("a.json").read_text() == "[1]"


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path):
    (path := tmp_path / "a").write_text("old")
    (closing := threading.Timer(0.3, path.open().close)).start()
    write_file(path, b"new")
    closing.join()
    assert path.read_text() == "new"


@windows_only
def test_a_script_is_not_blamed_for_a_mode_that_no_file_has(box):
    box.config("[validators.hygiene]\nchecks = ['not-executable', 'missing-shebang']")
    assert box.write({"run.sh": "#!/bin/sh\n", "run.bat": "rem\n"}).check().code == 0


@windows_only
def test_there_is_no_daemon(box):
    box.config("[validators.lsp-diag]\nserver = '{python}'\nmatch = '*.txt'")
    assert "No daemon is running" in box.defence("daemon", "status").stdout
    assert "lasts for one command" in box.defence("daemon", "start").stderr
