"""Kills, full disks and other writers: every file ends as its old or its new bytes."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_defence import Operation, UsageError, apply_edits, recover
from pytest_defence.edits.pending import recovery_notice
from pytest_defence.system.directories import journal_directory
from tests.support import DEFENCE, is_running, need, wait_for

OLD = {"a.json": b"[1]\n", "b.json": b"[2]\n"}

# Makes the batch once for each step of its write path, in a fork that is killed at that step.
KILLER = """
import itertools, os, signal, sys
from pytest_defence import Operation, apply_edits
apply_edits([Operation("paste", "warm.json", text="[")])
for line in sys.stdin:
    if not os.fork():
        steps = itertools.count()
        def fatal(real):
            def call(*args, **kwargs):
                if next(steps) == int(line):
                    if real.__name__ == "write":
                        real(args[0], args[1][: len(args[1]) // 2])
                    os.kill(os.getpid(), signal.SIGKILL)
                return real(*args, **kwargs)
            return call
        for name in ("write", "fsync", "replace", "unlink", "mkdir", "rmdir", "chmod"):
            setattr(os, name, fatal(getattr(os, name)))
        names = ("a.json", "d/new.json", "b.json")
        apply_edits([Operation("paste", name, text=sys.argv[1]) for name in names])
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def tree(box):
    paths = (each for each in box.root.rglob("*") if each.name != "defence.toml")
    return {str(p.relative_to(box.root)): p.is_file() and p.read_bytes() for p in paths}


def landed(text):
    return {"d": False, **dict.fromkeys(("a.json", "d/new.json", "b.json"), text.encode())}


def reset(box):
    shutil.rmtree(box.root / "d", ignore_errors=True)
    box.config("cache = false").write(OLD)


def kept(output):
    return [Path(word).read_text() for word in output.split() if "/kept/" in word]


@pytest.mark.kills
@pytest.mark.parametrize("text", ["[3]\n", "[broken\n"])
def test_a_kill_at_each_step_of_a_write_and_of_its_rollback(box, text):
    reset(box)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    recoveries = 0
    with subprocess.Popen([sys.executable, "-c", KILLER, text], **pipes) as killer:
        for step in itertools.count():
            reset(box)
            print(step, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            now = tree(box)
            assert all(now[name] in (OLD[name], text.encode()) for name in OLD)
            if recovery_notice(box.root):
                recoveries += 1
                assert all(each.is_as_before and not each.kept for each in recover(box.root))
                assert tree(box) == OLD
                assert recovery_notice(box.root) is None
            else:
                assert now == OLD or (now == landed(text) and "broken" not in text)
            if status != signal.SIGKILL:
                break
    assert (status, recoveries > 10) == (0, True)


@pytest.mark.parametrize("text", ["[3]\n", "[broken\n"])
def test_a_disk_that_fills_at_each_write(box, monkeypatch, text):
    batch = [Operation("paste", name, text=text) for name in ("d/new.json", "a.json", "b.json")]
    real, endings = os.write, set()
    monkeypatch.setattr("pytest_defence.edits.commit._WRITERS", 1)  # So the order is known.

    def write(descriptor, data):
        if not next(room, False):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, data)

    for writes in range(9):
        reset(box)
        room = iter([True] * writes)
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", write)
            try:
                receipt = apply_edits(batch)
            except UsageError:
                receipt = None
        states = {file.path: file.state for file in receipt.files} if receipt else {}
        endings |= set(states.values()) or {"refused"}
        now = tree(box)
        for name in ("a.json", "d/new.json", "b.json"):
            is_new = states.get(name) in ("landed", "not_restored")
            assert now.get(name) == (text.encode() if is_new else OLD.get(name))
        assert bool(recovery_notice(box.root)) == ("not_restored" in states.values())
        recover(box.root)
        assert tree(box) == (landed(text) if receipt and receipt.landed else OLD)
    assert endings >= {"refused", "unchanged", "not_restored", "rolled_back"}


def test_a_real_write_failure_is_refused_with_its_cause(box):
    reset(box)
    done = subprocess.run(
        [DEFENCE, "apply", "paste", "a.json"],
        input="[]" + " " * 9000,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (done.returncode, tree(box), recovery_notice(box.root)) == (2, OLD, None)
    assert "File too large. Nothing was changed" in done.stderr


@pytest.mark.parametrize(
    ("path", "mode", "cause"),
    [
        ("d", 0o555, "is in a read-only directory"),
        ("d/a.json", 0o444, "the file is read-only"),
        ("d/a.json", 0o200, "could not be undone"),
    ],
)
def test_what_permissions_forbid_is_refused(box, path, mode, cause):
    unprivileged = []
    if os.geteuid() == 0:  # Permissions do not bind root until it gives up these capabilities.
        need("setpriv")
        dropped = "-dac_override,-dac_read_search"
        unprivileged = ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"]
    box.write({"d/a.json": "[1]"})
    (box.root / path).chmod(mode)
    command = [*unprivileged, DEFENCE, "apply", "paste", "d/a.json"]
    done = subprocess.run(command, input="[2]", capture_output=True, text=True)
    (box.root / path).chmod(0o755)
    assert (done.returncode, tree(box)) == (2, {"d": False, "d/a.json": b"[1]"})
    assert cause in done.stderr


@pytest.fixture
def truncating(box):
    """A guard whose command has half rewritten a.json, and the pid of that command's child."""
    box.write(OLD)
    (box.root / "a.json").chmod(0o640)
    box.commit()
    pid = box.outside / "pid"
    script = f"printf '[1, ' > a.json; chmod 600 a.json; sleep 200 & echo $! > {pid}; wait"
    guard = subprocess.Popen(
        [DEFENCE, "guard", "a.json", "--", "sh", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with guard:
        try:
            wait_for(lambda: pid.exists() and pid.read_text(), 60)
            yield guard, int(pid.read_text())
        finally:
            guard.kill()


def assert_as_committed(box):
    assert (box.root / "a.json").stat().st_mode & 0o777 == 0o640
    assert box.git("status", "--porcelain") == box.git("stash", "list") == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_is_undone_at_once(box, truncating, number):
    guard, sleeper = truncating
    assert recovery_notice(box.root) is None
    assert recover(box.root) == []
    guard.send_signal(number)
    output = guard.communicate(timeout=60)[0]
    assert (guard.returncode, kept(output)) == (130, ["[1, "])
    assert_as_committed(box)
    wait_for(lambda: not is_running(sleeper))


def kill(guard, sleeper):
    guard.kill()
    guard.wait()
    wait_for(lambda: not is_running(sleeper) and list(journal_directory().glob("*.ended")))


def test_a_killed_guard_takes_its_command_along_and_is_recovered(box, truncating):
    kill(*truncating)
    assert "a.json did not finish. Run `defence recover`" in box.defence("check").stderr
    assert recovery_notice(box.outside) is None
    refused = box.defence("apply", "paste", "a.json", stdin="[]")
    assert (refused.returncode, "defence recover" in refused.stderr) == (2, True)
    done = box.defence("recover")
    assert (done.returncode, kept(done.stdout)) == (0, ["[1, "])
    assert_as_committed(box)
    assert box.defence("recover").stdout == "Nothing to recover.\n"


def test_recovery_leaves_later_work_in_place(box, truncating):
    kill(*truncating)
    box.write({"a.json": "[9]"})
    os.utime(box.root / "a.json", (2**32, 2**32))
    done = box.defence("recover")
    assert (done.returncode, kept(done.stdout)) == (1, ["[1]\n"])
    assert (box.root / "a.json").read_text() == "[9]"


@pytest.mark.parametrize(("text", "said"), [("bad", "NOT RESTORED"), ("good", "NOT CHECKED")])
def test_what_another_writes_during_validation_stays(box, text, said):
    body = f"""
    found = text(files[0])
    if found != "old":
        open({str(box.root / "a.txt")!r}, "w").write("theirs")
    reply(files[0], *[error()] * (found == "bad"))
    """
    box.tool(body, settings="rollback_on_fail = true").write({"a.txt": "old"})
    done = box.defence("apply", "paste", "a.txt", stdin=text)
    assert (done.returncode, (box.root / "a.txt").read_text()) == (1, "theirs")
    assert said in done.stdout.split("\n")[-2]
    assert kept(done.stdout) == ["old"] * (text == "bad")


def test_two_guards_on_one_file_take_turns(box):
    box.write({"a.py": "zero\n"})
    started, go = box.outside / "started", box.outside / "go"
    script = f"touch {started}; until [ -e {go} ]; do sleep 0.05; done; echo '(' >> a.py"
    with subprocess.Popen([DEFENCE, "guard", "a.py", "--", "sh", "-c", script]) as first:
        try:
            wait_for(started.exists, 60)
            assert apply_edits([Operation("paste", "b.py", text="b\n")], waiting=pytest.fail).ok
            edit = Operation("append", "a.py", text="two\n")
            assert apply_edits([edit], waiting=lambda name: go.touch()).ok
        finally:
            go.touch()
    assert (first.returncode, (box.root / "a.py").read_text()) == (1, "zero\ntwo\n")


def test_a_journal_from_a_later_version_is_named_and_left(box):
    journal_directory().mkdir(parents=True)
    (journal := journal_directory() / "x.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(UsageError, match="another version"):
        recover(box.root)
    assert apply_edits([Operation("paste", "a.json", text="[]")]).ok
    assert str(journal) in recovery_notice(box.root)
