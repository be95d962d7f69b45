"""Signals in a rollback, and kills at any moment of a fix."""

import os
import random
import signal
import subprocess
import time

import pytest

from tests.support import DEFENCE, wait_for

pytestmark = pytest.mark.kills

KILLS = int(os.environ.get("KILLS", "4"))  # Of each kind. Ask for hundreds after a change here.
NAMES = [f"{n}.txt" for n in range(60)]
BODY = "a\nb\nc\nd\ne\n"
OLD, FIXED, UNSTAGED = f"x \n{BODY}", f"x\n{BODY}", "later \n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1])
def test_no_signal_stops_a_rollback(box, number):
    paths = [box.root / f"{n:03}.json" for n in range(300)]
    box.write({path.name: "{}" for path in paths})
    breaking = ["sh", "-c", 'for f; do echo "{" > "$f"; done; touch written', "sh", *paths]
    guard = subprocess.Popen([DEFENCE, "guard", *paths, "--", *breaking], stdout=subprocess.DEVNULL)
    wait_for((box.root / "written").exists)
    while guard.poll() is None and paths[0].read_text() != "{}":
        pass
    guard.send_signal(number)
    guard.wait(60)
    assert {path.read_text() for path in paths} == {"{}"}
    assert "Nothing to recover" in box.defence("recover").stdout


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("staged", [False, True], ids=["work tree", "staged"])
def test_after_a_kill_and_recovery_nothing_is_lost(box, monkeypatch, staged):
    monkeypatch.setenv("TMPDIR", str(temporary := box.outside / "tmp"))
    temporary.mkdir()
    box.config("[validators.hygiene]\n").commit()
    more = UNSTAGED * staged
    command = [DEFENCE, "fix", *["--staged"] * staged]
    journals = os.path.join(os.environ["DEFENCE_STATE_DIR"], "journal")

    def start():
        box.write(dict.fromkeys(NAMES, OLD)).git("add", "-A")
        box.write(dict.fromkeys(NAMES, OLD + more))
        return subprocess.Popen(command, stdout=subprocess.DEVNULL), time.monotonic()

    def is_writing():
        return os.path.isdir(journals) and any(n.endswith("l") for n in os.listdir(journals))

    fixing, began = start()
    assert fixing.wait() == 0
    whole, chance = time.monotonic() - began, random.Random(16)
    for number in range(KILLS):
        fixing, _ = start()
        # Most of a run writes nothing, so every other kill waits for the journal.
        while number % 2 and fixing.poll() is None and not is_writing():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, whole / 2 if number % 2 else whole))
        fixing.kill()
        fixing.wait()
        assert box.defence("recover").returncode == 0
        on_disk = {(box.root / name).read_text() for name in NAMES}
        assert on_disk in ({OLD + more}, {FIXED + more})
        blobs = set(box.git("ls-files", "--format=%(objectname)", "*.txt").split())
        assert [box.git("show", blob).decode() for blob in blobs] in ([OLD], [FIXED] * staged)
        assert not box.git("ls-files", "--others")
        assert not (box.root / ".git/index.lock").exists()
        assert not list(temporary.glob("defence-*"))


def test_a_later_run_clears_a_temporary_sandbox_that_a_kill_left(box, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := box.outside / "tmp"))
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(box.root / ".cache"))  # No sandbox may be there.
    temporary.mkdir()
    box.tool("time.sleep(60)", settings="output = 'rewrite'").write({"a.txt": "", "a.json": "{}"})
    with subprocess.Popen([DEFENCE, "fix"]) as fixing:
        wait_for(box.runs)
        box.check("a.json")
        in_use = list(temporary.iterdir())
        fixing.kill()
    assert (len(in_use), list(temporary.iterdir())) == (1, in_use)
    box.check("a.json")
    assert list(temporary.iterdir()) == []
