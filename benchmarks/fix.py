"""Time fixing Django beside prek run until it is green, and compare the bytes with the tools' own.

Usage: python benchmarks/fix.py [ROUNDS]
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from harness import CHECKOUT, Case, django, environment, forget, install, machine, measure, table

# The first does not parse, so no run could end green. The hooks would alter a PNG and a mail.
LEFT_OUT = r"tests_syntax_error\.py$|/file_png\.txt$|\.eml$"
DEFENCE = f"""\
exclude = 're:{LEFT_OUT}'
[validators.ruff]
[validators.ruff-format]
[validators.hygiene]
checks = ["trailing-whitespace", "end-of-file", "line-endings"]
"""
FIX = ["defence", "fix", "--select", "ruff,ruff-format,hygiene"]
PREK = f"prek run --all-files --config {CHECKOUT / 'benchmarks/prek-fix.yaml'}"
THE_FIXERS = "ruff ruff-format trailing-whitespace end-of-file-fixer mixed-line-ending"
_TEXTS = """import sys, identify.identify as it
print(*(f + chr(0) for f in sys.argv[1:] if "text" in it.tags_from_path(f)), sep="", end="")"""
# The makers' own programs, with nothing between them and the files.
BY_HAND = f"""
git ls-files -z | grep -zvE '{LEFT_OUT}' > .git/files
python=$(grep -zE '\\.pyi?$' .git/files | tr '\\0' ' ')
ruff check --quiet --fix $python && ruff format --quiet $python
xargs -0 python -c '{_TEXTS}' < .git/files > .git/texts
for hook in trailing-whitespace-fixer end-of-file-fixer mixed-line-ending; do
  xargs -0 $hook < .git/texts > /dev/null
done
"""


def patch_after(argv: list[str], root: Path) -> bytes:
    reset(root)
    subprocess.run(argv, cwd=root, env=environment(), stdout=subprocess.DEVNULL)
    return subprocess.check_output(["git", "diff", "--binary"], cwd=root)


def until_green(hooks: str) -> list[str]:
    return ["sh", "-c", f"for _ in 1 2 3 4; do {PREK} {hooks} && exit; done; exit 2"]


def reset(root: Path) -> None:
    subprocess.run(["git", "checkout", "--quiet", "."], cwd=root, check=True)


def main(rounds: int) -> None:
    install()
    root = django()
    (root / "ruff.toml").write_text('lint.select = ["I001", "UP032", "W605"]\n')
    (root / "defence.toml").write_text(DEFENCE)
    subprocess.run(["git", "add", "-A"], cwd=root, check=True)
    ours, theirs = patch_after(FIX, root), patch_after(["sh", "-c", BY_HAND], root)
    if ours != theirs:
        sys.exit("defence fix and the tools by hand give different bytes")

    def cold() -> None:
        reset(root)
        forget(root)

    cases = {
        "prek until green": Case(until_green(THE_FIXERS), cold, [0]),
        "`defence fix`": Case(FIX, cold, [0]),
        "`defence fix`, with nothing left to fix": Case(FIX, exit_codes=[0]),
        "`defence check` of the same": Case(["defence", "check", *FIX[2:]], exit_codes=[0]),
    }
    parsing = {
        "prek until green": Case(until_green(""), cold, [0]),
        "`defence fix`": Case([*FIX[:-1], f"{FIX[-1]},py-syntax"], cold, [0]),
    }
    measure(cases, root, rounds)
    measure(parsing, root, rounds)
    changed = ours.count(b"\ndiff --git ") + 1
    tables = [table(each, "prek until green") for each in (cases, parsing)]
    print(machine(), f"{changed} files change, as by hand", *tables, sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
