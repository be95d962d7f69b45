"""``defence guard`` around real editors."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from pytest_defence import UsageError, guard_command
from tests.support import DEFENCE, need, wait_for


@pytest.mark.catalogue
def test_vim_is_undone_and_its_work_kept(box):
    need("vim")
    box.write({"a.json": "[1]\n"})
    vim = ["vim", "-es", "-u", "NONE", "-i", "NONE", "-c", "s/]//", "-c", "wq", "a.json"]
    done = box.defence("guard", "--format", "json", "a.json", "--", *vim)
    (file,) = json.loads(done.stdout)["files"]
    assert (done.returncode, file["state"]) == (1, "rolled_back")
    assert Path("a.json").read_text() == "[1]\n"
    assert Path(file["undo"]["kept"][0]).read_text() == "[1\n"


def test_a_link_that_the_command_replaced_is_a_link_again(box):
    box.write({"a.json": "[1]\n"})
    os.symlink("a.json", "link.json")
    assert not guard_command(["link.json"], ["sh", "-c", "echo [ > t; mv t link.json"]).landed
    assert (os.readlink("link.json"), Path("a.json").read_text()) == ("a.json", "[1]\n")


def test_files_may_be_moved_and_the_command_keeps_its_words_and_input(box):
    box.write({"a.py": "x\n", "same.py": "(\n"})
    script = 'mv a.py b.py; cat >> b.py; echo "$0"'
    paths = ["a.py", "b.py", "same.py"]
    done = box.defence("guard", *paths, "--format=json", "--", "sh", "-c", script, "--", stdin="y")
    changes = [file["change"] for file in json.loads(done.stdout)["files"]]
    assert (done.returncode, changes) == (0, ["deleted", "created", "unchanged"])
    assert (done.stderr, Path("b.py").read_text()) == ("--\n", "x\ny")


def test_a_failing_command_is_undone(box):
    box.write({"d/a.py": "x\n"})
    receipt = guard_command(["d/a.py"], ["sh", "-c", "rm -r d; exit 3"])
    assert (receipt.undone_because, Path("d/a.py").read_text()) == ("sh exited 3", "x\n")


def test_vim_names_the_guard_in_hooks_into(box):
    box.tool(settings="rollback_on_fail = true\nhooks_into = ['vim']")
    assert not guard_command(["a.txt"], ["sh", "-c", "echo bad > a.txt"]).landed


def test_an_edit_inside_a_guard_does_not_wait_for_it(box):
    box.write({"a.py": "x\n"})
    done = box.defence("guard", "a.py", "--", DEFENCE, "apply", "edit", "a.py", "x", "y")
    assert (done.returncode, Path("a.py").read_text()) == (0, "y\n")


def test_an_interactive_editor_has_the_terminal_and_its_ctrl_c(box):
    script = "trap 'touch caught' INT; touch ready; until [ -e caught ]; do sleep 0.05; done; "
    script += "read -r line < /dev/tty; echo $line > a.json"
    master, slave = pty.openpty()

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [DEFENCE, "guard", "a.json", "--", "sh", "-c", script]
    options = {"stdin": slave, "start_new_session": True, "preexec_fn": take_terminal}
    with subprocess.Popen(command, **options) as guard:
        try:
            wait_for(Path("ready").exists, 60)
            os.write(master, b"\x03")
            wait_for(Path("caught").exists, 60)
            os.write(master, b"[7]\n")
            assert (guard.wait(60), Path("a.json").read_text()) == (0, "[7]\n")
        finally:
            guard.kill()
            os.close(master)
            os.close(slave)


@pytest.mark.parametrize(
    ("paths", "command", "cause"),
    [
        (["a.py"], [], "PATH... -- COMMAND"),
        (["."], ["true"], "names a directory"),
        (["a.py"], ["no-such-editor"], "could not be started"),
    ],
)
def test_a_guard_that_cannot_work_is_refused(box, paths, command, cause):
    with pytest.raises(UsageError, match=cause):
        guard_command(paths, command)
    assert guard_command(["a.py"], ["true"]).ok
