"""Time a parser-only call to the MCP server, beside prek: ``python benchmarks/serve.py [ROUNDS]``.

The call is made in Django, and in a project that holds ten copies of it.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import (
    BIN,
    ONE_FILE,
    PEER_CONFIG,
    WORK,
    Case,
    commit,
    django,
    environment,
    install,
    machine,
    measure,
    table,
)

_CALLS_PER_ROUND = 10
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


def tenfold(root: Path) -> Path:
    larger = WORK / "tenfold"
    shutil.rmtree(larger, ignore_errors=True)
    for place in (larger, *(larger / f"copy{number}" for number in range(9))):
        shutil.copytree(root, place, copy_function=os.link, ignore=shutil.ignore_patterns(".git"))
    commit(larger)
    return larger


def calls(root: Path, file: str, count: int) -> Case:
    """Round trips on a running server, after one that is not counted."""
    case = Case([BIN / "defence", "serve"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(case.argv, cwd=root, env=environment(), **pipes) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=0, method="initialize", params=_HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        text = (root / file).read_text()
        for number in range(1, count + 2):
            arguments = {"file_path": file, "content": f"{text}# edit {number}\n"}
            call = {"name": "validate_code", "arguments": arguments}
            started = time.perf_counter()
            send(id=number, method="tools/call", params=call)
            result = json.loads(server.stdout.readline())["result"]["structuredContent"]
            case.seconds.append(time.perf_counter() - started)
            if result["status"] != "ok":
                sys.exit(f"the call did not pass: {result}")
        server.stdin.close()
        case.megabytes = os.wait4(server.pid, 0)[2].ru_maxrss / 1024
    del case.seconds[0]
    return case


def main(rounds: int) -> None:
    install("mcp")
    root = django()
    (root / "defence.toml").write_text("")
    larger = tenfold(root)
    print(machine())
    for file in ("pyproject.toml", "django/utils/text.py", ONE_FILE):
        prek = ["prek", "run", "--config", str(PEER_CONFIG), "--files", file]
        cases = {"prek": Case(prek, exit_codes=[0])}
        measure(cases, root, rounds)
        for name, project in (("Django", root), ("ten Djangos", larger)):
            cases[f"`validate_code` in {name}"] = calls(project, file, rounds * _CALLS_PER_ROUND)
        print(f"\n{file}, {(root / file).stat().st_size:,} bytes\n\n{table(cases, 'prek')}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
