"""Batches, isolation, and the processes behind them."""

import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from pytest_defence.system.process import cpu_count
from tests.support import DEFENCE, FINDS_BAD, IN_PROJECT, is_running, wait_for


@pytest.mark.large
def test_a_long_command_line_is_split_and_one_bad_file_found(box):
    command = json.dumps(["sh", "-c", '! grep bad "$@"', "sh", "{files}"])
    box.config(
        f"[validators.t]\ncmd = {command}\noutput = 'exit-code'\nmatch = '*.txt'\n{IN_PROJECT}"
    )
    names = [f"{n:0196}.txt" for n in range(20_000)]
    checked = box.write(dict.fromkeys(names, "") | {names[12_345]: "bad"}).check()
    assert [k for k, v in checked.statuses().items() if v != "clean"] == [f"{names[12_345]}::t"]


@pytest.mark.skipif(cpu_count() < 2, reason="one core takes one batch")
def test_neighbours_are_shared_among_the_cores(box):
    names = [f"{directory}/{n:02}.txt" for directory in ("large", "small") for n in range(16)]
    box.tool().write(dict.fromkeys(names, "")).check()
    assert sorted(box.runs()) == [
        [name.rpartition("/")[2] for name in names[first::2]] for first in (0, 1)
    ]


@pytest.mark.parametrize("poison", ["os.abort()", "time.sleep(60)"])
@pytest.mark.parametrize("position", [0, 9])
def test_a_file_that_stops_a_batch_costs_only_its_own_verdict(box, poison, position):
    box.tool(
        f"if any('poison' in text(f) for f in files): {poison}{FINDS_BAD}", settings="timeout = 1"
    )
    box.write(
        {f"{n:02}.txt": "" for n in range(16)} | {f"{position:02}.txt": "poison", "05.txt": "bad"}
    )
    red = {k: v for k, v in box.check().statuses().items() if v != "clean"}
    assert red == {f"{position:02}.txt::t": "no_verdict", "05.txt::t": "finding"}
    assert len(box.runs()) <= 12


def test_a_flood_of_output_is_no_verdict(box):
    checked = box.tool("while True: print('x' * 2**20)").write({"a.txt": ""}).check("a.txt")
    assert "printed more than 128 MiB" in checked.reason("a.txt::t")


STUBBORN = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "60"])
open("pids.tmp", "w").write(f"{os.getpid()} {child.pid}")
os.rename("pids.tmp", "pids")
"""


def assert_all_end(box):
    pids = (box.root / "pids").read_text().split()
    wait_for(lambda: not any(map(is_running, pids)))


def test_a_timeout_ends_the_whole_process_group(box):
    box.tool(STUBBORN + "time.sleep(60)", settings=f"timeout = 1\n{IN_PROJECT}")
    box.write({"a.txt": ""})
    assert box.check("a.txt").results["a.txt::t"]["timeout"]
    assert_all_end(box)


def test_a_grandchild_holding_the_pipe_or_a_read_of_stdin_delays_nothing(box):
    box.tool(STUBBORN + "sys.stdin.read(); reply(files[0])", settings=f"timeout = 30\n{IN_PROJECT}")
    assert box.write({"a.txt": ""}).check("a.txt").statuses() == {"a.txt::t": "clean"}
    assert_all_end(box)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(
    "door",
    [[DEFENCE, "check"], [sys.executable, "-m", "pytest", "--defence"]],
    ids=["cli", "pytest"],
)
def test_a_signal_ends_every_child(box, door, sent):
    body = "if text(files[0]):" + STUBBORN.replace("\n", "\n    ") + "\ntime.sleep(60)"
    box.tool(body, "{file}", IN_PROJECT).write({"a.txt": "x", "b.txt": ""})
    with subprocess.Popen(
        door,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as sweep:
        wait_for((box.root / "pids").exists)
        sweep.send_signal(sent)
        assert b"Traceback" not in sweep.communicate(timeout=30)[0]
    assert sweep.returncode not in (0, 1)
    assert_all_end(box)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can confine a command to one core")
def test_the_validator_that_was_slowest_starts_first(box):
    def table(name, seconds):
        command = box.script(f"time.sleep({seconds})", f"{name}.py")
        keys = f"output = 'exit-code'\nmatch = '{name}*.txt'\ncache = true"
        return f"[validators.{name}]\ncmd = '{command} {{files}}'\n{keys}\n"

    def order(text):
        box.log.unlink(missing_ok=True)
        box.write(dict.fromkeys(["a.txt", "b.txt"], text))
        one_core = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
        subprocess.run([DEFENCE, "check"], preexec_fn=one_core, check=True)
        return box.runs()

    box.config(table("a", 0) + table("b", 1))
    assert [order("first"), order("second")] == [[["a.txt"], ["b.txt"]], [["b.txt"], ["a.txt"]]]
