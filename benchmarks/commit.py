"""Time commits and sweeps beside prek, with one hook config that `defence init` has imported.

Usage: python benchmarks/commit.py [ROUNDS]
"""

from __future__ import annotations

import itertools
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from harness import CACHE, WORK, Case, install, machine, measure
from projects import PROJECTS, TOOLS, Project, largest_modules, pair_of, run

HOOK = ".git/hooks/pre-commit"
TWICE = ["sh", "-c", f"{HOOK} || {{ git add -u && {HOOK}; }}"]
TOOL_CACHES = (".ruff_cache", ".mypy_cache")
_serial = itertools.count()


def stage(root: Path, modules: list[str], line: str, *, new_file: bool = False) -> None:
    """Start from the last commit, and stage a line that was never checked in each module."""
    run(root, "git", "reset", "--quiet", "--hard")
    count = next(_serial)
    # mypy's cache would miss a second edit of the same size in the same second.
    number = count * 10 ** (count % 8)
    names = list(modules)
    for name in modules:
        with open(root / name, "a") as file:
            file.write(line.format(number))
    if new_file:
        names.append(f"{Path(modules[0]).parent.as_posix()}/added_{number}.py")
        (root / names[-1]).write_text(f"ADDED = {number}\n")
    run(root, "git", "add", *names)


def stage_and_check(root: Path, modules: list[str], *check: str) -> None:
    stage(root, modules, "\n\nEDITED = {}\n")
    run(root, *check, *modules)


def forget(root: Path, *caches: Path) -> None:
    """Make the next sweep cold, for the runner and for the tools."""
    run(root, "git", "reset", "--quiet", "--hard")
    for cache in (*caches, *(root / name for name in TOOL_CACHES)):
        shutil.rmtree(cache, ignore_errors=True)


def moments(project: Project, theirs: Path, ours: Path) -> dict[str, tuple[Case, Case]]:
    """Return prek's case and ours for each moment. Every one must pass."""
    modules = largest_modules(theirs, project)

    def hooks(line: str, peer: list[str], **options: bool) -> tuple[Case, Case]:
        return (
            Case(peer, partial(stage, theirs, modules, line, **options), [0], cwd=theirs),
            Case([HOOK], partial(stage, ours, modules, line, **options), [0], cwd=ours),
        )

    prek_checks = partial(stage_and_check, theirs, modules, "prek", "run", "--files")
    we_check = partial(stage_and_check, ours, modules, "defence", "check", "--affected")
    prek, check = ["prek", "run", "--all-files"], ["defence", "check"]
    return {
        "a commit": hooks("\n\nEDITED = {}\n", [HOOK]),
        "with a new file too": hooks("\n\nEDITED = {}\n", [HOOK], new_file=True),
        "with a fix, against prek run twice": hooks("\n\nEDITED={}\n", TWICE),
        "after the files were checked": (
            Case([HOOK], prek_checks, [0], cwd=theirs),
            Case([HOOK], we_check, [0], cwd=ours),
        ),
        "a cold sweep": (
            Case(prek, partial(forget, theirs, WORK / "black"), [0], cwd=theirs),
            Case(check, partial(forget, ours, CACHE), [0], cwd=ours),
        ),
        "a warm sweep": (
            Case(prek, exit_codes=[0], cwd=theirs),
            Case(check, exit_codes=[0], cwd=ours),
        ),
        "a sweep after an edit": (
            Case(prek, partial(stage, theirs, modules[:1], "\n\nEDITED = {}\n"), [0], cwd=theirs),
            Case(check, partial(stage, ours, modules[:1], "\n\nEDITED = {}\n"), [0], cwd=ours),
        ),
    }


def report(timed: dict[Project, dict[str, tuple[Case, Case]]]) -> str:
    """Return each project's medians, and the geometric mean of each kind's ratios."""
    kinds = list(dict.fromkeys(project.kind for project in timed))
    rows = [["Moment", *kinds, *(project.name for project in timed)]]
    rows.append(["---"] * len(rows[0]))
    for moment in next(iter(timed.values())):
        pairs = {project: cases[moment] for project, cases in timed.items()}
        ratios = {project: ours.median / prek.median for project, (prek, ours) in pairs.items()}
        means = (
            statistics.geometric_mean(ratios[project] for project in timed if project.kind == kind)
            for kind in kinds
        )
        times = (f"{ours.median:.3f} / {prek.median:.3f}" for prek, ours in pairs.values())
        rows.append([moment, *(f"{mean:.2f}" for mean in means), *times])
    memory, own = (
        max(cases[moment][1].megabytes for cases in timed.values())
        for moment in ("a commit", "after the files were checked")
    )
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{table}\n\nA commit's largest process took {memory:.0f} MB, or {own:.0f} with no tool."


def main(rounds: int) -> None:
    install(*TOOLS)
    timed = {}
    for project in PROJECTS:
        theirs, ours = pair_of(project)
        timed[project] = moments(project, theirs, ours)
        for moment, (prek, defence) in timed[project].items():
            is_slow = "cold" in moment or project.kind == "Heavier"
            measure({"prek": prek, moment: defence}, ours, -(-rounds // 3) if is_slow else rounds)
    print(machine(), report(timed), sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 9)
