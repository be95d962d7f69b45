import subprocess
import sys

import pytest

from tests.support import DEFENCE, need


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
        "left_out": 0,
        "assumed": 0,
        "fixable": 0,
        "pairs": {"clean": 0, "finding": 1, "skipped": 0, "no_verdict": 0},
    }


def test_paths_may_come_between_options_and_after_a_double_dash(box):
    box.write(dict.fromkeys(["a.json", "b.json", "--help.json"], "{}"))
    assert len(box.check("a.json", "--no-cache", "b.json", "--", "--help.json").results) == 3


def test_a_working_directory_that_is_gone_is_a_plain_error(box):
    need("sh")
    script = 'mkdir gone && cd gone && rmdir ../gone && "$0" check'
    done = subprocess.run(["sh", "-c", script, DEFENCE], capture_output=True, text=True)
    assert (done.returncode, "no longer exists" in done.stderr) == (2, True)


def test_it_never_imports_pytest(box):
    probe = "import sys; from pytest_defence.cli import main; main(['check']); print(*sys.modules)"
    box.write({"a.json": "{}"})
    modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "pytest_defence.catalogue.data.jsonlint" in modules
    assert not {"pytest", "pluggy", "yaml", "rich"} & set(modules)


def test_with_nothing_to_check_it_loads_nothing_that_runs_a_check(box):
    probe = "import sys; from pytest_defence.cli import main; main(['check']); print(*sys.modules)"
    box.write({"README.md": ""})
    modules = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "pytest_defence.engine.planning.planner" in modules
    assert "pytest_defence.engine.execution.execute" not in modules


@pytest.mark.parametrize(
    "later",
    [
        "atexit.register(say)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), say())).start()",
    ],
)
def test_what_a_plugin_leaves_for_the_end_is_done(box, later):
    plugin = f"import atexit, threading\ndef say(): print('the end', end='')\n{later}\n"
    box.write({"p.py": plugin + "def pytest_defence_adapters(): return []\n", "a.json": "{"})
    done = box.config("plugins = ['p.py']").defence("check")
    assert (done.returncode, done.stdout.endswith("the end")) == (1, True)


def test_help_teaches_and_a_typo_is_mended(box):
    assert "defence check --since origin/main" in box.defence("check", "--help").stdout
    done = box.defence("chek")
    assert (done.returncode, "Did you mean 'check'?" in done.stderr) == (2, True)


@pytest.mark.parametrize("words", ["check", "check --format html", "fix", "list", "check --help"])
def test_output_that_is_full_is_a_plain_error(box, words, monkeypatch):
    need("sh")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    box.write({"a.json": "{"})
    done = subprocess.run(["sh", "-c", f'"$0" {words} >/dev/full', DEFENCE], capture_output=True)
    assert done.stderr == b"defence: error: cannot write: No space left on device\n"
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("redirection", "status"),
    [(">&-", 1), (">&- 2>&-", 1), ("2>&-", 1), (">/dev/full 2>&1", 2), ("1</dev/null", 2)],
)
def test_reports_are_written_whatever_became_of_the_output(box, redirection, status):
    need("sh")
    box.write({"a.json": "{"})
    script = f'"$0" check --report json:../out.json {redirection}'
    done = subprocess.run(["sh", "-c", script, DEFENCE], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert '"with_findings": 1' in (box.root / "../out.json").read_text()


@pytest.mark.parametrize("words", [["check"], ["fix"], ["check", "--staged"], ["fix", "--staged"]])
def test_a_command_that_skips_argparse_does_as_one_that_uses_it(box, words):
    box.write({"a.json": "{}"}).commit().write({"a.json": "{", "b.json": "[]"}).git("add", "a.json")
    quick, parsed = box.defence(*words), box.defence(*words, "--format=text")
    assert (quick.returncode, quick.stdout, quick.stderr) == (1, parsed.stdout, parsed.stderr)
