"""What a person sees, on a real pseudo-terminal."""

import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support import DEFENCE, need
from tests.terminals import Terminal, on_terminal

WAITS = """
while not os.path.exists({go!r}):
    time.sleep(0.02)
"""
BY_LINE = """
for file in files:
    lines = enumerate(text(file).split(chr(10)), 1)
    reply(file, *[error(line, line=n) for n, line in lines if "bad" in line])
"""


@pytest.fixture
def go(box):
    """A file that the scripted tool waits for."""
    return box.outside / "go"


@pytest.fixture
def slow(box, go):
    return box.tool(WAITS.format(go=str(go)) + BY_LINE).write({"a.txt": "bad", "a.json": "{}"})


def check(*args, **options):
    return on_terminal(DEFENCE, "check", *args, **options)


def test_progress_shows_each_validator_and_leaves_no_trace(slow, go):
    with Terminal(DEFENCE, "check") as terminal:
        shown = terminal.wait_for("checking", "0/1", "✓ jsonlint", "✓ tomllint")
        assert re.search(r"(?m)^[^✓] t +━+ 0/1$", shown)
        go.touch()
        assert terminal.finish().text == check().text
    assert terminal.process.returncode == 1


def test_progress_fits_a_small_screen_and_keeps_to_what_is_running(slow, go):
    with Terminal(DEFENCE, "check", rows=4, columns=30) as terminal:
        assert len(terminal.wait_for("2 of 3 done", "0/1").split("\n")) == 2


