"""Time a sweep of Django beside its peers, and draw the chart in docs/.

Usage: python benchmarks/sweep.py [ROUNDS]
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from harness import (
    BIN,
    CHECKOUT,
    ONE_FILE,
    PEER_CONFIG,
    WORK,
    Case,
    django,
    forget,
    install,
    machine,
    measure,
    table,
)

PREK = ["prek", "run", "--config", str(PEER_CONFIG)]
PRE_COMMIT = ["pre-commit", "run", "--config", str(CHECKOUT / "benchmarks/pre-commit.yaml")]


def sweeps(root: Path) -> dict[str, Case]:
    cold = partial(forget, root)
    return {
        "prek, cold": Case([*PREK, "--all-files"], cold),
        "prek, warm": Case([*PREK, "--all-files"]),
        "pre-commit, warm": Case([*PRE_COMMIT, "--all-files"]),
        "ruff alone, cold": Case(["ruff", "check"], cold),
        "`pytest --defence-only`, cold": Case(["pytest", "--defence-only"], cold),
        "`pytest --defence-only`, warm": Case(["pytest", "--defence-only"]),
        "`defence check`, cold": Case(["defence", "check"], cold),
        "`defence check`, warm": Case(["defence", "check"]),
    }


def one_file(root: Path) -> dict[str, Case]:
    def edit() -> None:
        with open(root / ONE_FILE, "a") as file:
            file.write("# edited\n")

    return {
        "prek": Case([*PREK, "--files", ONE_FILE], edit, [0]),
        "pre-commit": Case([*PRE_COMMIT, "--files", ONE_FILE], edit, [0]),
        "`defence check`": Case(["defence", "check", ONE_FILE], edit, [0]),
    }


def idle_cost(rounds: int) -> str:
    """What the plugin adds to a run that does not use it, timed inside pytest's own process.

    It is far below the spread between two whole runs, so subtracting those would show only noise.
    """
    probe = """import time, pytest
from _pytest.config import get_config
config = get_config([]); config.parse(["-p", "no:defence"])
started = time.perf_counter()
config.pluginmanager.rewrite_hook.mark_rewrite("pytest_defence")
config.pluginmanager.import_plugin("pytest_defence.plugin")
print(time.perf_counter() - started)"""
    runs = [subprocess.check_output([BIN / "python", "-c", probe], cwd=WORK) for _ in range(rounds)]
    return f"Loading the idle plugin: {sorted(map(float, runs))[rounds // 2] * 1000:.1f} ms"


def chart(cases: Mapping[str, Case]) -> str:
    """Draw the medians as bars, in SVG."""
    longest = max(case.median for case in cases.values())
    rows = []
    for index, (name, case) in enumerate(cases.items()):
        y, width = 10 + 26 * index, case.median / longest * 380
        colour = "#2b6cb0" if "defence" in name else "#a0aec0"
        rows += [
            f'<text x="230" y="{y + 14}" text-anchor="end">{name.replace("`", "")}</text>',
            f'<rect x="240" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>',
            f'<text x="{246 + width:.0f}" y="{y + 14}">{case.median:.2f} s</text>',
        ]
    size = f'width="750" height="{14 + 26 * len(cases)}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *rows, "</svg>\n"])


def main(rounds: int) -> None:
    install("pre-commit")
    root = django()
    whole, edited = sweeps(root), one_file(root)
    measure(whole, root, rounds)
    measure(edited, root, rounds * 3)
    (CHECKOUT / "docs/sweep.svg").write_text(chart(whole))
    sections = [machine(), table(whole), "One edited file", table(edited, "prek")]
    print(*sections, idle_cost(rounds * 3), sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
