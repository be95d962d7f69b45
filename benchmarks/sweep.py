"""Time a sweep of Django, cold and warm, beside prek: ``python benchmarks/sweep.py [ROUNDS]``."""

from __future__ import annotations

import sys
from functools import partial

from harness import ONE_FILE, PEER_CONFIG, Case, django, forget, install, machine, measure, table


def main(rounds: int) -> None:
    install()
    root = django()
    cold = partial(forget, root)
    prek = ["prek", "run", "--config", str(PEER_CONFIG)]
    sweeps = {
        "prek, cold": Case([*prek, "--all-files"], cold),
        "prek": Case([*prek, "--all-files"]),
        "`pytest --defence-only`, cold": Case(["pytest", "--defence-only"], cold),
        "`pytest --defence-only`, warm": Case(["pytest", "--defence-only"]),
        "`defence check`, cold": Case(["defence", "check"], cold),
        "`defence check`, warm": Case(["defence", "check"]),
    }
    measure(sweeps, root, rounds)

    def edit() -> None:
        with open(root / ONE_FILE, "a") as file:
            file.write("# edited\n")

    edits = {
        "prek": Case([*prek, "--files", ONE_FILE], edit, [0]),
        "`defence check`": Case(["defence", "check", ONE_FILE], edit, [0]),
    }
    measure(edits, root, rounds * 3)
    print(machine(), table(sweeps, "prek"), "One edited file", table(edits, "prek"), sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