def test_progress_stays_out_of_a_piped_report(slow, go):
    with Terminal(DEFENCE, "check", "--format=json", stdout=subprocess.PIPE) as terminal:
        terminal.wait_for("checking")
        go.touch()
        assert terminal.finish().text == ""
        assert json.load(terminal.process.stdout)["summary"]["with_findings"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_cursor_survives_a_signal(slow, number):
    with Terminal(DEFENCE, "check") as terminal:
        terminal.wait_for("0/1")
        terminal.process.send_signal(number)
        assert not terminal.finish().screen.cursor.hidden
    assert number == signal.SIGKILL or terminal.text == "defence: interrupted"


def test_no_color_and_an_ascii_terminal_are_honoured(slow, go):
    with Terminal(DEFENCE, "check", env={"NO_COLOR": "1", "PYTHONIOENCODING": "ascii"}) as terminal:
        assert "\\" not in terminal.wait_for("0/1", "+ jsonlint").replace("\\ t", "")
        go.touch()
        assert not re.search(rb"\x1b\[[\d;]*[349]\d[\d;]*m", terminal.finish().raw)
    assert b"\x1b[31mT1" in check().raw


def test_a_dumb_terminal_gets_what_a_pipe_does(box):
    box.write({"a.json": "{"})
    dumb = check(env={"TERM": "dumb"})
    assert dumb.raw.decode().replace("\r\n", "\n") == box.defence("check").stdout


def test_fix_shows_its_stages(box, go):
    fixer = box.script(WAITS.format(go=str(go)) + "open(files[0], 'w').write('good')", "fix.py")
    box.tool(settings=f"fix = '{fixer} {{files}}'").write({"a.txt": "bad"})
    with Terminal(DEFENCE, "fix") as terminal:
        terminal.wait_for("fixing", " t ")
        go.touch()
        assert terminal.finish().text.startswith("fixed by t, 1 file")


def test_sync_shows_what_it_waits_for_and_reports_in_the_order_of_the_config(box, go):
    npm = box.outside / "npm"
    waits = f"while [ ! -e {go} ]; do sleep 0.05; done"
    npm.write_text(f'#!/bin/sh\ncase "$*" in *slow*) {waits};; esac\n')
    npm.chmod(0o755)
    table = "[validators.{0}]\ncmd = 'x {{files}}'\nmatch = '*'\npackages = ['npm:{0}']\n"
    box.config("".join(map(table.format, ["quick", "slow", "swift"])))
    with Terminal(DEFENCE, "sync", env={"PATH": f"{box.outside}:/usr/bin:/bin"}) as terminal:
        terminal.wait_for("installed quick", "installing", "✓ quick", " slow", "✓ swift")
        go.touch()
        assert terminal.finish().text.split("\n") == [
            "installed quick: npm:quick",
            "installed slow: npm:slow",
            "installed swift: npm:swift",
            "next: defence check",
        ]


def test_findings_are_grouped_by_file_in_the_order_of_its_lines(box):
    box.tool(BY_LINE, settings="[validators.u]\nforbid = 'ugly'\nmatch = '*.txt'")
    box.write({"a.txt": "bad\nugly\nbad too", "b.txt": "bad"})
    lines = [line for line in check().text.split("\n") if re.match(r" {0,2}\S", line)]
    assert [" ".join(line.split()[:2]) for line in lines[:6]] == [
        *("a.txt", "1:1 T1", "2:1 u", "3:1 T1"),
        *("b.txt", "1:1 T1"),
    ]


def test_one_cause_in_many_files_is_said_once(box):
    box.tool(BY_LINE).write({f"{n:02}.txt": "bad" for n in range(11)} | {"z.txt": "bad, but rare"})
    shown = check().text
    assert "11 files: T1 bad  [t]\n    00.txt:1:1, 01.txt:1:1, 02.txt:1:1 and 8 more" in shown
    assert "z.txt\n  1:1  T1 bad, but rare" in shown
    assert "1 | bad" in check("05.txt").text
    box.write({f"{n:02}.txt": f"bad {n}\nbad" for n in range(50)})
    assert "101 times in 51 files, such as: T1 bad 0  [t]" in check().text


def test_findings_that_are_not_listed_are_counted(box):
    box.tool("reply(files[0], *[error(line=n + 1) for n in range(60)], count=100)")
    box.write({"a.txt": ""})
    assert "and 50 more, which are not shown" in check(rows=200).text
    box.tool("reply(files[0], ok=False, count=3)")
    assert "a.txt\n  t and 3 more, which are not shown" in check().text


def test_a_terminal_and_a_pipe_end_alike_and_json_tells_what_mypy_leaves_out(box):
    need("mypy")
    box.config("[validators.mypy]").write({"mypy.ini": "[mypy]\nfiles = src", "src/a.py": ""})
    box.write({"docs/conf.py": "", "setup.py": "", "a.json": "{}"})
    piped = box.defence("check", "--skip=jsonlint").stdout.strip()
    closing = piped.split("\n")[-1]
    assert closing.startswith("3 files checked, 0 with findings, 3 not checked")
    assert check("--skip=jsonlint").text.split() == piped.split()
    run = on_terminal(sys.executable, "-m", "pytest", "--defence-only", "--defence-skip=jsonlint")
    assert f"\n{closing}\n" in run.text
    checked = box.check("--skip=jsonlint")
    assert {"not_checked": 3, "left_out": 2}.items() <= checked.document["summary"].items()
    left_out = [pair for pair, result in checked.results.items() if result.get("left_out")]
    assert left_out == ["docs/conf.py::mypy", "setup.py::mypy"]


@pytest.mark.parametrize(
    ("settings", "files", "args", "command"),
    [
        ("packages = ['npm:x']", {"a.txt": ""}, [], "sync"),
        (
            "fix = 'x {files}'",
            {"a b.txt": "bad"},
            ["a b.txt", "--select=t"],
            "fix --select=t 'a b.txt'",
        ),
        ("", {"a.txt": b"\xff"}, [], "doctor"),
        ("", {"a.txt": "bad", "a.json": "{"}, [], "explain defence.syntax"),
        ("", {"a.txt": "bad"}, [], "check a.txt::t"),
        ("", {"a.md": ""}, ["--verbose"], "list --unmatched"),
    ],
)
def test_the_last_line_says_what_to_run_next(box, settings, files, args, command):
    box.tool(settings=settings).write(files)
    assert check(*args).text.split("\n")[-1].startswith(f"next: defence {command}  # ")


def test_names_and_messages_cannot_drive_the_terminal(box):
    box.tool(r"reply(files[0], error('[bold]x\x07\x1b]0;title\x07'))")
    box.write({"\x1b[2J.txt": "", "::notice::y.json": "{"})
    terminal = check()
    assert "\\x1b[2J.txt\n  1:1  T1 [bold]x\\x07\\x1b]0;title\\x07" in terminal.text
    assert "./::notice::y.json\n" in terminal.text
    assert terminal.screen.title == ""
