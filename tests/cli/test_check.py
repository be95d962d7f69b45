import os
import pty
import subprocess
import sys

from tests.support import DEFENCE


def test_the_json_document(box):
    document = box.write({"a.json": "{", "b.md": ""}).check().document
    assert document["version"] == 1
    (result,) = document["results"]
    assert {"tool": "jsonlint", "file": "a.json", "ok": False, "count": 1}.items() <= result.items()
    assert document["summary"] == {
        "checked": 1,
        "with_findings": 1,
        "not_checked": 0,
        "unmatched": 1,
        "deselected": 0,
        "assumed": 0,
        "fixable": 0,
        "pairs": {"clean": 0, "finding": 1, "skipped": 0, "no_verdict": 0},
    }


def test_paths_may_come_between_options_and_after_a_double_dash(box):
    box.write(dict.fromkeys(["a.json", "b.json", "--help.json"], "{}"))
    assert len(box.check("a.json", "--no-cache", "b.json", "--", "--help.json").results) == 3


def test_a_working_directory_that_is_gone_is_a_plain_error(box):
    script = 'mkdir gone && cd gone && rmdir ../gone && "$0" check'
    done = subprocess.run(["sh", "-c", script, DEFENCE], capture_output=True, text=True)
    assert (done.returncode, "no longer exists" in done.stderr) == (2, True)


def test_it_never_imports_pytest(box):
    probe = "import sys; from pytest_defence.cli import main; main(['check']); print(*sys.modules)"
    box.write({"a.json": "{}"})
    modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "pytest_defence.catalogue.jsonlint" in modules
    assert not {"pytest", "pluggy", "yaml"} & set(modules)


def test_help_teaches_and_a_typo_is_mended(box):
    assert "defence check --since origin/main" in box.defence("check", "--help").stdout
    done = box.defence("chek")
    assert (done.returncode, "Did you mean 'check'?" in done.stderr) == (2, True)


def test_a_terminal_gets_colour_and_progress(box, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    box.tool("time.sleep(1); reply(files[0], error())").write({"a.txt": ""})
    screen, terminal = pty.openpty()
    subprocess.run([DEFENCE, "check", "a.txt"], stdout=terminal, stderr=terminal)
    shown = os.read(screen, 2**16).decode()
    os.close(screen)
    os.close(terminal)
    assert "checking: 0 of 1 pairs" in shown
    assert "\x1b[31mT1" in shown
    assert "\x1b" not in box.defence("check", "a.txt").stdout
