"""Time `bare.py`, which has no engine, beside prek and us, on the projects of `commit.py`.

Usage: python benchmarks/floor.py [ROUNDS]
"""

from __future__ import annotations

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from commit import moments
from harness import Case, install, machine, measure
from projects import PROJECTS, TOOLS, pair_of

BARE = ["python", str(Path(__file__).with_name("bare.py"))]
MOMENTS = {"a commit": [*BARE, "--staged"], "a cold sweep": BARE}


def main(rounds: int) -> None:
    install(*TOOLS)
    ratios: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for project in PROJECTS:
        theirs, ours = pair_of(project)
        cases = moments(project, theirs, ours)
        for moment, argv in MOMENTS.items():
            prek, defence = cases[moment]
            bare = Case(argv, prek.before, [0], cwd=theirs)
            measure({"prek": prek, "bare": bare, "defence": defence}, ours, rounds)
            pair = bare.median / prek.median, defence.median / prek.median
            ratios[project.kind, moment].append(pair)
    print(machine(), "", "| Kind | Moment | No engine | `defence` |", "|---|---|---|---|", sep="\n")
    for (kind, moment), pairs in ratios.items():
        floor, whole = map(statistics.geometric_mean, zip(*pairs, strict=True))
        print(f"| {kind} | {moment} | {floor:.2f} | {whole:.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
