"""How a sweep grows with its files, and with its cores: ``python benchmarks/scale.py [ROUNDS]``."""

from __future__ import annotations

import shutil
import sys
from functools import partial
from pathlib import Path

from harness import WORK, Case, commit, forget, install, machine, measure, table

SWEEP = ["pytest", "--defence-only", "-q"]
SLOW_TOOL = """[validators.slow]
cmd = "{python} -S -c 'sum(range(15_000_000))' {file}"
output = "exit-code"
match = "*.json"
"""


def project(files: int, config: str = "") -> Path:
    root = WORK / f"files-{files}"
    shutil.rmtree(root, ignore_errors=True)
    for number in range(files):
        path = root / f"d{number // 100}/f{number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'{{"number": {number}}}')
    (root / "defence.toml").write_text(config)
    commit(root)
    return root


def growth(rounds: int) -> str:
    cases = {}
    for files in (5_000, 50_000, 100_000):
        root = project(files)
        cold = partial(forget, root)
        sized = {
            f"{files:,} files": Case(SWEEP, cold, [0]),
            f"{files:,} files, `-n 2`": Case([*SWEEP, "-n", "2"], cold, [0]),
        }
        measure(sized, root, rounds)
        shutil.rmtree(root)
        cases |= sized
    return table(cases, "5,000 files")


def cores(rounds: int) -> str:
    cases = {
        "one core": Case(["taskset", "-c", "0", *SWEEP], exit_codes=[0]),
        "two cores": Case(["taskset", "-c", "0,1", *SWEEP], exit_codes=[0]),
        "two workers": Case(["taskset", "-c", "0,1", *SWEEP, "-n", "2"], exit_codes=[0]),
    }
    measure(cases, project(60, SLOW_TOOL), rounds)
    return table(cases, "one core")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    install()
    print(machine(), growth(count), "A slow validator for each file", cores(count), sep="\n\n")
