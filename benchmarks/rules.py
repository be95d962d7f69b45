"""What fifty regex rules add to a cold Django sweep: ``python benchmarks/rules.py [ROUNDS]``.

It first checks, on the same tree, that a baseline accepts today's findings and only those.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BIN, Case, django, environment, forget, install, machine, measure, table

_MOST_ADDED = 0.5
# Each shape, with an example that it matches. None starts with a literal that `re` could seek.
_SHAPES = (
    (r"\b{0}\(\s*price", "{0}(price)"),
    (r"^\s*(?:from|import)\s+{0}_legacy\b", "import {0}_legacy"),
    (r"(?i)\b{0}_secret\s*=", "{0}_SECRET = 1"),
    (r"\w+\.{0}\([^)]*unsafe=True", "db.{0}(unsafe=True)"),
    (r"(?:assert|raise)\s+{0}Fault\b", "raise {0}Fault"),
)
_NAMES = ("float", "eval", "print", "open", "filter", "execute", "loads", "round", "render", "save")


def write_rules(directory: Path) -> None:
    directory.mkdir()
    for number, (pattern, wrong) in enumerate(_SHAPES):
        for name in _NAMES:
            (directory / f"{name}-{number}.md").write_text(
                f"---\nid: bench.{name}-{number}\nsummary: Do without {name}.\nmatch: '*.py'\n"
                f"regex: '{pattern.format(name)}'\n---\n"
                f"## Wrong\n```\n{wrong.format(name)}\n```\n## Right\n```\npass\n```\n"
            )


def check_baseline(root: Path) -> None:
    """Adopt, shift every line, then add one violation: serially and under xdist."""

    def run(program: str, *args: str) -> subprocess.CompletedProcess[str]:
        command = [str(BIN / program), *args]
        return subprocess.run(command, cwd=root, env=environment(), capture_output=True, text=True)

    def expect(step: str, failures: list[str]) -> None:
        for workers in ("0", "2"):
            done = run("pytest", "--defence-only", "-q", "-rf", "-n", workers)
            failed = re.findall(r"(?m)^FAILED (\S+)", done.stdout)
            if (done.returncode, failed) != (len(failures), failures):
                sys.exit(f"{step}, -n {workers}:\n{done.stdout[-3000:]}{done.stderr}")
            print(f"{step}, -n {workers}: {done.stdout.strip().splitlines()[-1]}")

    (root / "ruff.toml").write_text('lint.select = ["F"]\n')
    (root / "defence.toml").write_text('suppressions = "forbid"\n[validators.ruff]\n')
    hazard = "Unused and undefined names can hide a missing dependency."
    scope = "Modules written before pyflakes rules were turned on."
    print(run("defence", "record", "adopt", "--hazard", hazard, "--scope", scope).stdout)
    expect("adopted", [])
    for path in root.rglob("*.py"):
        path.write_bytes(b"# moved\n" * 3 + path.read_bytes())
    expect("lines shifted", [])
    with open(root / "django/shortcuts.py", "a") as file:
        file.write("import os\n")
    expect("one violation added", ["django/shortcuts.py::ruff"])


def main(rounds: int) -> None:
    install()
    check_baseline(django())
    root = django()

    def prepare(*, rules: bool) -> None:
        forget(root)
        shutil.rmtree(root / "defence-rules", ignore_errors=True)
        if rules:
            write_rules(root / "defence-rules")

    without = Case(["defence", "check"], lambda: prepare(rules=False))
    with_rules = Case(["defence", "check"], lambda: prepare(rules=True))
    cases = {"no rules": without, "fifty regex rules": with_rules}
    measure(cases, root, rounds)
    print(machine(), table(cases, "no rules"), sep="\n\n")
    if with_rules.median > without.median * (1 + _MOST_ADDED):
        sys.exit("The rules add more than half.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
