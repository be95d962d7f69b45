"""Time the other ways to run, beside prek, on a small project and a large one.

Usage: python benchmarks/others.py [ROUNDS]
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from commit import stage
from harness import Case, clone, commit, install, machine, measure
from projects import Project, largest_modules, pair_of, run

RUFF = ("ruff", "ruff-format")
PROJECTS = (
    Project("Small", "flask", "3.1.2", "src/flask", RUFF),
    Project("Large", "sympy", "1.14.0", "sympy/solvers", RUFF),
)
EDIT = "\n\nEDITED = {}\n"
BRIDGED = '[validators.bridged]\nhook = "ruff"\n'


def committed(root: Path, modules: list[str]) -> None:
    stage(root, modules, EDIT)
    commit(root)


def moments(project: Project) -> dict[str, tuple[Case, Case]]:
    """Return prek's case and ours for each moment."""
    theirs, ours = pair_of(project)
    modules = largest_modules(theirs, project)
    fresh, bridged = clone(theirs, "fresh"), clone(theirs, "bridged")
    (bridged / "defence.toml").write_text(BRIDGED)
    commit(bridged)
    pushes = []
    for root, installer in ((theirs, "prek install -t"), (ours, "defence install --hook")):
        for hook in (root / ".git/hooks").glob("pre-*commit"):
            hook.unlink()
        run(root, "git", "clone", "--quiet", "--bare", ".", ".git/remote")
        run(root, "git", "remote", "add", "peer", ".git/remote")
        run(root, "git", "fetch", "--quiet", "peer")
        run(root, *installer.split(), "pre-push")
        push = ["git", "push", "--quiet", "peer", "HEAD"]
        pushes.append(Case(push, partial(committed, root, modules), [0], cwd=root))

    def case(root: Path, line: str, before: str = "") -> Case:
        steps = {"": list, "stage": partial(stage, root, modules, EDIT)}
        steps["clean"] = partial(run, root, "git", "clean", "--quiet", "--force")
        return Case(line.split(), steps[before], [0], cwd=root)

    sweep = partial(case, theirs, "prek run --all-files")
    return {
        "a push of one commit": (pushes[0], pushes[1]),
        "`check --since HEAD`": (
            case(theirs, "prek run", "stage"),
            case(ours, "defence check --since HEAD", "stage"),
        ),
        "a commit with one bridged hook": (
            case(theirs, "prek run ruff", "stage"),
            case(bridged, "defence check --staged", "stage"),
        ),
        "`pytest --defence-only`, warm": (sweep(), case(ours, "pytest --defence-only -q")),
        "`init`, against one sweep": (sweep(), case(fresh, "defence init", "clean")),
    }


def main(rounds: int) -> None:
    install()
    rows: dict[str, list[str]] = {"Moment": [project.name for project in PROJECTS]}
    rows["---"] = ["---"] * len(PROJECTS)
    for project in PROJECTS:
        for moment, (prek, ours) in moments(project).items():
            measure({"prek": prek, moment: ours}, Path(), rounds)
            rows.setdefault(moment, []).append(f"{ours.median:.3f} / {prek.median:.3f}")
    print(machine(), end="\n\n")
    for moment, cells in rows.items():
        print(f"| {' | '.join([moment, *cells])} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
