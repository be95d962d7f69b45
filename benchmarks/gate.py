"""Time the everyday gate on Django: cold, warm, and on a fresh machine with a restored cache.

Usage: python benchmarks/gate.py [ROUNDS]
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import (
    CACHE,
    CHECKOUT,
    WORK,
    Case,
    clone,
    commit,
    django,
    forget,
    install,
    machine,
    measure,
    share_cached,
    table,
)

GATE = "".join(f"[validators.{n}]\n" for n in ("hygiene", "ruff", "ruff-format", "codespell"))
PREK = ["prek", "run", "--all-files", "--config", str(CHECKOUT / "benchmarks/prek-gate.yaml")]
CHECK = ["defence", "check"]


def on_a_fresh_machine(root: Path) -> Case:
    """A new clone and another environment, with only a copy of the cache from the first."""
    venv, cache = WORK / "rebuilt", WORK / "restored-cache"
    install("codespell", venv=venv)

    def restore() -> None:
        clone(root, "fresh")
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir()
        shutil.copy(CACHE / "verdicts.sqlite", cache)

    env = {"PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}", "DEFENCE_CACHE_DIR": str(cache)}
    return Case(CHECK, restore, cwd=WORK / "fresh", env=env)


def main(rounds: int) -> None:
    install("codespell")
    root = django()
    (root / "defence.toml").write_text(GATE)
    commit(root)
    theirs = clone(root, "peer")  # Three of its hooks rewrite files.

    def undo() -> None:
        subprocess.run(["git", "checkout", "--quiet", "."], cwd=theirs, check=True)

    def cold() -> None:
        undo()
        shutil.rmtree(theirs / ".ruff_cache", ignore_errors=True)

    cases = {
        "prek, cold": Case(PREK, cold, cwd=theirs),
        "prek, warm": Case(PREK, undo, cwd=theirs),
        "`defence check`, cold": Case(CHECK, partial(forget, root)),
        "`defence check`, warm": Case(CHECK),
        "`defence check`, restored": (restored := on_a_fresh_machine(root)),
    }
    measure(cases, root, rounds)
    hits = f"From the restored cache: {share_cached(restored, root):.2%} of pairs"
    print(machine(), table(cases), hits, sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
