"""Setting up the environment of a tool that runs in a sandbox, and not in the project."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.toolbox import Toolbox
from pytest_defence.errors import ToolFault
from pytest_defence.system import programs
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import normpath, realpath, relpath, slashed
from pytest_defence.text import split_lines

# Python and uv would otherwise write into an environment, and git into the user's repository.
_READ_ONLY = {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0", "UV_NO_SYNC": "1"}
_SEARCH_PATHS = ("PYTHONPATH", "MYPYPATH")
_FULL_DISK = ("No space left on device", "Disk quota exceeded", "not enough space on the disk")
_FINDER_MAPPING = r"(?m)^MAPPING\b.*"
_MAPPED_PATH = r""": (['"])(.+?)\1"""


@contextlib.contextmanager
def in_sandbox(
    variables: Mapping[str, str], toolbox: Toolbox, argv: Sequence[str]
) -> Iterator[dict[str, str]]:
    """Yield the variables for a child that runs in a sandbox.

    A script may set ``PYTHONPATH`` anew, and so import the project's own files through an editable
    install. The bytecode that Python then writes gives that away, which raises ``ToolFault``.
    """
    tree = toolbox.tree
    changed = _sandbox_variables(variables, toolbox, argv)
    modules = [name for name in tree.unsaved if name.endswith(".py")]
    is_redirected = changed.get("PYTHONPATH") != variables.get("PYTHONPATH")
    if not (modules and is_redirected and toolbox.settings.is_own):
        yield changed
        return
    base = slashed(tree.root).removesuffix(os.path.splitdrive(slashed(tree.home))[1])
    prefix = f"{base}-bytecode"

    def bytecode_of(path: str) -> list[Path]:
        cached = Path(prefix + os.path.splitdrive(path)[1])
        return list(cached.parent.glob(f"{glob.escape(cached.stem)}.*.pyc"))

    saved = {name: normpath(tree.home / name) for name in modules}
    for path in saved.values():
        for stale in bytecode_of(path):
            stale.unlink(missing_ok=True)
    try:
        yield changed | {"PYTHONPYCACHEPREFIX": prefix, "PYTHONDONTWRITEBYTECODE": ""}
    finally:  # Only the libraries' bytecode stays, since the copies change too quickly for it.
        shutil.rmtree(prefix + os.path.splitdrive(base)[1], ignore_errors=True)
    for name, path in saved.items():
        if bytecode_of(path):
            raise ToolFault(
                f"{toolbox.settings.name} imported the saved {name}, which is not the version "
                "being checked. Have it add to PYTHONPATH, and not replace that"
            )


def _sandbox_variables(
    variables: Mapping[str, str], toolbox: Toolbox, argv: Sequence[str]
) -> dict[str, str]:
    """Return a child's variables, changed so that it finds the sandbox and not the project."""
    tree = toolbox.tree
    top = repository_root(tree.top)

    def copy_of(path: str) -> str:
        is_in_project = Path(path).is_relative_to(top) and not path.endswith("-packages")
        return normpath(tree.root / relpath(path, tree.home)) if is_in_project else path

    changed = {**_READ_ONLY, **variables}
    # Without a repository of its own, git must not find one above the sandbox.
    changed["GIT_CEILING_DIRECTORIES"] = os.path.dirname(copy_of(slashed(top)))
    for name in filter(variables.get, _SEARCH_PATHS):
        changed[name] = os.pathsep.join(map(copy_of, variables[name].split(os.pathsep)))
    editable: list[str] = []
    for environment in _environments(toolbox, argv, variables):
        installed = _editable_paths(environment)
        editable += (copy_of(path) for path in installed if Path(path).is_relative_to(top))
    if editable:
        paths = filter(None, (changed.get("PYTHONPATH"), *dict.fromkeys(editable)))
        changed["PYTHONPATH"] = os.pathsep.join(paths)
    return changed


def reports_full_disk(stderr: str) -> bool:
    """Tell whether a tool says that the disk is full.

    Some then exit 0, with half a file written.
    """
    return any(message in stderr for message in _FULL_DISK)


def _environments(
    toolbox: Toolbox, argv: Sequence[str], variables: Mapping[str, str]
) -> Iterator[Path]:
    """Yield the Python environments that a command line may use."""
    words = (word.rpartition("=")[2] for word in argv[1:] if "python" in word)
    started = [argv[0], realpath(argv[0]), *filter(os.path.isabs, words)]
    yield from dict.fromkeys(Path(program).parent.parent for program in started)
    if toolbox.settings.is_own and not toolbox.environment:  # As `uv run` and scripts do.
        yield from (package / name for package in toolbox.packages for name in (".venv", "venv"))
        if active := variables.get("VIRTUAL_ENV"):
            yield Path(active)
        if python := programs.find(programs.PYTHON, variables.get("PATH", os.defpath)):
            yield Path(python).parent.parent


def _editable_paths(environment: Path) -> Iterator[str]:
    """Yield the directories that editable installs add to an environment's search path."""
    for libraries in environment.glob(programs.LIBRARIES):
        for name in sorted(os.listdir(libraries)):
            is_finder = name.startswith("__editable__") and name.endswith("_finder.py")
            if not (is_finder or name.endswith(".pth")):
                continue
            with contextlib.suppress(OSError):
                text = (libraries / name).read_text("utf-8", errors="surrogateescape")
                if is_finder:
                    mapped = re.findall(_MAPPED_PATH, "".join(re.findall(_FINDER_MAPPING, text)))
                    yield from (os.path.dirname(realpath(path)) for _, path in mapped)
                else:
                    yield from map(realpath, filter(os.path.isabs, split_lines(text)))
