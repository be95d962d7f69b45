"""Time a whole program that has not changed, through us and bare.

Usage: python benchmarks/programs.py [ROUNDS]
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from harness import WORK, Case, commit, django, install, machine, measure, share_cached, table

NODE = WORK / "node"
TSCONFIG = """{"include": ["src/internal"], "compilerOptions":
    {"strict": true, "target": "es2018", "moduleResolution": "node", "types": []}}"""


def rxjs() -> Path:
    """The TypeScript sources that come in its package."""
    root = WORK / "rxjs"
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(NODE / "node_modules/rxjs/src/internal", root / "src/internal")
    (root / "src/internal/umd.ts").unlink()  # It imports the package's entry points.
    (root / "tsconfig.json").write_text(TSCONFIG)
    (root / "defence.toml").touch()
    commit(root)
    return root


def compare(root: Path, validator: str, settings: str, bare: list[str | Path], rounds: int) -> str:
    (root / "defence.toml").write_text(f"[validators.{validator}]\ntimeout = 600\n{settings}\n")
    name, ours = f"`{Path(bare[0]).name}`", Case(["defence", "check", "--select", validator])
    cases = {name: Case(bare, exit_codes=(0, 1, 2)), "`defence check`": ours}
    measure(cases, root, rounds)
    return f"{table(cases, name)}\nFrom the cache: {share_cached(ours, root):.0%} of pairs"


def main(rounds: int) -> None:
    install("mypy")
    packages = ("pyright", "typescript@5", "rxjs@7.8.2")
    subprocess.run(["npm", "install", "--silent", "--prefix", NODE, *packages], check=True)
    root, programs = django(), NODE / "node_modules/.bin"
    pyright, tsc = programs / "pyright", programs / "tsc"
    (root / "node_modules").symlink_to(NODE / "node_modules")
    only = "match = '/{}/**/*.py'".format
    print(
        machine(),
        compare(root, "mypy", only("django"), ["mypy", "django"], rounds),
        compare(root, "pyright", only("django/db"), [pyright, "django/db"], rounds),
        compare(rxjs(), "tsc-check", f"env.TSC_BIN = '{tsc}'", [tsc, "--noEmit"], rounds),
        sep="\n\n",
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
