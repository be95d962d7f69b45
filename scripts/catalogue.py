"""What follows from the bundled adapters' own declarations.

python scripts/catalogue.py install [NAME...]   put their tools in .tools/bin
python scripts/catalogue.py document            write the table in docs/catalogue.md
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.registries import registry_of
from pytest_defence.catalogue import BUNDLED, bundled

ROOT = Path(__file__).parents[1]
TOOLS = (ROOT / ".tools").resolve()
PAGE = ROOT / "docs" / "catalogue.md"
_HEADER = "| Validator | Requires | Files | Package | Oldest | Fixes |\n|---|---|---|---|---|---|\n"
_MOST_GLOBS_SHOWN = 4


def install(adapters: list[Adapter]) -> None:
    def missing(registry: str) -> list[Adapter]:
        theirs = (
            each for each in adapters if each.packages and registry_of(each.packages) == registry
        )
        return [each for each in theirs if not (TOOLS / "bin" / str(each.tool)).exists()]

    def names(some: list[Adapter]) -> list[str]:
        return sorted({name.split(":")[-1] for each in some for name in each.packages})

    def link(some: list[Adapter], directory: Path) -> None:
        for tool in {str(each.tool) for each in some}:
            (TOOLS / "bin" / tool).unlink(missing_ok=True)
            (TOOLS / "bin" / tool).symlink_to(directory / tool)

    for each in missing("pypi"):  # Each in an environment of its own, since their pins clash.
        if not (Path(sys.executable).with_name(str(each.tool))).exists():
            package, *more = each.packages
            flags = ["--quiet", "--force", "--compile-bytecode", *(f"--with={p}" for p in more)]
            env = {"UV_TOOL_DIR": f"{TOOLS}/uv", "UV_TOOL_BIN_DIR": f"{TOOLS}/bin"}
            _run(f"{TOOLS}/python/bin/uv", "tool", "install", *flags, package, **env)
    if some := missing("npm"):
        flags = ["--silent", "--no-audit", "--no-fund", f"--prefix={TOOLS}/node"]
        _run("npm", "install", *flags, *names(some))
        link(some, TOOLS / "node/node_modules/.bin")
    if some := missing("conda"):
        verb = "install" if (TOOLS / "conda").exists() else "create"
        _run("micromamba", verb, "-qy", f"--prefix={TOOLS}/conda", "-cconda-forge", *names(some))
        link(some, TOOLS / "conda/bin")
    if some := [each for each in missing("apt") if not shutil.which(str(each.tool))]:
        root = ["sudo"] * bool(os.getuid()) + ["env", "DEBIAN_FRONTEND=noninteractive"]
        _run(*root, "apt-get", "update", "-qq")
        _run(*root, "apt-get", "install", "-yqq", "--no-install-recommends", *names(some))


def documented() -> str:
    """The page, with its table made anew."""
    rows = "".join(_row(bundled(name)) for name in sorted(BUNDLED))
    return PAGE.read_text("utf-8").partition(_HEADER)[0] + _HEADER + rows


def _row(adapter: Adapter) -> str:
    globs = [adapter.match] if isinstance(adapter.match, str) else list(adapter.match)
    files = [f"`{each}`" for each in globs[:_MOST_GLOBS_SHOWN]] + ["…"] * bool(
        globs[_MOST_GLOBS_SHOWN:]
    )
    limit = f" A pass: {adapter.clean_means}." if adapter.clean_means else ""
    cells = (
        f"[`{adapter.name}`]({adapter.url})" if adapter.url else f"`{adapter.name}`",
        adapter.summary + limit,
        " ".join(files),
        " ".join(f"`{each}`" for each in adapter.packages),
        adapter.oldest or "",
        "yes" if adapter.fixes else "",
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _run(*argv: str, **env: str) -> None:
    subprocess.run(argv, env=os.environ | env, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["install", *wanted]:
            install([bundled(name) for name in wanted or BUNDLED])
        case ["document"]:
            PAGE.write_text(documented(), "utf-8")
        case _:
            sys.exit(__doc__)
