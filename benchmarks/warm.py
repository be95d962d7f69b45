"""Time an edited file on a warm pyright and a cold one: ``python benchmarks/warm.py [ROUNDS]``.

``pyright`` and ``pyright-langserver`` must be on ``PATH``.
"""

from __future__ import annotations

import subprocess
import sys

from harness import BIN, ONE_FILE, Case, django, environment, install, machine, measure, table

_WARM_UP_EDITS = 3  # Node takes a few checks to compile pyright's hot paths.
_CONFIG = '[validators.lsp-diag]\nserver = "pyright-langserver --stdio"\ntimeout = 300\n'


def main(rounds: int) -> None:
    install()
    root = django()
    (root / "defence.toml").write_text(_CONFIG)

    def defence(*args: str) -> str:
        command = [BIN / "defence", *args]
        return subprocess.run(
            command, cwd=root, env=environment(), capture_output=True, text=True
        ).stdout

    def edit() -> None:
        with open(root / ONE_FILE, "a") as file:
            file.write("# edited\n")

    cases = {
        "`pyright`": Case(["pyright", ONE_FILE], edit),
        "`defence check`, warm": Case(["defence", "check", ONE_FILE], edit),
    }
    try:
        if "running" not in (said := defence("daemon", "start")):
            sys.exit(said)
        for _ in range(_WARM_UP_EDITS):
            edit()
            defence("check", ONE_FILE)
        measure(cases, root, rounds)
        if "NOT CHECKED" in (said := defence("check", ONE_FILE)):  # That exits 1, as findings do.
            sys.exit(said)
    finally:
        defence("daemon", "stop")
    print(machine(), table(cases, "`pyright`"), sep="\n\n")
    print(f"The server had answered for {_WARM_UP_EDITS + 1} edits before the first that counts.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
