"""Whatever a client does, the server stays up, and leaves no process or temporary file behind."""

import json
import os
import signal
import subprocess
from functools import partial

import anyio
import pytest

from tests.agents.client import serving
from tests.support import DEFENCE, is_running, wait_for
from tests.trees import contents


def hanging(box):
    """A validator for ``*.txt`` that never ends. Returns the ids of the processes it started."""
    log = box.outside / "pids"
    log.touch()
    command = ["sh", "-c", f"echo $$ >> {log}; exec sleep 200", "sh", "{file}"]
    box.config(f"[validators.t]\ncmd = {json.dumps(command)}\nmatch = '*.txt'\ntimeout = 200")
    return lambda: log.read_text().split()


def kilobytes(pid):
    return int(subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout)


@pytest.mark.large
def test_five_hundred_calls_of_every_kind(box):
    started = hanging(box)
    before = contents(box.root)

    async def one(client, number):
        call = partial(client.call_tool, "validate_code")
        if number % 25 == 0:
            earlier = len(started())
            async with anyio.create_task_group() as group:
                group.start_soon(call, {"file_path": "a.txt", "content": ""})
                while len(started()) == earlier:
                    await anyio.sleep(0.01)
                group.cancel_scope.cancel()
        elif number % 5 == 0:
            assert (await call({"files": number})).is_error
        else:
            text = "\n" * number + "[" + " " * 50_000 + "x]"
            reply = await call({"file_path": "a.json", "content": text})
            assert reply.structured_content["errors"][0]["line"] == number + 1

    async def run(client, numbers):
        for first in numbers[::10]:
            async with anyio.create_task_group() as group:
                for number in range(first, first + 10):
                    group.start_soon(one, client, number)

    with serving(box) as session:
        session.portal.call(run, session.client, range(200))
        warm = kilobytes(session.pid)
        session.portal.call(run, session.client, range(200, 500))
        assert kilobytes(session.pid) - warm < 8000  # Keeping each buffer would add 12,000.
        wait_for(lambda: not session.temporary_files)
        assert len(started()) == 20
        assert not any(map(is_running, started()))
    assert contents(box.root) == before


@pytest.mark.parametrize("ending", ["end of input", "signal"])
def test_ending_the_server_during_a_call_cleans_up(box, ending):
    started = hanging(box)
    scratch = box.outside / "scratch"
    scratch.mkdir()
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "validate_code", "arguments": {"file_path": "a.txt", "content": ""}}
    with subprocess.Popen(
        [DEFENCE, "serve", box.root],
        cwd=box.outside,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "defence"
        send(method="notifications/initialized")
        print("this is not JSON", file=server.stdin)
        send(id=2, method="tools/call", params=call)
        wait_for(started)
        if ending == "signal":
            server.terminate()
        else:
            server.stdin.close()
        assert server.wait(60) == (-signal.SIGTERM if ending == "signal" else 0)
    assert os.listdir(scratch) == []
    assert not any(map(is_running, started()))
