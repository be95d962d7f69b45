"""Past one machine: shards, and workers with checkouts of their own."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support import wait_for


def test_shards_are_disjoint_complete_stable_and_balanced(box):
    box.tool(settings="scope = 'program'").write({f"d{n % 7}/{n}.json": "{}" for n in range(600)})
    box.write({"a.txt": "", "b.txt": "", "c.txt": ""})
    shards = [set(box.check("--shard", f"{n}/3").results) for n in (1, 2, 3)]
    assert sorted(pair for shard in shards for pair in shard) == sorted(box.check().results)
    assert all(160 <= len(shard) <= 240 for shard in shards)
    assert box.runs() == [["a.txt", "b.txt", "c.txt"]] * 2  # The program stayed in one slice.
    assert set(box.pytest("--defence-only", "--defence-shard=2/3").ids) == shards[1]
    later = set(box.write({"0.json": "{}"}).check("--shard", "2/3").results)
    assert later - {"0.json::jsonlint"} == shards[1]
    assert box.defence("check", "--shard", "4/3").returncode == 2


@contextlib.contextmanager
def machine(box, name):
    """A socket worker on loopback, with its own checkout and cache."""
    checkout = shutil.copytree(box.root, box.outside / name)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*probe.getsockname())
    env = os.environ | {"DEFENCE_CACHE_DIR": f"{checkout}-cache", "PYTHONUNBUFFERED": "1"}
    log = box.outside / f"{name}.log"
    command = [sys.executable, "-m", "execnet.script.socketserver", address]
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=checkout, env=env, stdout=out) as server,
    ):
        try:
            wait_for(lambda: "Accept" in log.read_text())
            yield f"socket={address}//chdir={checkout}"
        finally:
            server.kill()


def test_socket_workers_equal_the_serial_run_and_repeat_nothing(box):
    body = """
    time.sleep(0.1)
    reply(files[0], *[error(os.path.basename(os.getcwd()))] * len(text(files[0])))
    """
    box.tool(body, "{file}", "cache = true").write({f"{n}.txt": "x" * (n % 2) for n in range(24)})
    with machine(box, "one") as one, machine(box, "two") as two:
        spread = box.pytest("--defence-only", "--dist", "load", "--tx", one, "--tx", two)
    assert sorted(box.runs()) == sorted([f"{n}.txt"] for n in range(24))
    assert "T1 one" in spread.stdout
    assert "T1 two" in spread.stdout
    assert all((box.outside / f"{name}-cache/verdicts.sqlite").exists() for name in ("one", "two"))
    assert spread.ids == box.pytest("--defence-only").ids


@pytest.mark.parametrize(
    ("differs", "unchecked"),
    [("a.txt", ["a.txt"]), ("defence.toml", ["a.txt", "b.txt"]), ("unrelated.md", [])],
)
def test_a_worker_whose_copy_differs_gives_no_verdict(box, differs, unchecked):
    box.tool().write({"a.txt": "", "b.txt": "", "unrelated.md": ""})
    with machine(box, "one") as one:
        with open(differs, "a") as file:
            file.write("# bad")
        run = box.pytest("--defence-select=t", "--dist", "load", "--tx", one)
    assert [id for id, outcome in run.ids.items() if outcome == "xfailed"] == [
        f"{f}::t" for f in unchecked
    ]
    assert (run.returncode, "is not the controller's" in run.stdout) == (bool(unchecked),) * 2
